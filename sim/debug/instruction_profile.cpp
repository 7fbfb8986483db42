#include "sim/debug/instruction_profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "sim/code_place.h"
#include "sim/core/tile_observer.h"
#include "sim/core/tile_state.h"
#include "support/text.h"

namespace ipusim {
namespace {

struct Cost {
  int64_t issues = 0;
  int64_t slots = 0;
};

/// Code that tiles share, or that differs between them only in its numbers.
struct CodeletCosts {
  const Blob* blob = nullptr;
  std::vector<Cost> words;
  std::set<size_t> tiles;
  int64_t slots = 0;
  bool varies = false;  ///< between its tiles; `blob` is the first tile's
};

bool has_source(const Blob& blob) { return !blob.source.lines.empty(); }

bool is_same_codelet(const Blob& a, const Blob& b) {
  return &a == &b || (a.name == b.name && a.source == b.source &&
                      (!has_source(a) || a.bytes.size() == b.bytes.size()));
}

std::string name_of(const CodeletCosts& codelet) { return CodePlace{codelet.blob}.codelet(); }

std::string percent(int64_t part, int64_t whole) {
  return fmt::format("{:.1f}%", 100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

void append_lines(const CodeletCosts& codelet, std::string& text) {
  constexpr std::string_view kRow = "{:>14} {:>6} {:>14}  {:<24} {}\n";
  text += fmt::format(kRow, "slots", "share", "issues", "source", "instruction");
  for (const CodePlace& place : places_in(*codelet.blob)) {
    for (const std::string& label : place.labels()) text += fmt::format("{:<61} {}:\n", "", label);
    const auto [issues, slots] = codelet.words[place.offset / kInstructionBytes];
    text += fmt::format(kRow, with_commas(slots), percent(slots, codelet.slots),
                        with_commas(issues), place.line(), "  " + place.text());
  }
}

}  // namespace

class InstructionProfile::Counter final : public TileObserver {
 public:
  void before_run(const TileState& tile, const Supervisor& /*supervisor*/) override {
    tile_ = &tile;
  }

  void after_issue(const IssueView& issue, int64_t cycles) override {
    const CodeSegment& segment = tile_->code.require(issue.pc);
    std::vector<Cost>& words = by_blob[segment.blob];
    if (words.empty()) words.resize(segment.bytes.size() / kInstructionBytes);
    Cost& cost = words[(issue.pc - segment.address) / kInstructionBytes];
    const int rotation = issue.worker == TileFault::kSupervisor ? 1 : tile_->target.workers;
    ++cost.issues;
    cost.slots += (cycles + rotation - 1) / rotation;
  }

  std::map<uint32_t, std::vector<Cost>> by_blob;

 private:
  const TileState* tile_ = nullptr;
};

InstructionProfile::InstructionProfile(const Executable& executable)
    : executable_(executable), tiles_(executable.tiles.size()) {}

InstructionProfile::~InstructionProfile() = default;

void InstructionProfile::attach(RunOptions& options) {
  for (int tile = 0; tile < std::ssize(tiles_); ++tile)
    options.observers.emplace(tile, &tiles_[tile]);
}

std::string InstructionProfile::listing() const {
  std::vector<CodeletCosts> codelets;
  int64_t total = 0;
  for (size_t tile = 0; tile < tiles_.size(); ++tile) {
    for (const auto& [index, words] : tiles_[tile].by_blob) {
      const Blob& blob = executable_.blobs[index];
      auto codelet = std::ranges::find_if(
          codelets, [&](const CodeletCosts& known) { return is_same_codelet(*known.blob, blob); });
      if (codelet == codelets.end()) codelet = codelets.insert(codelet, {&blob});
      codelet->tiles.insert(tile);
      codelet->varies |= codelet->blob->bytes != blob.bytes;
      codelet->words.resize(std::max(codelet->words.size(), words.size()));
      for (size_t word = 0; word < words.size(); ++word) {
        codelet->words[word].issues += words[word].issues;
        codelet->words[word].slots += words[word].slots;
        codelet->slots += words[word].slots;
        total += words[word].slots;
      }
    }
  }
  std::ranges::stable_sort(codelets, std::greater{}, &CodeletCosts::slots);

  std::string text = counted(total, "slot") + " in all\n";
  for (const CodeletCosts& codelet : codelets) {
    const std::string name = name_of(codelet);
    text += fmt::format("\n{}: {} ({}) on {}", name, counted(codelet.slots, "slot"),
                        percent(codelet.slots, total), counted(std::ssize(codelet.tiles), "tile"));
    if (has_source(*codelet.blob) &&
        (codelet.varies || std::ranges::count(codelets, name, name_of) > 1)) {
      text += fmt::format(", as tile {} holds it", *codelet.tiles.begin());
    }
    text += "\n";
    if (has_source(*codelet.blob)) append_lines(codelet, text);
  }
  return text;
}

}  // namespace ipusim
