#include "codegen/codelets/user_codelet.h"

#include <cstring>
#include <map>

#include "isa/assembler.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

bool is_identifier(std::string_view name) {
  constexpr std::string_view kCharacters = "abcdefghijklmnopqrstuvwxyz_0123456789";
  return !name.empty() && (name[0] < '0' || name[0] > '9') &&
         to_lower(name).find_first_not_of(kCharacters) == std::string::npos;
}

std::map<std::string, int64_t> symbols_for(const std::vector<UserField>& fields) {
  std::map<std::string, int64_t> symbols;
  for (const DType dtype : {DType::F32, DType::F16, DType::I32, DType::U32, DType::Bool}) {
    symbols[to_upper(to_string(dtype))] = static_cast<int64_t>(dtype);
  }
  int64_t word = 0;
  for (const UserField& field : fields) {
    const std::string what = fmt::format("the field '{}'", printable(field.name));
    if (!is_identifier(field.name)) {
      fail("{} needs a name that assembly can use: letters, digits and '_'", what);
    }
    require_device_type(field.dtype, what);
    const auto define = [&](const std::string& name, int64_t value) {
      if (!symbols.emplace(name, value).second) {
        fail("{} defines the symbol '{}' a second time; rename it", what, name);
      }
    };
    define(field.name, word++);
    if (field.role != UserField::Role::Scalar) define(field.name + "_size", word++);
    define(field.name + "_type", static_cast<int64_t>(field.dtype));
  }
  return symbols;
}

}  // namespace

void require_device_type(DType dtype, const std::string& what) {
  if (device_type(dtype) == dtype) return;
  fail("{} is {}, but tiles hold only f32, f16, i32, u32 and bool; use {}", what, to_string(dtype),
       to_string(device_type(dtype)));
}

Codelet assemble_user_codelet(const std::string& source, const std::string& file,
                              const std::vector<UserField>& fields, const Target& target) {
  Blob blob = assemble_codelet(source, target, file, symbols_for(fields));
  Codelet codelet{.code = std::vector<uint32_t>((blob.bytes.size() + 3) / 4),
                  .source = std::move(blob.source)};
  std::memcpy(codelet.code.data(), blob.bytes.data(), blob.bytes.size());
  return codelet;
}

std::vector<std::string> unnamed_scalars(const std::string& source, const std::string& file,
                                         const std::vector<UserField>& fields,
                                         const Target& target) {
  const std::map<std::string, int64_t> symbols = symbols_for(fields);
  const Blob whole = assemble_codelet(source, target, file, symbols);
  const auto does_without = [&](const std::string& name) {
    std::map<std::string, int64_t> others = symbols;
    others.erase(name);
    try {
      return assemble_codelet(source, target, file, others).bytes == whole.bytes;
    } catch (const Error&) {
      return false;
    }
  };
  std::vector<std::string> names;
  for (const UserField& field : fields) {
    if (field.role == UserField::Role::Scalar && does_without(field.name))
      names.push_back(field.name);
  }
  return names;
}

}  // namespace ipusim
