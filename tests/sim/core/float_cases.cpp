// The aux pipe's arithmetic. Weight word n holds the halves {n, 0, 1, 2} in the cases whose code
// names an f16 AMP or SLIC instruction, and the floats {2n, 2n + 1} in the others.
#include <fmt/format.h>

#include <array>

#include "tests/sim/core/directed_cases.h"

namespace ipusim::testing {
namespace {

using Cases = std::vector<WorkerCase>;
using Lanes = std::array<const char*, 4>;

/// Each form of `name`, on each of four hand-worked triples in every lane. `masks` says that the
/// results are 1 for all ones and 0 for none.
void add_forms(Cases& cases, const char* name, Lanes x, Lanes y, Lanes results, bool broadcasts,
               bool masks = false) {
  struct Form {
    const char* format;
    size_t lanes;
    const char* operands;
    bool broadcast = false;
  };
  const Form forms[] = {
      {"f32", 1, "$a0, $a2, $a4"},
      {"f32v2", 2, "$a0:1, $a2:3, $a4:5"},
      {"f16v2", 2, "$a0, $a2, $a4"},
      {"f16v4", 4, "$a0:1, $a2:3, $a4:5"},
      {"f32v2", 2, "$a0:1, $a2:B, $a4:5", true},
      {"f16v2", 2, "$a0, $a2:BL, $a4", true},
      {"f16v4", 4, "$a0:1, $a2:BL, $a4:5", true},
  };
  for (const Form& form : forms) {
    if (form.broadcast && !broadcasts) continue;
    const char* type = form.format[1] == '3' ? "f:" : "h:";
    for (size_t first = 0; first < 4; ++first) {
      std::vector<std::string> xs, ys, rs;
      for (size_t lane = 0; lane < form.lanes; ++lane) {
        const size_t i = form.broadcast ? first : (first + lane) % 4;
        xs.emplace_back(form.broadcast && lane > 0 ? "77" : x[i]);
        ys.emplace_back(y[i]);
        rs.emplace_back(masks && *results[i] == '1' ? "ones" : results[i]);
      }
      cases.push_back(
          {fmt::format("{}{} {}", form.format, name, form.operands),
           fmt::format("a0=5,5 a2={0}{1} a4={0}{2}", type, fmt::join(xs, ","), fmt::join(ys, ",")),
           fmt::format("a0={}{}", type, fmt::join(rs, ","))});
    }
  }
}

void add_lanewise(Cases& cases) {
  const Lanes x = {"1.5", "2", "-3", "nan"};
  const Lanes y = {"4", "2", "-3.5", "1"};
  add_forms(cases, "add", x, y, {"5.5", "4", "-6.5", "nan"}, true);
  add_forms(cases, "sub", x, y, {"-2.5", "0", "0.5", "nan"}, true);
  add_forms(cases, "mul", x, y, {"6", "4", "10.5", "nan"}, true);
  add_forms(cases, "min", x, y, {"1.5", "2", "-3.5", "1"}, false);
  add_forms(cases, "max", x, y, {"4", "2", "-3", "1"}, false);
  const Lanes odd_x = {"0", "-0", "-inf", "-nan"};
  const Lanes odd_y = {"-0", "0", "nan", "-nan"};
  add_forms(cases, "min", odd_x, odd_y, {"-0", "-0", "-inf", "nan"}, false);
  add_forms(cases, "max", odd_x, odd_y, {"0", "0", "-inf", "nan"}, false);
  add_forms(cases, "cmpeq", x, y, {"0", "1", "0", "0"}, true, true);
  add_forms(cases, "cmpeq", odd_x, odd_y, {"1", "1", "0", "0"}, true, true);
  add_forms(cases, "cmpne", x, y, {"1", "0", "1", "1"}, true, true);
  add_forms(cases, "cmplt", x, y, {"1", "0", "0", "0"}, true, true);
  add_forms(cases, "cmple", x, y, {"1", "1", "0", "0"}, true, true);
  add_forms(cases, "cmpgt", x, y, {"0", "0", "1", "0"}, true, true);
  add_forms(cases, "cmpge", x, y, {"0", "1", "1", "0"}, true, true);
}

void add_functions(Cases& cases) {
  cases.insert(cases.end(),
               {
                   {"f32div $a0, $a1, $a2", "a1=f:1,3", "a0=0x3EAAAAAB"},
                   {"f32oox $a0, $a1", "a1=f:-4", "a0=f:-0.25"},
                   {"f32sqrt $a0, $a1", "a1=f:2", "a0=0x3FB504F3"},
                   {"f32oorx $a0, $a1", "a1=f:2", "a0=0x3F3504F3"},
                   {"f32exp $a0, $a1", "a1=f:1", "a0=0x402DF854"},
                   {"f32ln $a0, $a1", "a1=f:2", "a0=0x3F317218"},
                   {"f32tanh $a0, $a0; f32tanh $a1, $a1", "a0=f:-20,0.5", "a0=f:-1,0.46211715726"},
                   {"f32sigm $a0, $a0; f32sigm $a1, $a1", "a0=f:0,1", "a0=f:0.5,0.73105857863"},
               });
}

void add_special_values(Cases& cases) {
  const auto flags = [&](const std::string& code, const char* before, const std::string& after,
                         int status) {
    cases.push_back({code + "; uget $a7, $FP_STS", before, fmt::format("{} a7={}", after, status)});
  };
  flags("f32add $a0, $a1, $a2", "a0=9,0x7FFFFF,1", "a0=0", 0);
  flags("f32mul $a0, $a1, $a2", "a1=f:-1e-20,1e-20", "a0=f:-0", 0);
  flags("f32cmpgt $a0, $a1, $a15", "a0=9,1", "a0=0", 0);
  flags("f32add $a0, $a1, $a2", "a1=f:-nan,1", "a0=0x7FC00000", 0);
  flags("f32add $a0, $a1, $a2", "a1=0x7F800001,0", "a0=f:nan", 1);
  flags("f32sub $a0, $a1, $a1", "a1=f:inf", "a0=f:nan", 1);
  flags("f32add $a0, $a1, $a1", "a1=f:inf", "a0=f:inf", 0);
  flags("f32div $a0, $a1, $a15", "a1=f:-1", "a0=f:-inf", 2);
  flags("f32mul $a0, $a1, $a1", "a1=f:1e20", "a0=f:inf", 4);
  flags("f32exp $a0, $a1", "a1=f:1000", "a0=f:inf", 4);
  flags("f32div $a0, $a1, $a15; f32sqrt $a0, $a1; uput $FP_CLR, $a2", "a1=f:-1 a2=1", "a0=f:nan",
        2);
  flags("f16v2add $a0, $a1, $a2", "a1=h:2048,0x1p-24,1,0x1p-24", "a0=h:2048,0x1p-23", 0);
  flags("f16v2add $a0, $a1, $a2", "a1=h:65504,-inf,16,1", "a0=h:65504,-65504", 4);
  flags("uput $FP_CTL, $a3; f16v2add $a0, $a1, $a2", "a1=h:65504,65504,16,15 a3=0x100000",
        "a0=h:nan,65504", 4);
  flags("f32v2tof16 $a0, $a2:3", "a2=f:-inf,65519", "a0=h:-inf,65504", 0);
  flags("f32v2tof16 $a0, $a2:3", "a2=f:-1e6,-nan", "a0=h:-65504,nan", 4);
  flags("f32toi32 $a0, $a0; f32toi32 $a1, $a1; f32toi32 $a2, $a2", "a0=f:3e9,-inf,nan",
        "a0=0x7FFFFFFF,0x80000000,0", 1);
  flags("f32toui32 $a0, $a0; f32toui32 $a1, $a1", "a0=f:-1,5e9", "a0=0,0xFFFFFFFF", 1);
}

void add_conversions(Cases& cases) {
  cases.insert(
      cases.end(),
      {
          {"f16tof32 $a0, $a1", "a1=0x12343C00", "a0=f:1"},
          {"f16v2tof32 $a0:1, $a2", "a2=0xFD010001", "a0=0x33800000,0x7FC00000"},
          {"f32tof16 $a0, $a1", "a1=f:-2", "a0=0xC000C000"},
          {"f32v4tof16 $a0:1, $a4:7", "a4=f:1,2049,2051,0.5", "a0=h:1,2048,2052,0.5"},
          {"f32fromi32 $a0, $a0; f32fromi32 $a1, $a1", "a0=-3,16777219", "a0=f:-3,16777220"},
          {"f32fromui32 $a0, $a0", "a0=-1", "a0=f:4294967296"},
          {"f32toi32 $a0, $a0; f32toui32 $a1, $a1", "a0=f:-2.5,3e9", "a0=-2,3000000000"},
          {"uput $FP_CTL, $a2; f32toi32 $a0, $a0", "a0=f:-2.7 a2=0x30000", "a0=-2"},
      });
  const char* rounded[] = {"2,-2,1", "3,-1,1", "2,-2,0", "2,-1,0", "3,-2,1"};
  for (int mode = 0; mode < 5; ++mode) {
    cases.push_back(
        {fmt::format("f32int $a0, $a0, {0}; f32int $a1, $a1, {0}; f32int $a2, $a2, {0}", mode),
         "a0=f:2.5,-1.5,0.75", fmt::format("a0=f:{}", rounded[mode])});
  }
}

void add_random(Cases& cases) {
  // From s0 = 1 and s1 = 3: x = 2 and y = 1, so the output is 2 XOR 6 = 4. Then s0 is
  // 2^55 + 0x8002 and s1 is 2^37, which share no bit, so the next output is their sum.
  const std::string set_state =
      "uput $PRNG_0_0, $a4; uput $PRNG_0_1, $a5; uput $PRNG_1_0, $a6; uput $PRNG_1_1, $a7; ";
  cases.insert(
      cases.end(),
      {
          {set_state + "urand32 $a0; urand64 $a2:3", "a4=1,0,3,0", "a0=4 a2=0x8002,0x00800020"},
          // The 5-bit fields sum to 4, then to 2 + 1 + 4 + 1.
          {set_state + "f32v2grand $a0:1", "a4=1,0,3,0", "a0=f:-5.6875,-5.5625"},
          {"uput $PRNG_SEED, $a4; uget $a0, $PRNG_0_0; uget $a1, $PRNG_0_1; uget $a2, $PRNG_1_0;"
           "uget $a3, $PRNG_1_1",
           "a4=1", "a0=1,0xFFFFFFFE,0x3FFF,0xFFFFC000"},
          {"f32v2sufromui $a0:1, $a0:1", "a0=0x80000000,0x40000000", "a0=f:0x1p-33,-0.25"},
          // The output is s0. Each lane is a quarter of a step above 2048, so it needs 0xC000.
          {set_state + "uput $FP_CTL, $a0; f32v2tof16 $a1, $a2:3",
           "a0=0x80000 a2=f:2048.5,2048.5 a4=0xC000BFFF", "a1=h:2048,2050"},
      });
}

void add_accumulation(Cases& cases) {
  const std::string read = "; f32v2gina $a0:1, $a14:15, 0; f32v2gina $a2:3, $a14:15, 0";
  cases.insert(
      cases.end(),
      {
          {"f32mac $a4, $a5; f32mac $a6, $a7" + read, "a4=f:2,3,4,5", "a0=f:26"},
          // Not fused: the square of 1 + 2^-12 loses its 2^-24 first.
          {"f32mac $a4, $a5; f32mac $a6, $a6" + read, "a4=f:-1,1,0x1.001p0", "a0=f:0x1p-11"},
          {"f32v2mac $a4:5, $a6:7; f32v2mac $a4:5, $a4:5" + read, "a4=f:2,3,4,5", "a0=f:12,24"},
          {"f16v4cmac $a4:5, $a6:7" + read, "a4=h:1,2,3,4,5,6,7,8", "a0=f:17,53"},
          {"f16v4acc $a4:5; f16v4acc $a6:7" + read, "a4=h:1,2,3,4,5,6,7,8", "a0=f:6,8,10,12"},
          {"f32v4acc $a4:7; f32v4acc $a4:7" + read, "a4=f:1,2,3,4", "a0=f:2,4,6,8"},
          {"f16v8acc $a4:7" + read + read, "a4=h:1,2,3,4,5,6,7,8", "a0=f:5,6,7,8"},
          {"f32v2gina $a14:15, $a4:5, 0" + read + read, "a4=f:1,2", "a2=f:1,2"},
          {"f32v4acc $a4:7; setzi $a0, 8; uput $FP_CLR, $a0" + read, "a4=f:1,2,3,4", ""},
          {"uput $TAS, $a0; f32v2axpy $a0:1, $a4:5, $a6:7; f32v2axpy $a2:3, $a4:5, $a6:7",
           "a0=f:10 a4=f:1,2,3,4", "a0=f:0,0,13,24"},
      });
}

/// Three rounds. The first feeds `partials` in phase `phase`, the second multiplies by `input`,
/// and the third returns the results of that phase in a0 or a0:1.
std::string amp_rounds(const char* mnemonic, int phases, int phase, bool wide_partials = true) {
  const bool f32 = phases == 8;
  const char* none = wide_partials ? "$a14:15" : "$a15";
  std::string code;
  for (int round = 0; round < 3; ++round) {
    for (int p = 0; p < phases; ++p) {
      const char* input = round == 1 ? (f32 ? "$a2" : "$a2:3") : (f32 ? "$a15" : "$a14:15");
      const char* result = round == 2 && p == phase ? (wide_partials ? "$a0:1" : "$a0") : none;
      const char* partials = round == 0 && p == phase ? (wide_partials ? "$a4:5" : "$a4") : none;
      code += fmt::format("{} {}, {}, {}, {}\n", mnemonic, result, input, partials, p);
    }
  }
  return code;
}

void add_matrix_products(Cases& cases) {
  // The input {1, 9, 3, 0.5} gives word n the dot product n + 4, so unit u adds 16u + 22.
  const std::string halves = "a2=h:1,9,3,0.5 ";
  // The input 2 gives unit u twice the sum of 8u to 8u + 7, which is 128u + 56.
  const std::string floats = "a2=f:2 a4=f:0.5,0.25";
  cases.insert(
      cases.end(),
      {
          {amp_rounds("f16v4sisoamp", 4, 0), halves + "a4=f:0.5,0.25", "a0=f:22.5,38.25"},
          {amp_rounds("f16v4sisoamp", 4, 3), halves + "a4=f:0.5,0.25", "a0=f:118.5,134.25"},
          {amp_rounds("f16v4hihoamp", 4, 1, false), halves + "a4=h:0.5,0.25", "a0=h:54.5,70.25"},
          {amp_rounds("f16v4hihov4amp", 4, 1), halves + "a4=h:0.5,0.25,1,65504",
           "a0=h:54.5,70.25,183,65504"},
          {amp_rounds("f32sisoamp", 8, 6), floats, "a0=f:824.5,952.25"},
          {amp_rounds("f32sisov2amp", 8, 6), floats, "a0=f:1592.5,1720.25"},
          // With word 1, unit u adds 4u + 5. Channel 0 meets units 6, 4, 2 and 0, and only the last
          // two taps have input.
          {"f16v4sisoslic $a0:1, $a14:15, $a4:5, 1; f16v4sisoslic $a0:1, $a14:15, $a14:15, 1;"
           "f16v4sisoslic $a0:1, $a2:3, $a14:15, 1; f16v4sisoslic $a0:1, $a2:3, $a14:15, 1;"
           "f16v4sisoslic $a0:1, $a2:3, $a14:15, 1",
           halves + "a4=f:0.5,0.25", "a0=f:18.5,26.25"},
      });
}

}  // namespace

std::vector<WorkerCase> float_cases() {
  Cases cases;
  add_lanewise(cases);
  add_functions(cases);
  add_special_values(cases);
  add_conversions(cases);
  add_random(cases);
  add_accumulation(cases);
  add_matrix_products(cases);
  return cases;
}

}  // namespace ipusim::testing
