#include <fmt/core.h>

#include "codegen/ops/select/counting.h"
#include "codegen/ops/select/worker_fields.h"

namespace ipusim::selection {
namespace {

/// The range holds the keys from `kLow` to `kLow + kSpan`. `kRank` counts within it.
enum SearchWord { kLow, kSpan, kShift, kRank, kDigit, kSearchWords };
static_assert(4 * kSearchWords == kSearchBytes);

constexpr int kFirstShift = 32 - kDigitBits;
/// Puts all NaNs in bin 0. A search that has met one stays at this shift.
constexpr int kNanShift = 31;

enum RecordWord { kNumber = kBins, kSurvivorsEnd, kSurvivors };
/// Survivors that reach the record's last word were too many.
constexpr int kOverflow = kRecordBytes - 4;

/// Emits `body` for each of the worker's items: every `workers`-th, up to the count in field 0.
void for_each_item(CodeletBuilder& b, int workers, const std::function<void(Operand)>& body) {
  const Register item = b.worker_number();
  const Label check = b.label();
  b.emit("bri", check);
  const Label next = b.here();
  body(item);
  b.emit("add", item, item, workers);
  b.bind(check);
  const Register more = b.field(0);
  b.emit("cmpslt", more, item, more);
  b.emit("brnz", more, next);
  b.exit();
}

/// The address of element `item` of the array that `field` points to.
Register item_address(CodeletBuilder& b, int field, Operand item, int item_bytes) {
  Register address = b.main();
  b.emit("mul", address, item, item_bytes);
  b.emit("add", address, address, b.field(field));
  return address;
}

Register load_word(CodeletBuilder& b, Operand base, int index) {
  Register word = b.main();
  b.emit("ld32", word, base, kZero, index);
  return word;
}

void store_word(CodeletBuilder& b, Operand word, Operand base, int index) {
  b.emit("st32", word, base, kZero, index);
}

void store_constant(CodeletBuilder& b, uint32_t bits, Operand base, int index) {
  const Register word = b.main();
  b.set(word, bits);
  store_word(b, word, base, index);
}

Codelet write_start(int workers) {
  enum Field { kRows, kSearches, kFirstState };
  CodeletBuilder b;
  for_each_item(b, workers, [&](Operand row) {
    const Register search = item_address(b, kSearches, row, kSearchBytes);
    for (int word = 0; word < kSearchWords; ++word) {
      store_word(b, b.field(kFirstState + word), search, word);
    }
  });
  return b.finish();
}

Codelet write_sum(int workers) {
  enum Field { kItems, kTerms, kTermCount, kRowBytes, kTermWords, kSums };
  CodeletBuilder b;
  const Register term_words = b.field(kTermWords);
  for_each_item(b, workers, [&](Operand item) {
    const Register offset = b.main();
    const Register sum = b.main();
    const Register term = b.main();
    b.emit("and", offset, item, kBins - 1);
    const Register bin = item_address(b, kTerms, offset, 4);
    b.emit("shr", offset, item, kDigitBits);
    b.emit("mul", offset, offset, b.field(kRowBytes));
    b.move(sum, kZero);
    b.repeat(b.field(kTermCount), [&] {
      b.emit("ld32step", term, bin, offset, term_words);
      b.emit("add", sum, sum, term);
    });
    b.emit("st32", sum, b.field(kSums), kZero, item);
  });
  return b.finish();
}

/// The first range leaves out the NaNs. If its bins miss any elements, seek the first NaN instead.
void check_for_nans(CodeletBuilder& b, const KeyFormat& format, Operand search, Operand bins,
                    int columns_field, Label found) {
  const Label none = b.label();
  const Register missing = load_word(b, search, kShift);
  b.emit("cmpeq", missing, missing, kFirstShift);
  b.emit("brz", missing, none);
  b.load_field(missing, columns_field);
  const Register offset = b.main();
  const Register count = b.main();
  b.move(offset, kZero);
  b.repeat(kBins, [&] {
    b.emit("ld32step", count, bins, offset, 1);
    b.emit("sub", missing, missing, count);
  });
  b.emit("brz", missing, none);
  store_constant(b, format.top, search, kLow);
  store_constant(b, kHighestKey - format.top, search, kSpan);
  store_constant(b, kNanShift, search, kShift);
  store_word(b, kZero, search, kRank);
  b.emit("bri", found);
  b.bind(none);
}

/// Finds the bin that holds the rank, and the rank within it.
Register choose_digit(CodeletBuilder& b, Operand search, Operand bins) {
  Register digit = b.main();
  const Register rank = load_word(b, search, kRank);
  const Register count = b.main();
  b.move(digit, kZero);
  const Label next = b.here();
  b.emit("ld32step", count, bins, digit, 1);
  b.emit("sub", rank, rank, count);
  b.emit("brpos", rank, next);
  b.emit("add", rank, rank, count);
  store_word(b, rank, search, kRank);
  b.emit("shr", digit, digit, 2);
  b.emit("add", digit, digit, -1);
  store_word(b, digit, search, kDigit);
  return digit;
}

/// Makes the digit's bin the range, unless the range is one key already, or the NaNs.
void narrow_range(CodeletBuilder& b, const KeyFormat& format, Operand search, Operand digit,
                  Label done) {
  const int last_shift = 32 - 8 * format.element_bytes;
  const Register shift = load_word(b, search, kShift);
  const Register word = b.main();
  b.emit("add", word, shift, -last_shift);
  b.emit("cmpult", word, word, kFirstShift - last_shift + 1);
  b.emit("brz", word, done);
  b.emit("shl", word, digit, shift);
  b.emit("add", word, word, load_word(b, search, kLow));
  store_word(b, word, search, kLow);
  b.set(word, 1);
  b.emit("shl", word, word, shift);
  b.emit("add", word, word, -1);
  store_word(b, word, search, kSpan);
  b.emit("add", shift, shift, -kDigitBits);
  store_word(b, shift, search, kShift);
}

Codelet write_narrow(const KeyFormat& format, int workers) {
  enum Field { kRows, kSearches, kTotals, kColumns };
  CodeletBuilder b;
  for_each_item(b, workers, [&](Operand row) {
    const Label done = b.label();
    const Register search = item_address(b, kSearches, row, kSearchBytes);
    const Register bins = item_address(b, kTotals, row, kHistogramBytes);
    if (format.is_float) check_for_nans(b, format, search, bins, kColumns, done);
    narrow_range(b, format, search, choose_digit(b, search, bins), done);
    b.bind(done);
  });
  return b.finish();
}

/// The items are the segments of all rows, and each has a record.
class CountWriter {
 public:
  enum Field {
    kItems,
    kRecords,
    kSearches,
    kSegments,
    kReciprocal,
    kFirstNumber,
    kNumberShift,
    kRows,
    kRowStride,
    kRowBytes,
    kSegmentBytes,
    kFirstColumn,
  };
  /// Multiplying by a reciprocal this precise divides any item that a tile has room for.
  static constexpr int kReciprocalBits = 16;

