#include "codegen/ops/select/keys.h"

namespace ipusim::selection {

KeyFormat::KeyFormat(DType type)
    : dtype(type),
      is_float(ipusim::is_float(type)),
      element_bytes(device_size_of(type)),
      element_shift(element_bytes / 2),
      bias(type == DType::U32 ? kLowestKey : 0),
      top(kHighestKey) {
  if (!is_float) return;
  const uint32_t infinity = type == DType::F16 ? 0x7C00'0000 : 0x7F80'0000;
  bias = kLowestKey + infinity;
  top = bias + infinity + 1;
}

void load_element(CodeletBuilder& b, int element_bytes, Operand x, Operand base, Operand delta,
                  int step) {
  b.emit(element_bytes == 2 ? "ldz16step" : "ld32step", x, base, delta, step);
  if (element_bytes == 2) b.emit("shl", x, x, 16);
}

KeyMaker::KeyMaker(CodeletBuilder& b, const KeyFormat& format) : b_(b), bias_(b.main()) {
  b.set(bias_, format.bias);
  if (format.is_float) b.set(mirror_.emplace(b.main()), format.mirror());
}

void KeyMaker::measure_from(Operand origin) const {
  b_.emit("sub", bias_, bias_, origin);
  if (mirror_) b_.emit("sub", *mirror_, *mirror_, origin);
}

void KeyMaker::by_sign(Operand key, Operand x, const std::function<void(bool)>& then) const {
  if (mirror_) {
    const Label positive = b_.label();
    b_.emit("brpos", x, positive);
    b_.emit("sub", key, *mirror_, x);
    then(true);
    b_.bind(positive);
  }
  b_.emit("add", key, x, bias_);
  then(false);
}

void KeyMaker::convert(Operand x, const std::function<void()>& if_negative) const {
  const Label done = b_.label();
  by_sign(x, x, [&](bool negative) {
    if (!negative) return;
    if_negative();
    b_.emit("bri", done);
  });
  b_.bind(done);
}

}  // namespace ipusim::selection
