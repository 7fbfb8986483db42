#include "sim/debug/breakpoint.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/code_place.h"
#include "support/text.h"

namespace ipusim::debug {
namespace {

std::string known_names(const std::set<std::string>& names) {
  return quoted_list(std::vector(names.begin(), names.end()));
}

/// Returns only if no code comes from the file.
void refuse_line(const Executable& executable, const std::string& file, int64_t number) {
  std::set<int64_t> lines;
  for (const Blob& blob : executable.blobs) {
    for (const SourceLine& line : blob.source.lines) {
      if (blob.source.files[line.file] == file) lines.insert(line.line);
    }
  }
  if (lines.empty()) return;
  std::vector<int64_t> nearest;
  const auto after = lines.upper_bound(number);
  if (after != lines.begin()) nearest.push_back(*std::prev(after));
  if (after != lines.end()) nearest.push_back(*after);
  fail(
      "line {} of '{}' has no instruction; try line {}. Those of a macro are at the lines of its "
      "body",
      number, printable(file), fmt::join(nearest, " or "));
}

/// A label, a codelet's name, or FILE:LINE.
std::set<std::pair<uint32_t, uint32_t>> places_named(const Executable& executable,
                                                     const std::string& name) {
  std::set<std::pair<uint32_t, uint32_t>> places;
  std::set<std::string> names;
  // Executables keep no folders, though the assembler's errors show them.
  const std::string file_and_line = name.substr(name.find_last_of("/\\") + 1);
  for (uint32_t index = 0; index < executable.blobs.size(); ++index) {
    const Blob& blob = executable.blobs[index];
    if (!blob.is_code) continue;
    const auto offer = [&](const std::string& own, uint32_t offset) {
      if (!own.empty()) names.insert(own);
      if (own == name) places.emplace(index, offset);
    };
    for (const CodeLabel& label : blob.source.labels) offer(label.name, label.offset);
    if (places.empty() || places.rbegin()->first != index) offer(blob.name, 0);
    if (name.find(':') == std::string::npos) continue;
    for (const SourceLine& line : blob.source.lines) {
      if (blob.source.describe(line.offset) == file_and_line) places.emplace(index, line.offset);
    }
  }
  if (!places.empty()) return places;
  if (const size_t colon = file_and_line.rfind(':'); colon != std::string::npos) {
    const std::optional<int64_t> line = parse_integer(file_and_line.substr(colon + 1));
    if (line) refuse_line(executable, file_and_line.substr(0, colon), *line);
  }
  fail("'{}' is no label, codelet, or FILE:LINE with an instruction; there are {}", printable(name),
       known_names(names));
}

std::set<uint32_t> steps_named(const Executable& executable, const std::string& name) {
  std::set<uint32_t> steps;
  std::set<std::string> names;
  for (uint32_t index = 0; index < executable.steps.size(); ++index) {
    const StepLabel& step = executable.steps[index];
    const std::string& op = step.op == StepLabel::kNoOp ? step.name : executable.ops[step.op].name;
    names.insert(op);
    if (op == name || step.name == name) steps.insert(index);
  }
  if (!steps.empty()) return steps;
  fail("there is no op or step '{}'; there are {}", printable(name), known_names(names));
}

void take_thread(Words& words, const Executable& executable, Breakpoint& breakpoint) {
  while (!words.empty()) {
    if (words.take_keyword("tile")) {
      breakpoint.tile = take_tile(words, executable);
    } else if (words.take_keyword("worker")) {
      breakpoint.worker = words.take_number("the worker", 0, executable.target.workers - 1);
    } else if (words.take_keyword("supervisor")) {
      breakpoint.worker = TileFault::kSupervisor;
    } else {
      words.expect_end();
    }
  }
}

}  // namespace

int take_tile(Words& words, const Executable& executable) {
  const auto tile =
      static_cast<int>(words.take_number("the tile", 0, executable.target.total_tiles() - 1));
  if (executable.tiles[tile].entries.empty()) fail("tile {} has no program", tile);
  return tile;
}

Breakpoint parse_breakpoint(Words& words, const Executable& executable, int current_tile) {
  Breakpoint breakpoint;
  if (words.take_keyword("op")) {
    breakpoint.steps = steps_named(executable, words.take("the op's name"));
  } else if (words.take_keyword("cycle")) {
    breakpoint.cycle = words.take_number("the cycle", 0, INT64_MAX);
    breakpoint.tile = current_tile;
  } else if (words.take_keyword("tile")) {
    breakpoint.cycle = 0;
    breakpoint.tile = take_tile(words, executable);
  } else if (const auto address = words.take_optional_number("the address", 0, UINT32_MAX)) {
    if (*address % kInstructionBytes != 0) fail("no instruction can start at {:#x}", *address);
    breakpoint.address = *address;
  } else {
    breakpoint.places = places_named(executable, words.take("the place to stop"));
  }
  take_thread(words, executable, breakpoint);
  if (!breakpoint.steps.empty() && breakpoint.worker >= 0) {
    fail("the supervisor begins an op; to stop a worker in it, break on its codelet");
  }
  for (int tile = 0; tile < executable.target.total_tiles(); ++tile) {
    if (breakpoint.concerns(executable, tile)) return breakpoint;
  }
  if (breakpoint.tile) fail("tile {} has no such code", *breakpoint.tile);
  fail("no tile has such code");
}

bool Breakpoint::concerns(const Executable& executable, int index) const {
  if (tile && tile != index) return false;
  const TileImage& image = executable.tiles[index];
  if (address) return find_code(executable, index, *address).has_value();
  if (!steps.empty()) {
    return std::ranges::any_of(image.marks,
                               [&](const StepMark& mark) { return steps.contains(mark.step); });
  }
  return places.empty() || std::ranges::any_of(image.segments, [&](const Segment& segment) {
           const auto first = places.lower_bound({segment.blob, 0});
           return first != places.end() && first->first == segment.blob;
         });
}

bool Breakpoint::stops(const IssueView& issue, const TileState& state,
                       std::optional<uint32_t> new_step) const {
  if ((tile && tile != state.tile) || (worker && worker != issue.worker)) return false;
  if (cycle) return issue.context.cycle >= *cycle;
  if (new_step && steps.contains(*new_step)) return true;
  const CodeSegment& segment = state.code.require(issue.pc);
  const auto is_at = [&](uint32_t pc) {
    return address == pc || places.contains({segment.blob, pc - segment.address});
  };
  const bool is_bundle = issue.main.row != nullptr && issue.aux.row != nullptr;
  return is_at(issue.pc) || (is_bundle && is_at(issue.pc + kInstructionBytes));
}

}  // namespace ipusim::debug