  explicit CountWriter(const KeyFormat& format) : format_(format) {}

  Codelet write(Round round, int workers) {
    for_each_item(b_, workers, [&](Operand item) {
      const Register record = item_address(b_, kRecords, item, kRecordBytes);
      if (round == Round::Keys) count_keys(item, record);
      if (round == Round::Segments) count_segment(item, record);
      if (round == Round::LookUp) look_up(item, record);
    });
    return b_.finish();
  }

 private:
  struct Range {
    KeyMaker keys;  ///< measures from the range's start
    Register span;
  };

  Register row_of(Operand item) {
    Register row = b_.field(kReciprocal);
    b_.emit("mul", row, row, item);
    b_.emit("shr", row, row, kReciprocalBits);
    return row;
  }

  Register search_of(Operand item) {
    return item_address(b_, kSearches, row_of(item), kSearchBytes);
  }

  Range load_range(Operand search) {
    Range range{KeyMaker(b_, format_), load_word(b_, search, kSpan)};
    range.keys.measure_from(load_word(b_, search, kLow));
    return range;
  }

  /// Finds the address of the item's row, and which of its segments it is.
  void locate(Operand item, Operand address, Operand segment) {
    const Register row = row_of(item);
    b_.emit("mul", segment, row, b_.field(kSegments));
    b_.emit("sub", segment, item, segment);
    b_.emit("mul", address, row, b_.field(kRowStride));
    b_.emit("add", address, address, b_.field(kRows));
  }

