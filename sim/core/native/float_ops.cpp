// Float instructions on ordinary values. The host flushes denormals as the tile does; NaNs,
// overflows and stochastic rounding go to the interpreter.
#include "sim/core/native/emitter.h"

#if defined(__x86_64__)

#include <map>
#include <optional>

namespace ipusim::native {
namespace {

using namespace Xbyak::util;
using Xbyak::Xmm;

constexpr uint8_t kUnordered = 3;
constexpr uint8_t kToNearest = 0;

/// What a mnemonic's prefix, such as f16v4, says.
struct Format {
  bool is_half;
  int lanes;

  int bytes() const { return lanes * (is_half ? 2 : 4); }
};

/// Takes the prefix off `name`.
std::optional<Format> take_format(std::string_view& name) {
  if (!name.starts_with("f16") && !name.starts_with("f32")) return std::nullopt;
  Format format{name.starts_with("f16"), 1};
  name.remove_prefix(3);
  if (name.starts_with('v')) {
    format.lanes = name[1] - '0';
    name.remove_prefix(2);
  }
  return format;
}

/// The lanes beyond `bytes` are zero.
void load_bits(Emitter& e, const Xmm& to, const Xbyak::RegExp& from, int bytes) {
  if (bytes == 4) e.vmovd(to, ptr[from]);
  if (bytes == 8) e.vmovq(to, ptr[from]);
  // In halves, as they were written: the host stalls on a load that spans two recent stores.
  if (bytes != 16) return;
  e.vmovq(to, ptr[from]);
  e.vmovhps(to, to, ptr[from + 8]);
}

void store_bits(Emitter& e, const Xbyak::RegExp& to, const Xmm& from, int bytes) {
  if (bytes == 4) e.vmovd(ptr[to], from);
  if (bytes == 8) e.vmovq(ptr[to], from);
  if (bytes == 16) e.vmovups(ptr[to], from);
}

void load_floats(Emitter& e, const Xmm& to, int operand, Format format) {
  if (e.kind(operand) == OperandKind::AuxBroadcast) {
    e.vbroadcastss(to, ptr[e.source(operand)]);
  } else if (e.kind(operand) == OperandKind::AuxBroadcastLow) {
    e.vpbroadcastw(to, ptr[e.source(operand)]);
  } else {
    load_bits(e, to, e.source(operand), format.bytes());
  }
  if (format.is_half) e.vcvtph2ps(to, to);
}

void give_up_on_nan(Emitter& e, const Xmm& x, const Xmm& y) {
  e.vcmpps(xmm2, x, y, kUnordered);
  e.vtestps(xmm2, xmm2);
  e.jnz(e.give_up());
}

/// Stores xmm0 as the result, unless a lane is infinite or a NaN in that format.
void store_finite(Emitter& e, Format format) {
  if (format.is_half) {
    e.vcvtps2ph(xmm0, xmm0, kToNearest);
    // Adding one to an exponent of all ones carries into the sign's place.
    e.vmovq(rax, xmm0);
    e.mov(rcx, 0x7C00'7C00'7C00'7C00);
    e.and_(rax, rcx);
    e.mov(rcx, 0x0400'0400'0400'0400);
    e.add(rax, rcx);
    e.shl(rcx, 5);
    e.test(rax, rcx);
    e.jnz(e.give_up());
  } else {
    e.vsubps(xmm1, xmm0, xmm0);
    give_up_on_nan(e, xmm1, xmm1);
  }
  store_bits(e, e.destination(0), xmm0, format.bytes());
}

bool emit_arithmetic(Emitter& e, std::string_view name, Format format) {
  if (name != "add" && name != "sub" && name != "mul") return false;
  load_floats(e, xmm0, 1, format);
  load_floats(e, xmm1, 2, format);
  if (name == "add") e.vaddps(xmm0, xmm0, xmm1);
  if (name == "sub") e.vsubps(xmm0, xmm0, xmm1);
  if (name == "mul") e.vmulps(xmm0, xmm0, xmm1);
  store_finite(e, format);
  return true;
}

bool emit_comparison(Emitter& e, std::string_view name, Format format) {
  static const std::map<std::string_view, uint8_t> predicates = {{"cmpeq", 0x00}, {"cmpne", 0x04},
                                                                 {"cmplt", 0x11}, {"cmple", 0x12},
                                                                 {"cmpgt", 0x1E}, {"cmpge", 0x1D}};
  const auto predicate = predicates.find(name);
  if (predicate == predicates.end()) return false;
  load_floats(e, xmm0, 1, format);
  load_floats(e, xmm1, 2, format);
  e.vcmpps(xmm0, xmm0, xmm1, predicate->second);
  if (format.is_half) e.vpackssdw(xmm0, xmm0, xmm0);
  store_bits(e, e.destination(0), xmm0, format.bytes());
  return true;
}

bool emit_extreme(Emitter& e, std::string_view name, Format format) {
  if (name != "min" && name != "max") return false;
  load_floats(e, xmm0, 1, format);
  load_floats(e, xmm1, 2, format);
  give_up_on_nan(e, xmm0, xmm1);
  // Of two zeros the host takes the second, so ask both ways round and merge the signs.
  if (name == "max") {
    e.vmaxps(xmm2, xmm0, xmm1);
    e.vmaxps(xmm0, xmm1, xmm0);
    e.vandps(xmm0, xmm0, xmm2);
  } else {
    e.vminps(xmm2, xmm0, xmm1);
    e.vminps(xmm0, xmm1, xmm0);
    e.vorps(xmm0, xmm0, xmm2);
  }
  if (format.is_half) {
    e.vcvtps2ph(xmm0, xmm0, kToNearest);
  } else {
    // Times one, which flushes a denormal whether or not the host's choice did.
    e.mov(eax, std::bit_cast<uint32_t>(1.0F));
    e.vmovd(xmm1, eax);
    e.vbroadcastss(xmm1, xmm1);
    e.vmulps(xmm0, xmm0, xmm1);
  }
  store_bits(e, e.destination(0), xmm0, format.bytes());
  return true;
}

bool emit_conversion(Emitter& e, std::string_view name, Format format) {
  if (name == "tof16" && format.lanes > 1) {
    const size_t control = offsetof(Context, fp) + offsetof(FloatUnit, control);
    e.test(dword[e.context + control], kFpStochasticRounding);
    e.jnz(e.give_up());
    load_floats(e, xmm0, 1, format);
    store_finite(e, {true, format.lanes});
    return true;
  }
  if (name != "tof32") return false;
  load_floats(e, xmm0, 1, {true, 2});
  give_up_on_nan(e, xmm0, xmm0);
  store_bits(e, e.destination(0), xmm0, format.lanes * 4);
  return true;
}

/// Accumulators may hold any NaN, so nothing is given up.
bool emit_accumulation(Emitter& e, std::string_view name, Format format) {
  if (name != "acc" && name != "mac") return false;
  const Xbyak::RegExp sums =
      e.context + (offsetof(Context, accumulators) + offsetof(Accumulators, working));
  const Format part{format.is_half, std::min(format.lanes, 4)};
  for (int lane = 0; lane < format.lanes; lane += part.lanes) {
    load_bits(e, xmm0, e.source(0) + lane * sizeof(uint16_t), part.bytes());
    if (format.is_half) e.vcvtph2ps(xmm0, xmm0);
    if (name == "mac") {
      load_floats(e, xmm1, 1, part);
      e.vmulps(xmm0, xmm0, xmm1);
    }
    const Xbyak::RegExp at = sums + lane * sizeof(float);
    if (part.lanes == 4) {
      e.vmovups(xmm1, ptr[at]);
    } else {
      load_bits(e, xmm1, at, part.lanes * 4);
    }
    e.vaddps(xmm0, xmm1, xmm0);
    store_bits(e, at, xmm0, part.lanes * 4);
  }
  return true;
}

}  // namespace

bool emit_float_op(Emitter& e) {
  std::string_view name = e.name();
  const std::optional<Format> format = take_format(name);
  return format && (emit_arithmetic(e, name, *format) || emit_comparison(e, name, *format) ||
                    emit_extreme(e, name, *format) || emit_conversion(e, name, *format) ||
                    emit_accumulation(e, name, *format));
}

}  // namespace ipusim::native

#endif
