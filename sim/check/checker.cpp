#include "sim/check/checker.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "sim/check/tile_checker.h"
#include "sim/code_place.h"
#include "support/text.h"

namespace ipusim {
namespace {

using check::Report;
using check::Suspicion;

bool is_float_event(CheckKind kind) {
  return kind == CheckKind::Nan || kind == CheckKind::HalfOverflow;
}

std::string describe_rival(const TileGuide& guide, const check::Touch& rival) {
  const std::string line = find_code(guide.executable(), guide.tile(), rival.pc)->line();
  return fmt::format("{}{} {} at cycle {} ({})",
                     rival.worker == TileFault::kSupervisor ? "the " : "",
                     describe_thread(rival.worker), rival.is_store ? "wrote" : "read", rival.cycle,
                     line.empty() ? fmt::format("{:#x}", rival.pc) : line);
}

std::string describe_mistake(const TileGuide& guide, const Suspicion& what) {
  const std::string access =
      fmt::format("it {} {} at {}", what.is_store ? "writes" : "reads", counted(what.bytes, "byte"),
                  guide.describe(what.address, what.position));
  switch (what.kind) {
    case CheckKind::Unwritten:
      return access + ", but nothing has given them all a value";
    case CheckKind::Race:
      return fmt::format("{}, which {} with no sync between", access,
                         describe_rival(guide, what.rival));
    case CheckKind::StrayWrite:
      return access + ", outside its vertex's variables";
    case CheckKind::Nan:
      return "it makes a NaN out of numbers";
    case CheckKind::HalfOverflow:
      break;
  }
  return "its result is beyond 65504, the largest f16";
}

Finding finding_of(const TileGuide& guide, const Report& report) {
  const Executable& executable = guide.executable();
  const FaultSite& site = report.what.site;
  const CodePlace place = *find_code(executable, site.tile, site.pc);
  std::string detail = describe_mistake(guide, report.what);
  if (!report.consequence.empty()) detail += "; " + report.consequence;
  const int32_t op = site.step ? executable.steps[*site.step].op : StepLabel::kNoOp;
  return {.kind = report.what.kind,
          .tile = site.tile,
          .worker = site.worker,
          .cycle = site.cycle,
          .op = op == StepLabel::kNoOp ? "" : executable.ops[op].name,
          .codelet = place.codelet(),
          .source = place.line(site.in_aux_half),
          .text = describe_site(executable, site, to_string(report.what.kind), detail)};
}

}  // namespace

std::string_view to_string(CheckKind kind) {
  constexpr std::array kNames{"unwritten memory", "race", "stray write", "NaN", "f16 overflow"};
  return kNames.at(static_cast<size_t>(kind));
}

struct Checker::Tiles {
  check::Machine machine;
  std::deque<check::TileChecker> checkers;
};

Checker::Checker(const Executable& executable) : tiles_(std::make_unique<Tiles>()) {
  validate(executable);
  auto& [machine, checkers] = *tiles_;
  machine.tiles = &checkers;
  for (int tile = 0; tile < executable.target.total_tiles(); ++tile) {
    checkers.emplace_back(executable, tile, machine);
  }
  const auto add_blocks = [&](const HostMapping& mapping, const Stream* stream) {
    for (const HostBlock& block : mapping.blocks) {
      tiles_->checkers[block.tile].add_host_block(mapping, stream, block);
    }
  };
  for (const Stream& stream : executable.streams) add_blocks(stream.mapping, &stream);
  for (const HostMapping& variable : executable.variables) add_blocks(variable, nullptr);
}

Checker::~Checker() = default;

void Checker::attach(RunOptions& options) {
  tiles_->machine.in_flight.clear();
  for (check::TileChecker& checker : tiles_->checkers) {
    options.observers.emplace(checker.guide().tile(), &checker);
  }
}

void Checker::note_written(const std::string& variable) {
  for (check::TileChecker& checker : tiles_->checkers) checker.trust_variable(variable);
}

std::vector<Finding> Checker::take_findings() {
  std::vector<Report> reports;
  for (check::TileChecker& checker : tiles_->checkers) {
    std::ranges::move(checker.take_reports(), std::back_inserter(reports));
  }
  std::ranges::stable_sort(reports, {}, [](const Report& report) {
    return std::pair(report.what.site.cycle, report.what.site.tile);
  });
  std::vector<Finding> findings;
  std::set<std::tuple<CheckKind, std::string, std::string, std::string>> seen;
  for (const Report& report : reports) {
    Finding finding = finding_of(tiles_->checkers[report.what.site.tile].guide(), report);
    const bool is_new =
        is_float_event(finding.kind)
            ? seen.emplace(finding.kind, "", "", "").second
            : seen.emplace(finding.kind, finding.op, finding.codelet, finding.source).second;
    if (is_new) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace ipusim
