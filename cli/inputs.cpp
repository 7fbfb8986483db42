#include "cli/inputs.h"

#include <algorithm>
#include <map>

#include "cli/tensor_files.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::cli {
namespace {

/// Names and paths may both hold '=', so this looks for a split that gives a known name.
std::pair<std::string, std::string> split_assignment(const std::string& given,
                                                     const std::vector<std::string>& names) {
  const size_t first = given.find('=');
  if (first == std::string::npos) {
    fail("--input takes NAME=FILE, not '{}'; the inputs are {}", given, quoted_list(names));
  }
  for (size_t at = first; at != std::string::npos; at = given.find('=', at + 1)) {
    const std::string name = given.substr(0, at);
    if (std::ranges::count(names, name) > 0) return {name, given.substr(at + 1)};
  }
  fail("there is no input '{}'; the inputs are {}", given.substr(0, first), quoted_list(names));
}

std::map<std::string, TensorFile> input_files(const InputFlags& flags,
                                              const std::vector<DeclaredInput>& declared) {
  std::vector<std::string> names;
  for (const DeclaredInput& input : declared) names.push_back(input.name);
  std::map<std::string, TensorFile> files;
  for (const std::string& given : flags.files) {
    const auto [name, path] = split_assignment(given, names);
    if (files.contains(name)) fail("--input gives '{}' twice", name);
    files[name] = find_tensor_file(path, name);
  }
  if (!flags.folder) return files;
  const TensorCollection collection(*flags.folder, names, "input");
  std::map<std::string, TensorFile> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (const std::optional<TensorFile> file = collection.find(i)) found[names[i]] = *file;
  }
  for (size_t i = 0; found.empty() && i < names.size(); ++i) {
    if (declared[i].is_optional || files.contains(names[i])) continue;
    fail("--inputs gives none of the inputs: {}", collection.explain_absence(i));
  }
  files.merge(found);
  return files;
}

/// NumPy makes 64-bit arrays unless told otherwise, and the device holds only 32 bits anyway.
bool stands_in_for(DType given, DType declared) {
  if (given == declared) return true;
  if (given == DType::Bool || declared == DType::Bool) return false;
  return is_float(given) == is_float(declared) && size_of(given) >= 4 && size_of(declared) >= 4 &&
         size_of(given) != size_of(declared);
}

/// SplitMix64. The standard library's distributions differ from host to host.
class RandomBits {
 public:
  RandomBits(uint64_t seed, std::string_view name) : state_(seed) {
    for (const char c : name) state_ = next() ^ static_cast<uint8_t>(c);
  }

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

 private:
  uint64_t state_;
};

}  // namespace

NamedTensors read_inputs(const InputFlags& flags, const std::vector<DeclaredInput>& declared) {
  const std::map<std::string, TensorFile> files = input_files(flags, declared);
  NamedTensors inputs;
  for (const auto& [name, dtype, is_optional, elements] : declared) {
    if (!files.contains(name)) continue;
    HostTensor tensor = files.at(name).read(elements);
    if (!stands_in_for(tensor.type.dtype, dtype)) {
      fail("input '{}' must be of type {}, but '{}' holds {}", name, to_string(dtype),
           files.at(name).place(), to_string(tensor.type));
    }
    inputs[name] = convert(std::move(tensor), dtype, fmt::format("input '{}'", name));
  }
  return inputs;
}

void check_inputs_suffice(const InputFlags& flags, const std::vector<DeclaredInput>& declared,
                          const NamedTensors& given) {
  std::vector<std::string> missing;
  for (const DeclaredInput& input : declared) {
    if (!given.contains(input.name) && !input.is_optional) missing.push_back(input.name);
  }
  if (missing.empty() || flags.random) return;
  fail("missing {} {}; use --input NAME=FILE, --inputs DIR or --random-inputs",
       missing.size() == 1 ? "input" : "inputs", quoted_list(missing));
}

HostTensor random_input(const std::string& name, const TensorType& type, uint64_t seed) {
  RandomBits bits(seed, name);
  HostTensor tensor =
      HostTensor::zeros({is_float(type.dtype) ? DType::F32 : DType::U32, type.shape});
  if (is_float(type.dtype)) {
    // Steps that the type holds exactly, so that nothing rounds up to 1.
    const int precision = type.dtype == DType::F16 ? 11 : 24;
    const float step = 1.0F / static_cast<float>(1 << precision);
    for (float& value : tensor.as<float>()) {
      value = static_cast<float>(static_cast<int64_t>(bits.next()) >> (63 - precision)) * step;
    }
  } else {
    const uint64_t limit = type.dtype == DType::Bool ? 2 : 100;
    for (uint32_t& value : tensor.as<uint32_t>()) value = (bits.next() >> 32) * limit >> 32;
  }
  return convert(std::move(tensor), type.dtype, name);
}

}  // namespace ipusim::cli
