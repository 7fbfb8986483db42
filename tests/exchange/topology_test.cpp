#include "exchange/topology.h"

#include <algorithm>
#include <map>

#include "tests/catch.h"

using namespace ipusim;

TEST_CASE("latencies between columns are those of a C600") {
  const Topology topology(load_target("c600"));
  const std::map<int, std::vector<int>> published = {
      {0, {24, 25, 26, 27, 28, 29, 30, 31, 49, 46, 43, 40, 37, 34, 31, 28}},
      {3, {55, 44, 33, 24, 25, 26, 27, 28, 40, 37, 34, 31, 28, 27, 36, 45}},
      {7, {99, 88, 77, 66, 55, 44, 33, 24, 28, 27, 36, 45, 54, 63, 72, 81}},
      {8, {121, 110, 99, 88, 77, 66, 55, 44, 24, 33, 42, 51, 60, 69, 78, 87}},
      {12, {77, 66, 55, 44, 35, 36, 37, 38, 34, 31, 28, 25, 24, 33, 42, 51}},
      {15, {44, 35, 36, 37, 38, 39, 40, 41, 43, 40, 37, 34, 31, 28, 25, 24}}};
  for (const auto& [from, expected] : published) {
    std::vector<int> latencies;
    for (int to = 0; to < 16; ++to) latencies.push_back(topology.latency(92 * from, 92 * to));
    CHECK(latencies == expected);
  }
  CHECK(topology.latency(32, 0) == 56);
  CHECK(topology.latency_bound() == 165);
}

TEST_CASE("tiles climb a column in pairs and come back down") {
  const Topology topology(load_target("mk2"));
  CHECK(topology.row(1) == 0);
  CHECK(topology.row(45) == 22);
  CHECK(topology.row(46) == 22);
  CHECK(topology.row(1286) == 0);
  CHECK(topology.column(1286) == 13);
  CHECK(topology.multiplexer_lead(45) == 96);
}

TEST_CASE("latencies on Mk1 are those measured") {
  const Topology topology(load_target("mk1"));
  CHECK(topology.latency(0, 1) == 59);
  CHECK(topology.latency(37, 0) == 95);
  CHECK(topology.latency(8 * 76, 0) == 156);
}

TEST_CASE("every tile count has a layout") {
  const int tiles = GENERATE(1, 2, 5, 7, 64, 369, 3001);
  const Target target = with_tiles(load_target("mk2"), tiles);
  const Topology topology(target);
  CHECK(topology.column(tiles - 1) < target.exchange_columns);
  std::vector<int> latencies;
  for (int from = 0; from < tiles; ++from) latencies.push_back(topology.latency(from, 0));
  CHECK(std::ranges::min(latencies) == 24);
  CHECK(std::ranges::max(latencies) <= topology.latency_bound());
}
