#include "exchange/link_timing.h"

#include "tests/catch.h"

namespace ipusim {
namespace {

constexpr uint32_t kTiles = 4;

/// Eight chips. A link carries 8 bytes a cycle, and a tile 4.
Target round_numbers() {
  Target target = with_ipus(with_tiles(load_target("mk2"), kTiles), 8);
  target.clock_hz = 1e9;
  target.link_bytes_per_second = 8e9;
  target.link_latency_cycles = 10'000;
  target.link_hop_cycles = 1000;
  return target;
}

/// 100 words from each tile of one chip to its twin on another.
LinkTransfer between(const std::vector<std::pair<uint32_t, uint32_t>>& chips) {
  LinkTransfer transfer;
  for (const auto& [from, to] : chips) {
    for (uint32_t tile = 0; tile < kTiles; ++tile) {
      transfer.copies.push_back({from * kTiles + tile, 0, to * kTiles + tile, 0, 100});
    }
  }
  return transfer;
}

int64_t cycles(const LinkTransfer& transfer) {
  return time_link_transfer(round_numbers(), transfer).cycles;
}

TEST_CASE("words go the shorter way round the ring") {
  CHECK(cycles({}) == 0);
  CHECK(cycles(between({{0, 1}})) == 10'200);
  CHECK(cycles(between({{0, 7}})) == 10'200);
  CHECK(cycles(between({{1, 6}})) == 12'200);
  CHECK(cycles(between({{2, 6}})) == 13'200);
}

TEST_CASE("copies share a link only in the same direction") {
  CHECK(cycles(between({{0, 1}, {1, 0}, {1, 2}, {7, 0}})) == 10'200);
  CHECK(cycles(between({{0, 2}, {1, 3}})) == 11'400);
  CHECK(cycles(between({{1, 7}, {0, 6}})) == 11'400);
  CHECK(cycles(between({{0, 2}, {3, 1}})) == 11'200);
}

TEST_CASE("a tile is no faster over the links than in an exchange") {
  CHECK(cycles({{{0, 0, 4, 0, 100}, {0, 0, 28, 0, 50}}}) == 10'150);
  CHECK(cycles({{{4, 0, 0, 0, 100}, {28, 0, 0, 400, 50}}}) == 10'150);
}

TEST_CASE("short copies are limited by the rate of packets") {
  Target target = round_numbers();
  target.link_packets_per_second = 1e7;
  CHECK(time_link_transfer(target, between({{0, 1}})).cycles == 10'300);
  CHECK(time_link_transfer(target, between({{0, 2}, {1, 3}})).cycles == 11'700);
}

TEST_CASE("one word between neighbours takes Mk1's measured time") {
  const Target mk1 = with_ipus(load_target("mk1"), 4);
  const auto nanoseconds = [&](uint32_t chip) {
    const LinkTransfer word{{{0, 0, chip * mk1.tiles, 0, 1}}};
    return static_cast<double>(mk1.global_sync_cycles + time_link_transfer(mk1, word).cycles) / 1.6;
  };
  CHECK(nanoseconds(1) == Approx(524).margin(0.5));
  CHECK(nanoseconds(2) == Approx(524 + 160).margin(0.5));
}

}  // namespace
}  // namespace ipusim
