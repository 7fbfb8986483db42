#include "cli/expect.h"

#include <cmath>
#include <limits>

#include "cli/tensor_files.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::cli {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Limits {
  double relative = 0;
  double absolute = 0;
};

Limits limits_for(DType dtype, const Tolerance& tolerance) {
  if (!is_float(dtype)) return {};
  const Limits usual = dtype == DType::F16 ? Limits{1e-2, 1e-3} : Limits{1e-3, 1e-5};
  return {tolerance.relative.value_or(usual.relative), tolerance.absolute.value_or(usual.absolute)};
}

double difference(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  return std::isfinite(actual) && std::isfinite(expected) ? std::abs(actual - expected) : kInfinity;
}

Shape coordinates_of(int64_t element, const Shape& shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    coordinates[axis] = element % shape[axis];
  }
  return coordinates;
}

/// With no more digits than its type has.
std::string format_element(double value, DType dtype) {
  if (dtype == DType::F32 || dtype == DType::F16)
    return fmt::format("{}", static_cast<float>(value));
  return fmt::format("{}", value);
}

struct Differences {
  double largest = 0;
  int64_t beyond_limits = 0;
  size_t worst = 0;  ///< the element furthest beyond its limit
};

Differences measure(std::span<const double> actual, std::span<const double> expected,
                    Limits limits) {
  Differences found;
  double worst_excess = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double error = difference(actual[i], expected[i]);
    if (error == 0) continue;
    found.largest = std::max(found.largest, error);
    const double excess = error == kInfinity
                              ? error
                              : error - (limits.absolute + limits.relative * std::abs(expected[i]));
    if (excess > 0) ++found.beyond_limits;
    if (excess > worst_excess) {
      worst_excess = excess;
      found.worst = i;
    }
  }
  return found;
}

}  // namespace

NamedTensors read_expected(const std::string& folder, const std::vector<std::string>& outputs) {
  if (outputs.empty()) fail("--expect has nothing to compare: the program has no outputs");
  const TensorCollection collection(folder, outputs, "output");
  NamedTensors expected;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<TensorFile> file = collection.find(i);
    if (!file) fail("--expect: {}", collection.explain_absence(i));
    expected[outputs[i]] = file->read();
  }
  return expected;
}

Comparison compare(const HostTensor& actual, const HostTensor& expected,
                   const Tolerance& tolerance) {
  if (actual.type.shape != expected.type.shape) {
    return {false, fmt::format("differs: its shape is {}, but {} was expected",
                               to_string(actual.type.shape), to_string(expected.type.shape))};
  }
  const HostTensor wide_actual = convert(actual, DType::F64, "an output");
  const HostTensor wide_expected = convert(expected, DType::F64, "an expected output");
  const std::span<const double> got = wide_actual.as<double>();
  const std::span<const double> wanted = wide_expected.as<double>();
  const Limits limits = limits_for(actual.type.dtype, tolerance);
  const Differences found = measure(got, wanted, limits);

  if (found.largest == 0) return {true, "matches exactly"};
  const std::string rule =
      is_float(actual.type.dtype)
          ? fmt::format("rtol {:g}, atol {:g}", limits.relative, limits.absolute)
          : "integers must be equal";
  if (found.beyond_limits == 0) {
    return {true,
            fmt::format("matches: the largest difference is {:.3g} ({})", found.largest, rule)};
  }
  return {
      false,
      fmt::format("differs in {} of {} ({}); the worst is at {}: got {}, expected {}",
                  with_commas(found.beyond_limits), counted(std::ssize(got), "element"), rule,
                  to_string(coordinates_of(static_cast<int64_t>(found.worst), actual.type.shape)),
                  format_element(got[found.worst], actual.type.dtype),
                  format_element(wanted[found.worst], expected.type.dtype))};
}

}  // namespace ipusim::cli
