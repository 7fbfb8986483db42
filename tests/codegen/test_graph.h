// Builds a small graph, runs it on simulated tiles, and trades its tensors as doubles.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "codegen/compile.h"
#include "graph/builder.h"
#include "graph/passes/simplify.h"
#include "sim/device.h"
#include "tests/catch.h"

namespace ipusim::test {

using Numbers = std::vector<double>;

inline HostTensor tensor_of(const TensorType& type, const Numbers& numbers) {
  HostTensor wide = HostTensor::zeros({DType::F64, type.shape});
  std::ranges::copy(numbers, wide.as<double>().begin());
  return convert(std::move(wide), type.dtype, "a test's tensor");
}

inline Numbers numbers_in(const HostTensor& tensor) {
  const HostTensor wide = convert(tensor, DType::F64, "a test's tensor");
  return {wide.as<double>().begin(), wide.as<double>().end()};
}

inline Numbers rounded_to(DType dtype, const Numbers& numbers) {
  return numbers_in(tensor_of({dtype, {std::ssize(numbers)}}, numbers));
}

/// Whole numbers from `low` to `high`, or as many of them as the type has.
inline Numbers random_numbers(std::mt19937& random, const TensorType& type, int low, int high) {
  if (type.dtype == DType::U32 || type.dtype == DType::Bool) low = 0;
  if (type.dtype == DType::Bool) high = 1;
  Numbers numbers(element_count(type.shape));
  for (double& number : numbers) number = low + static_cast<int>(random() % (high - low + 1));
  return numbers;
}

/// Here a NaN equals a NaN.
inline void require_same(const Numbers& actual, const Numbers& expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    FAIL("element " << i << " is " << actual[i] << ", not " << expected[i]);
  }
}

class TestGraph : public GraphBuilder {
 public:
  ValueId feed(const TensorType& type, const Numbers& numbers) {
    const std::string name = "in" + std::to_string(inputs_.size());
    inputs_.emplace(name, tensor_of(type, numbers));
    return input(name, type);
  }

  /// `run` will require `value` to be exactly these numbers.
  void expect(ValueId value, Numbers numbers) {
    const std::string name = "out" + std::to_string(expected_.size());
    output(name, value);
    expected_.emplace(name, std::move(numbers));
  }

  RunResult run(int tiles, const std::string& target = "mk2") const {
    const auto executable = std::make_shared<const Executable>(
        compile(simplify(graph()), with_tiles(load_target(target), tiles)));
    RunResult result = Device(executable).run(inputs_);
    for (const auto& [name, numbers] : expected_) {
      CAPTURE(tiles, name);
      require_same(numbers_in(result.outputs.at(name)), numbers);
    }
    return result;
  }

 private:
  NamedTensors inputs_;
  std::map<std::string, Numbers> expected_;
};

inline const OpRecord& op_named(const RunResult& result, const std::string& name) {
  const auto found =
      std::ranges::find(result.record.ops, name, [](const OpRecord& op) { return op.label.name; });
  REQUIRE(found != result.record.ops.end());
  return *found;
}

}  // namespace ipusim::test
