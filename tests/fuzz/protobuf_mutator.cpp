// Changing a byte of a protocol buffer mostly spoils a length, and the parser stops there. This
// changes one field at any depth, and mends the lengths around it.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>

#include "tests/fuzz/fuzz.h"

namespace ipusim::testing {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t number = 0;
  Wire wire = Wire::varint;
  uint64_t bits = 0;
  std::string bytes;           ///< unless it has `message`
  std::vector<Field> message;  ///< if the bytes read as one
};
using Message = std::vector<Field>;

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~'; });
}

/// Empty if the bytes are no message.
Message parse(std::string_view bytes, int depth = 0) {
  constexpr int kDeepest = 32;
  Message message;
  if (is_text(bytes) || depth == kDeepest) return message;
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      Field& field = message.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.wire == Wire::varint) field.bits = reader.get_uint64();
      if (field.wire == Wire::fixed32) field.bits = reader.get_fixed32();
      if (field.wire == Wire::fixed64) field.bits = reader.get_fixed64();
      if (field.wire != Wire::length_delimited) continue;
      field.bytes = reader.get_bytes();
      // Numbers seldom read as a message, and to find that out costs an exception.
      constexpr uint32_t kRawData = 9;
      if (field.number != kRawData) field.message = parse(field.bytes, depth + 1);
    }
  } catch (const protozero::exception&) {
    message.clear();
  }
  return message;
}

std::string serialize(const Message& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message) {
    if (field.wire == Wire::varint) writer.add_uint64(field.number, field.bits);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.number, field.bits);
    if (field.wire == Wire::fixed64) writer.add_fixed64(field.number, field.bits);
    if (field.wire != Wire::length_delimited) continue;
    writer.add_bytes(field.number, field.message.empty() ? field.bytes : serialize(field.message));
  }
  return bytes;
}

struct Place {
  Message* message;
  size_t index;
  uint64_t path;  ///< a hash of the field numbers that lead here

  Field& field() const { return (*message)[index]; }
};

void list_places(Message& message, std::vector<Place>& places, uint64_t path = 0) {
  for (size_t index = 0; index < message.size(); ++index) {
    const uint64_t inner = path * 31 + message[index].number;
    places.push_back({&message, index, inner});
    list_places(message[index].message, places, inner);
  }
}

class Mutator {
 public:
  Mutator(std::string_view bytes, unsigned seed) : message_(parse(bytes)), random_(seed) {
    list_places(message_, places_);
  }

  bool has_fields() const { return !places_.empty(); }
  std::string bytes() const { return serialize(message_); }

  void mutate() {
    const Place place = among(places_);
    const auto position = place.message->begin() + static_cast<ptrdiff_t>(place.index);
    Field& field = place.field();
    if (one_in(field.message.empty() ? 8 : 2)) {
      if (one_in(2)) return void(place.message->erase(position));
      place.message->insert(position, Field(field));
    } else if (!field.message.empty()) {
      Field added{static_cast<uint32_t>(1 + random_() % 25), Wire::varint, number(0)};
      field.message.push_back(one_in(2) ? added : among(places_).field());
    } else if (field.wire == Wire::fixed32) {
      field.bits = real();
    } else if (field.wire != Wire::length_delimited) {
      field.bits = number(field.bits);
    } else {
      mutate_bytes(field.bytes);
    }
  }

  /// Takes a field of `other` that lies in the same kind of message as one of ours.
  void borrow_from(Mutator& other) {
    const Place from = other.among(other.places_);
    std::vector<Place> alike = places_;
    std::erase_if(alike, [&](const Place& place) { return place.path != from.path; });
    const Place to = among(alike.empty() ? places_ : alike);
    if (one_in(3)) return to.message->push_back(from.field());
    to.field() = from.field();
  }

 private:
  bool one_in(unsigned n) { return random_() % n == 0; }

  template <typename List>
  typename List::value_type among(const List& list) {
    return list[random_() % list.size()];
  }

  uint64_t number(uint64_t old) {
    if (one_in(3)) return old + random_() % 5 - 2;
    if (one_in(2)) return random_() % 24 - 4;
    const int bits = among(std::array{8, 16, 20, 22, 24, 30, 31, 32, 39, 40, 62, 63});
    const uint64_t edge = (uint64_t{1} << bits) - random_() % 2;
    return one_in(4) ? -edge : edge;
  }

  uint32_t real() {
    const float size = among(
        std::array{0.0F, 1e-40F, 1e-7F, 0.5F, 1.0F, 3.0F, 1e6F, 3e9F, 1e19F, 3e38F, INFINITY, NAN});
    return std::bit_cast<uint32_t>(one_in(4) ? -size : size);
  }

  template <typename Element, typename Change>
  void change_element(std::string& bytes, Change change) {
    char* place = &bytes[random_() % (bytes.size() / sizeof(Element)) * sizeof(Element)];
    Element element = 0;
    std::memcpy(&element, place, sizeof element);
    element = change(element);
    std::memcpy(place, &element, sizeof element);
  }

  void mutate_bytes(std::string& bytes) {
    if (is_text(bytes) && !one_in(3)) {
      // Another name of the model's rewires it.
      std::vector<Place> names = places_;
      std::erase_if(names, [](const Place& place) {
        return place.field().wire != Wire::length_delimited || !is_text(place.field().bytes);
      });
      bytes = among(names).field().bytes;
    } else if (!is_text(bytes) && bytes.size() % 8 == 0 && !one_in(3)) {
      change_element<uint64_t>(bytes, [&](uint64_t old) { return number(old); });
    } else if (!is_text(bytes) && bytes.size() % 4 == 0 && !one_in(4)) {
      change_element<uint32_t>(bytes,
                               [&](uint32_t old) { return one_in(2) ? real() : number(old); });
    } else {
      const size_t size = bytes.size();
      bytes.resize(size + 32);
      bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    }
  }

  Message message_;
  std::vector<Place> places_;
  std::mt19937_64 random_;
};

/// Zero, which libFuzzer takes as no change, if there is no room.
size_t copy_out(const std::string& bytes, uint8_t* out, size_t max_size) {
  if (bytes.size() > max_size) return 0;
  std::ranges::copy(bytes, out);
  return bytes.size();
}

}  // namespace
}  // namespace ipusim::testing

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace ipusim::testing;
  Mutator mutator(text_of(data, size), seed);
  if (seed % 16 == 0 || !mutator.has_fields()) return LLVMFuzzerMutate(data, size, max_size);
  mutator.mutate();
  return copy_out(mutator.bytes(), data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                 size_t second_size, uint8_t* out, size_t max_size, unsigned seed) {
  using namespace ipusim::testing;
  Mutator mutator(text_of(first, first_size), seed);
  Mutator other(text_of(second, second_size), ~seed);
  if (!mutator.has_fields() || !other.has_fields()) return 0;
  mutator.borrow_from(other);
  return copy_out(mutator.bytes(), out, max_size);
}
