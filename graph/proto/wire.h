// Protocol buffers' wire format, with every mistake an Error.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim::onnx {

/// One field of a message. Reading it as what it is not throws.
class Field {
 public:
  enum class Encoding : uint8_t { Varint, Fixed32, Fixed64, Bytes };

  Field(uint32_t number, Encoding encoding, uint64_t bits, std::string_view bytes)
      : number_(number), encoding_(encoding), bits_(bits), bytes_(bytes) {}

  uint32_t number() const { return number_; }

  int64_t integer() const;
  std::string_view bytes() const;
  /// Must be UTF-8, since names go on into JSON.
  std::string text() const;

  /// Appends the bits of a repeated field's elements, whether they are packed or not.
  void append_to(std::vector<int64_t>& elements, Encoding encoding = Encoding::Varint) const;

 private:
  void require(Encoding encoding) const;

  uint32_t number_;
  Encoding encoding_;
  uint64_t bits_;
  std::string_view bytes_;
};

void for_each_field(std::string_view message, const std::function<void(const Field&)>& visit);

}  // namespace ipusim::onnx
