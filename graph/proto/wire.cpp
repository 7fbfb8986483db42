#include "graph/proto/wire.h"

#include <boost/locale/utf.hpp>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "support/error.h"

namespace ipusim::onnx {
namespace {

Field read_field(protozero::pbf_reader& reader) {
  const uint32_t number = reader.tag();
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint:
      return {number, Field::Encoding::Varint, reader.get_uint64(), {}};
    case protozero::pbf_wire_type::fixed32:
      return {number, Field::Encoding::Fixed32, reader.get_fixed32(), {}};
    case protozero::pbf_wire_type::fixed64:
      return {number, Field::Encoding::Fixed64, reader.get_fixed64(), {}};
    default:
      const protozero::data_view view = reader.get_view();
      return {number, Field::Encoding::Bytes, 0, {view.data(), view.size()}};
  }
}

}  // namespace

void Field::require(Encoding encoding) const {
  if (encoding_ != encoding) fail("field {} of a message has the wrong encoding", number_);
}

int64_t Field::integer() const {
  require(Encoding::Varint);
  return static_cast<int64_t>(bits_);
}

std::string_view Field::bytes() const {
  require(Encoding::Bytes);
  return bytes_;
}

std::string Field::text() const {
  namespace utf = boost::locale::utf;
  const std::string_view text = bytes();
  for (const auto* next = text.begin(); next != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, text.end()))) {
      fail("a name in it is not UTF-8 text");
    }
  }
  return std::string(text);
}

void Field::append_to(std::vector<int64_t>& elements, Encoding encoding) const {
  if (encoding_ == encoding) return elements.push_back(static_cast<int64_t>(bits_));
  const std::string_view packed = bytes();
  if (encoding == Encoding::Varint) {
    for (const char* next = packed.begin(); next != packed.end();) {
      elements.push_back(static_cast<int64_t>(protozero::decode_varint(&next, packed.end())));
    }
    return;
  }
  const size_t size = encoding == Encoding::Fixed32 ? 4 : 8;
  if (packed.size() % size != 0) fail("field {} of a message ends within a number", number_);
  for (size_t offset = 0; offset < packed.size(); offset += size) {
    std::memcpy(&elements.emplace_back(0), &packed[offset], size);
  }
}

void for_each_field(std::string_view message, const std::function<void(const Field&)>& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      visit(read_field(reader));
    }
  } catch (const protozero::end_of_buffer_exception&) {
    fail("it ends within a field, so it may be cut short");
  } catch (const protozero::exception&) {
    fail("it is not in the protocol buffer format");
  }
}

}  // namespace ipusim::onnx
