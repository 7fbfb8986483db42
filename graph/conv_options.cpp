#include "graph/conv_options.h"

#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

bool parse_flag(const std::string& name, const std::string& value) {
  const std::string word = to_lower(value);
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  fail("{} must be true or false, not '{}'", name, value);
}

DType parse_partials_type(const std::string& name, const std::string& value) {
  const std::string word = to_lower(value);
  if (word == "half") return DType::F16;
  if (word == "float") return DType::F32;
  fail("{} must be half or float, not '{}'", name, value);
}

double parse_proportion(const std::string& name, const std::string& value) {
  double proportion = -1;
  const char* end = value.data() + value.size();
  const bool whole = std::from_chars(value.data(), end, proportion).ptr == end;
  if (whole && proportion >= 0 && proportion <= 1) return proportion;
  fail("{} must be a number from 0 to 1, not '{}'", name, value);
}

}  // namespace

void set_conv_option(ConvOptions& options, const std::string& name, const std::string& value) {
  if (name == "availableMemoryProportion") {
    options.available_memory_proportion = parse_proportion(name, value);
  } else if (name == "enableConvDithering") {
    options.enable_conv_dithering = parse_flag(name, value);
  } else if (name == "partialsType") {
    options.partials_type = parse_partials_type(name, value);
  } else if (name == "use128BitConvUnitLoad") {
    options.use_128_bit_conv_unit_load = parse_flag(name, value);
  } else {
    fail(
        "the convolution option '{}' is not supported. The options are availableMemoryProportion, "
        "enableConvDithering, partialsType and use128BitConvUnitLoad",
        name);
  }
}

}  // namespace ipusim
