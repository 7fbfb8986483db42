// Float instructions against MPFR, on boundary and seeded random operands.
#include <fmt/core.h>
#include <mpfr.h>

#include <bit>
#include <cmath>
#include <functional>

#include "support/float_formats.h"
#include "tests/catch.h"
#include "tests/sim/core/random_programs.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

using Words = std::vector<uint32_t>;
using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

constexpr size_t kWords = 12'000;

struct Number {
  explicit Number(mpfr_prec_t bits, double initial = 0) {
    mpfr_init2(value, bits);
    mpfr_set_d(value, initial, MPFR_RNDN);
  }
  ~Number() { mpfr_clear(value); }
  Number(const Number&) = delete;
  Number& operator=(const Number&) = delete;
  double get() const { return mpfr_get_d(value, MPFR_RNDN); }
  mpfr_t value;
};

/// Rounded to 24 bits, with denormals as zeros on the way in and out.
uint32_t expected_f32(const std::function<int(mpfr_ptr, mpfr_srcptr, mpfr_srcptr)>& operation,
                      uint32_t x, uint32_t y) {
  const auto flush = [](double v) { return std::fabs(v) < 0x1p-126 ? std::copysign(0, v) : v; };
  Number result(24);
  operation(result.value, Number(24, flush(std::bit_cast<float>(x))).value,
            Number(24, flush(std::bit_cast<float>(y))).value);
  const auto rounded = static_cast<float>(flush(result.get()));
  return std::isnan(rounded) ? kFloatNan : std::bit_cast<uint32_t>(rounded);
}

/// Denormals are kept, and overflow saturates.
uint32_t expected_f16(Binary operation, uint16_t x, uint16_t y) {
  Number exact(100);
  operation(exact.value, Number(11, half_to_float(x)).value, Number(11, half_to_float(y)).value,
            MPFR_RNDN);
  if (mpfr_nan_p(exact.value)) return kHalfNan;
  const bool is_denormal = std::fabs(exact.get()) < 0x1p-14;
  const double rounded =
      is_denormal ? std::nearbyint(exact.get() * 0x1p24) * 0x1p-24 : Number(11, exact.get()).get();
  return float_to_half(static_cast<float>(std::clamp(rounded, -65504.0, 65504.0)));
}

/// Any exponent, or one near 0, and often a significand that is nearly all zeros or all ones.
Words operands(uint32_t seed) {
  Dice dice(seed);
  Words words(kWords);
  for (uint32_t& word : words) {
    const uint32_t few = dice.word() % 4;
    const uint32_t significand = dice.among({dice.word(), dice.word(), few, ~few, few << 21});
    const uint32_t exponent = dice.among({dice.between(0, 255), dice.between(100, 134),
                                          dice.between(125, 128), dice.among({0, 1, 2, 254, 255})});
    word = (dice.word() & kFloatSign) | exponent << 23 | (significand & 0x7FFFFF);
  }
  return words;
}

/// `code` makes a0:1 from a2:3 and a4:5, in whole bundles' aux halves.
void check_on_tiles(const std::vector<std::string>& code, const Words& x, const Words& y,
                    const std::function<uint32_t(uint32_t, uint32_t)>& expected) {
  INFO(code[0]);
  std::string body;
  for (const std::string& instruction : code) body += "{ nop; " + instruction + " }\n";
  const Executable program =
      assemble_tile(on_one_worker(fmt::format(R"(
      setzi $m0, 0x80000; setzi $m1, 0xA0000; setzi $m2, 0xC0000; setzi $m3, {}
      {{ rpt $m3, {}; fnop }}
      {{ ld64step $a2:3, $m15, $m0+=, 1; fnop }}
      {{ ld64step $a4:5, $m15, $m1+=, 1; fnop }}
      {}{{ st64step $a0:1, $m15, $m2+=, 1; fnop }}
      exitz $m15)",
                                              kWords / 2, code.size() + 2, body)));
  Words wanted(kWords);
  std::ranges::transform(x, y, wanted.begin(), expected);
  for (const Engine engine : all_engines()) {
    TestTile tile(program, engine);
    tile.write(0x80000, x);
    tile.write(0xA0000, y);
    tile.run();
    const Words got = tile.read<uint32_t>(0xC0000, kWords);
    const size_t i =
        std::min<size_t>(std::ranges::mismatch(got, wanted).in1 - got.begin(), kWords - 1);
    INFO(fmt::format("x = {:#x}, y = {:#x}", x[i], y[i]));
    CHECK(got[i] == wanted[i]);
  }
}

int sigmoid(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  Number sum(400);
  mpfr_neg(sum.value, x, MPFR_RNDN);
  mpfr_exp(sum.value, sum.value, MPFR_RNDN);
  mpfr_add_ui(sum.value, sum.value, 1, MPFR_RNDN);
  return mpfr_ui_div(result, 1, sum.value, rounding);
}

int reciprocal(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return mpfr_ui_div(result, 1, x, rounding);
}

/// MPFR gives +infinity for -0, where IEEE 754 keeps the sign.
int inverse_sqrt(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return mpfr_zero_p(x) ? reciprocal(result, x, rounding) : mpfr_rec_sqrt(result, x, rounding);
}

TEST_CASE("f32 and f16 arithmetic is correctly rounded") {
  const Words x = operands(1);
  const Words y = operands(2);
  const auto as_f32 = [](Binary operation) {
    return [=](uint32_t a, uint32_t b) {
      return expected_f32([=](auto r, auto p, auto q) { return operation(r, p, q, MPFR_RNDN); }, a,
                          b);
    };
  };
  const std::pair<std::string, Binary> operations[] = {
      {"add", mpfr_add}, {"sub", mpfr_sub}, {"mul", mpfr_mul}};
  for (const auto& [name, operation] : operations) {
    check_on_tiles({"f32v2" + name + " $a0:1, $a2:3, $a4:5"}, x, y, as_f32(operation));
    check_on_tiles({"f16v4" + name + " $a0:1, $a2:3, $a4:5"}, x, y,
                   [f = operation](uint32_t a, uint32_t b) {
                     return expected_f16(f, a, b) | expected_f16(f, a >> 16, b >> 16) << 16;
                   });
  }
  check_on_tiles({"f32div $a0, $a2, $a4", "f32div $a1, $a3, $a5"}, x, y, as_f32(mpfr_div));
}

TEST_CASE("f32 functions are correctly rounded") {
  Words x = operands(3);
  // Values whose sigm or ln lies very near a tie between two floats.
  std::ranges::copy(Words{0x34C00000, 0xB4400000, 0x41178FEB, 0x65D890D3, 0x3C413D3A}, x.begin());
  const std::pair<std::string, Unary> functions[] = {
      {"f32oox", reciprocal}, {"f32sqrt", mpfr_sqrt}, {"f32oorx", inverse_sqrt},
      {"f32exp", mpfr_exp},   {"f32ln", mpfr_log},    {"f32tanh", mpfr_tanh},
      {"f32sigm", sigmoid}};
  for (const auto& [name, function] : functions) {
    check_on_tiles(
        {name + " $a0, $a2", name + " $a1, $a3"}, x, x, [f = function](uint32_t a, uint32_t) {
          return expected_f32([=](auto r, auto p, auto) { return f(r, p, MPFR_RNDN); }, a, 0);
        });
  }
}

}  // namespace
}  // namespace ipusim::testing
