#include "isa/machine/float_unit.h"

#include "isa/machine/instruction_fault.h"

namespace ipusim {
namespace {

bool is_signalling(float value) {
  return std::isnan(value) && (std::bit_cast<uint32_t>(value) & kFloatNan) != kFloatNan;
}

const char* exception_name(uint32_t exception) {
  if (exception == kFpInvalid) return "an invalid operation";
  return exception == kFpDivideByZero ? "a division by zero" : "an overflow";
}

}  // namespace

void FloatUnit::signal(uint32_t exception) {
  status |= exception;
  if ((control & exception) != 0) {
    raise_fault(FaultKind::FloatingPoint, "{}, whose trap FP_CTL enables",
                exception_name(exception));
  }
}

float FloatUnit::special_result(double exact, float x, float y) {
  if (std::isnan(exact)) {
    const bool propagated = std::isunordered(x, y) && !is_signalling(x) && !is_signalling(y);
    if (!propagated) signal(kFpInvalid);
  } else if (std::isfinite(x) && std::isfinite(y)) {
    signal(std::isinf(exact) ? kFpDivideByZero : kFpOverflow);
  }
  return canonical(static_cast<float>(exact));
}

uint16_t FloatUnit::narrow(float value, uint16_t random, Infinity infinity) {
  if (std::isnan(value)) return kHalfNan;
  const uint16_t half = (control & kFpStochasticRounding) != 0
                            ? float_to_half_stochastic(value, random)
                            : float_to_half(value);
  const bool kept = std::isinf(value) && infinity == Infinity::Keep;
  return (half & ~kHalfSign) == kHalfInfinity && !kept ? overflow(value) : half;
}

uint16_t FloatUnit::overflow(float value) {
  signal(kFpOverflow);
  const bool gives_nan = (control & kFpNanOnOverflow) != 0;
  return overflowed_half(value < 0, gives_nan ? HalfOverflow::Nan : HalfOverflow::Saturate);
}

}  // namespace ipusim