  void clear_bins(Operand record) {
    for (int pair = 0; pair < kBins / 2; ++pair) b_.emit("st64", kAuxZeroPair, record, kZero, pair);
  }

  /// Clears the bins, and returns how many of the segment's elements are still candidates.
  Register take_candidates(Operand record, Operand search) {
    Register count = load_word(b_, search, kDigit);
    b_.emit("ld32", count, record, kZero, count);
    clear_bins(record);
    return count;
  }

  void count_keys(Operand item, Operand record) {
    std::optional<Register> search = search_of(item);
    const Range range = load_range(*search);
    const Register shift = load_word(b_, *search, kShift);
    search.reset();
    clear_bins(record);

    const Label whole_segment = b_.label();
    const Label done = b_.label();
    const Register end = b_.main();
    const Register offset = b_.main();
    const Register kept = b_.main();
    b_.set(kept, 4 * kSurvivors);
    b_.emit("cmpslt", end, shift, kFirstShift);
    b_.emit("brz", end, whole_segment);
    b_.emit("ld32", end, record, kZero, int{kSurvivorsEnd});
    b_.emit("cmpeq", offset, end, kOverflow);
    b_.emit("brnz", offset, whole_segment);
    b_.emit("sub", offset, kept, end);
    b_.emit("add", end, end, record);
    const Scan scan{range, shift, record, end, offset, kept, done};
    count_elements(scan, 4);

    b_.bind(whole_segment);
    locate(item, end, offset);
    number_segment(record, offset);
    bound_segment(end, offset);
    count_elements(scan, format_.element_bytes);
    b_.bind(done);
    store_word(b_, kept, record, kSurvivorsEnd);
  }

  /// Stores the segment's number with its first digit at the top of the word.
  void number_segment(Operand record, Operand segment) {
    const Register number = b_.field(kFirstNumber);
    b_.emit("add", number, number, segment);
    b_.emit("shl", number, number, b_.field(kNumberShift));
    store_word(b_, number, record, kNumber);
  }

  /// Turns a row's address into the end of the segment, and the segment into its negative size.
  void bound_segment(Operand address, Operand segment) {
    const Register end = b_.field(kSegmentBytes);
    b_.emit("mul", segment, segment, end);
    b_.emit("add", end, end, segment);
    b_.emit("min", end, end, b_.field(kRowBytes));
    b_.emit("add", address, address, end);
    b_.emit("sub", segment, segment, end);
  }

  struct Scan {
    const Range& range;
    Operand shift;
    Operand record;
    Operand end;
    Operand offset;  ///< negative while elements are left
    Operand kept;    ///< where in the record the next survivor goes
    Label done;
  };

  void count_elements(const Scan& scan, int element_bytes) {
    const Register element = b_.main();
    const Register key = b_.main();
    const Register scratch = b_.main();
    const Label inside = b_.label();
    b_.emit("brpos", scan.offset, scan.done);
    const Label next = b_.here();
    const auto go_on = [&] {
      b_.emit("brnz", scan.offset, next);
      b_.emit("bri", scan.done);
    };
    load_element(b_, element_bytes, element, scan.end, scan.offset);
    scan.range.keys.by_sign(key, element, [&](bool) {
      b_.emit("cmpult", scratch, scan.range.span, key);
      b_.emit("brz", scratch, inside);
      go_on();
    });
    b_.bind(inside);
    b_.emit("shr", key, key, scan.shift);
    b_.emit("ld32", scratch, scan.record, kZero, key);
    b_.emit("add", scratch, scratch, 1);
    b_.emit("st32", scratch, scan.record, kZero, key);
    b_.emit("st32step", element, scan.record, scan.kept, 1);
    b_.emit("min", scan.kept, scan.kept, kOverflow);
    go_on();
  }

