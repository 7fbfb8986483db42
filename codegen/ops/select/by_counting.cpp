// Rounds of counting: histograms go up a tree of tiles, and the root tells all what is left.
#include "codegen/codelets/copy.h"
#include "codegen/ops/select/counting.h"
#include "codegen/ops/select/methods.h"

namespace ipusim::selection {
namespace {

class CountingSearch {
 public:
  CountingSearch(Job& job, const std::vector<Band>& bands)
      : job_(job),
        program_(job.program),
        format_(job.problem.dtype),
        fan_in_(histogram_fan_in(job.plan.split.patches)),
        label_(program_.add_label("counts")) {
    std::vector<Patch> patches;
    for (const Band& band : bands) patches.insert(patches.end(), band.begin(), band.end());
    job.fetch(patches);

    const int64_t segments = ceil_div(job.plan.split.columns, job.plan.segment);
    numbering_rounds_ = segment_rounds(segments * job.plan.split.patches);
    auto patch = patches.begin();
    for (const Band& band : bands) {
      std::vector<Counter>& team = teams_.emplace_back();
      for (int64_t i = 0; i < std::ssize(band); ++i, ++patch) {
        team.push_back({*patch, segments, i * segments, numbering_rounds_,
                        for_each_row(*patch, kSearchBytes),
                        for_each_row(*patch, segments * kRecordBytes)});
      }
    }
  }

  void run() {
    on_all_tiles("start", [&](const Counter& counter) {
      return start_vertex(program_, format_, counter, job_.problem.median_rank());
    });
    repeat(Round::Keys, key_rounds(format_.dtype));
    repeat(Round::Segments, numbering_rounds_);
    write_results(count(Round::LookUp));
  }

 private:
  Address for_each_row(const Patch& patch, int64_t bytes) {
    return program_.add_variable(patch.tile, patch.rows * bytes, label_);
  }

  void on_all_tiles(const std::string& role, const std::function<Vertex(const Counter&)>& vertex) {
    ComputeSet set;
    for (const std::vector<Counter>& team : teams_) {
      for (const Counter& counter : team) set.vertices.push_back(vertex(counter));
    }
    program_.add(role, std::move(set));
  }

  void repeat(Round round, int64_t times) {
    if (times == 0) return;
    program_.begin_repeat(times);
    narrow(count(round));
    program_.end_repeat();
  }

  /// Returns where each team's first tile has the total histograms.
  std::vector<Address> count(Round round) {
    on_all_tiles(round == Round::LookUp ? "look up" : "count", [&](const Counter& counter) {
      return count_vertex(program_, format_, counter, round);
    });
    std::vector<std::vector<Terms>> levels;
    for (const std::vector<Counter>& team : teams_) {
      std::vector<Terms>& level = levels.emplace_back();
      for (const Counter& counter : team) {
        level.push_back({counter.records, counter.patch.rows, counter.segments,
                         counter.segments * kRecordBytes, kRecordBytes});
      }
    }
    // The last level has one term, which is the total.
    for (int64_t reach = 1; reach < job_.plan.split.patches * fan_in_; reach *= fan_in_) {
      ComputeSet sums;
      Exchange exchange;
      for (std::vector<Terms>& level : levels) level = climb(level, sums, exchange);
      program_.add("sum", std::move(sums));
      program_.add("collect", std::move(exchange));
    }
    std::vector<Address> totals;
    for (const std::vector<Terms>& level : levels) totals.push_back(level.front().address);
    return totals;
  }

  /// Each tile adds up its terms. The first of each few collects their sums as its next terms.
  std::vector<Terms> climb(const std::vector<Terms>& level, ComputeSet& sums, Exchange& exchange) {
    const int64_t rows = level.front().rows;
    const int64_t bytes = rows * kHistogramBytes;
    std::vector<Terms> parents;
    for (int64_t i = 0; i < std::ssize(level); ++i) {
      const int64_t child = i % fan_in_;
      const int64_t terms = child == 0 ? std::min(fan_in_, std::ssize(level) - i) : 1;
      const Address sum =
          program_.add_variable(program_.tile_of(level[i].address), terms * bytes, label_);
      sums.vertices.push_back(sum_vertex(program_, level[i], sum));
      if (child == 0) {
        parents.push_back({sum, rows, terms, kHistogramBytes, bytes});
      } else {
        exchange.messages.push_back(
            {exchange.add_run(sum, bytes / 4),
             {exchange.add_run(parents.back().address + child * bytes, bytes / 4)}});
      }
    }
    return parents;
  }

  void narrow(const std::vector<Address>& totals) {
    ComputeSet set;
    Exchange exchange;
    for (size_t i = 0; i < teams_.size(); ++i) {
      const std::vector<Counter>& team = teams_[i];
      set.vertices.push_back(
          narrow_vertex(program_, format_, team.front(), totals[i], job_.problem.columns));
      if (team.size() == 1) continue;
      const int64_t words = team.front().patch.rows * kSearchBytes / 4;
      Exchange::Message message{exchange.add_run(team.front().searches, words), {}};
      for (size_t j = 1; j < team.size(); ++j) {
        message.receivers.push_back(exchange.add_run(team[j].searches, words));
      }
      exchange.messages.push_back(std::move(message));
    }
    program_.add("narrow", std::move(set));
    program_.add("announce", std::move(exchange));
  }

  void write_results(const std::vector<Address>& totals) {
    std::vector<LocalCopy> copies;
    for (size_t i = 0; i < teams_.size(); ++i) {
      Patch where = teams_[i].front().patch;
      where.columns = 1;
      const Chosen out = job_.add_result(where);
      const auto copy = [&](int64_t bin, Address to, int size) {
        copies.push_back(
            {totals[i] + 4 * bin, to, {{where.rows, kHistogramBytes / size, 1}}, size});
      };
      copy(kValueBin, out.values.address, format_.element_bytes);
      copy(kIndexBin, out.indices, 4);
    }
    program_.add("results", copy_vertices(program_, copies));
  }

  Job& job_;
  Program& program_;
  KeyFormat format_;
  int64_t fan_in_;
  int32_t label_;
  int numbering_rounds_ = 0;
  std::vector<std::vector<Counter>> teams_;  ///< one for each band
};

}  // namespace

void select_by_counting(Job& job, const std::vector<Band>& bands) {
  CountingSearch(job, bands).run();
}

}  // namespace ipusim::selection