  void count_segment(Operand item, Operand record) {
    const Register count = take_candidates(record, search_of(item));
    const Register number = load_word(b_, record, kNumber);
    const Register digit = b_.main();
    b_.emit("shr", digit, number, kFirstShift);
    b_.emit("st32", count, record, kZero, digit);
    b_.emit("shl", number, number, kDigitBits);
    store_word(b_, number, record, kNumber);
  }

  void look_up(Operand item, Operand record) {
    const Label done = b_.label();
    std::optional<Register> search = search_of(item);
    b_.emit("brz", take_candidates(record, *search), done);
    const Range range = load_range(*search);
    const Register rank = load_word(b_, *search, kRank);
    search.reset();
    const Register row = b_.main();
    const Register position = b_.main();
    locate(item, row, position);
    b_.emit("mul", position, position, b_.field(kSegmentBytes));

    const Register element = b_.main();
    const Register key = b_.main();
    const Label inside = b_.label();
    const Label next = b_.here();
    load_element(b_, format_.element_bytes, element, row, position);
    range.keys.by_sign(key, element, [&](bool negative) {
      b_.emit("cmpult", key, range.span, key);
      b_.emit("brnz", key, next);
      if (negative) b_.emit("bri", inside);
    });
    b_.bind(inside);
    b_.emit("brnzdec", rank, next);

    if (format_.element_bytes == 2) b_.emit("shr", element, element, 16);
    store_word(b_, element, record, kValueBin);
    b_.emit("shr", position, position, format_.element_shift);
    b_.emit("add", position, position, b_.field(kFirstColumn));
    b_.emit("add", position, position, -1);
    store_word(b_, position, record, kIndexBin);
    b_.bind(done);
  }

  CodeletBuilder b_;
  KeyFormat format_;
};

const char* name_of(Round round) {
  if (round == Round::LookUp) return "look_up";
  return round == Round::Keys ? "count_keys" : "count_segments";
}

}  // namespace

Vertex start_vertex(Program& program, const KeyFormat& format, const Counter& counter,
                    int64_t rank) {
  const Codelet& codelet =
      program.codelets.get("select_start", [&] { return write_start(program.target.workers); });
  const uint32_t highest = format.is_float ? format.top - 1 : format.top;
  return {counter.patch.tile,
          &codelet,
          {counter.patch.rows, counter.searches, kLowestKey, highest - kLowestKey, kFirstShift,
           rank, 0}};
}

Vertex count_vertex(Program& program, const KeyFormat& format, const Counter& counter,
                    Round round) {
  const Codelet& codelet = program.codelets.get(
      fmt::format("select_{}_{}", name_of(round), to_string(format.dtype)),
      [&] { return CountWriter(format).write(round, program.target.workers); });
  const Patch& patch = counter.patch;
  const int64_t size = format.element_bytes;
  Vertex vertex{patch.tile,
                &codelet,
                {patch.rows * counter.segments, counter.records, counter.searches, counter.segments,
                 ceil_div(1 << CountWriter::kReciprocalBits, counter.segments)}};
  if (round == Round::Segments) return vertex;
  append(vertex, {counter.first_segment, (32 - kDigitBits * counter.numbering_rounds) % 32,
                  patch.address, patch.stride * size, patch.columns * size,
                  ceil_div(patch.columns, counter.segments) * size, patch.first_column});
  return vertex;
}

Vertex sum_vertex(Program& program, const Terms& terms, Address sums) {
  const Codelet& codelet =
      program.codelets.get("select_sum", [&] { return write_sum(program.target.workers); });
  return {program.tile_of(sums),
          &codelet,
          {terms.rows * kBins, terms.address, terms.terms, terms.row_bytes, terms.term_bytes / 4,
           sums}};
}

Vertex narrow_vertex(Program& program, const KeyFormat& format, const Counter& counter,
                     Address totals, int64_t columns) {
  const Codelet& codelet =
      program.codelets.get(fmt::format("select_narrow_{}", to_string(format.dtype)),
                           [&] { return write_narrow(format, program.target.workers); });
  return {counter.patch.tile, &codelet, {counter.patch.rows, counter.searches, totals, columns}};
}

}  // namespace ipusim::selection
