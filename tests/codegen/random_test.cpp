#include <numeric>
#include <set>

#include "graph/random_seed.h"
#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

std::shared_ptr<const Executable> compiled(const GraphBuilder& builder, int tiles,
                                           const CompileOptions& options = {}) {
  return std::make_shared<const Executable>(
      compile(simplify(builder.graph()), with_tiles(load_target("mk2"), tiles), {}, options));
}

Numbers draw(Device& device) { return numbers_in(device.run({}).outputs.at("y")); }

void reseed(Device& device, uint64_t seed) {
  device.write_variable(std::string(kRandomSeedState), random_seed_tensor(seed));
}

double mean_of(const Numbers& x) {
  return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
}

/// Of each number with the one `lag` further on.
double covariance(const Numbers& x, size_t lag) {
  const double mean = mean_of(x);
  Numbers products;
  for (size_t i = lag; i < x.size(); ++i) products.push_back((x[i] - mean) * (x[i - lag] - mean));
  return mean_of(products);
}

TEST_CASE("Random values have their distribution, with no likeness between workers or tiles") {
  using Distribution = prim::Random::Distribution;
  constexpr int64_t kPerTile = 128;
  constexpr int64_t kCount = 1472 * kPerTile;
  const bool is_uniform = GENERATE(true, false);
  GraphBuilder b;
  b.output("y", b.random({kCount}, {is_uniform ? Distribution::Uniform : Distribution::Normal}));
  Device device(compiled(b, 1472));
  const Numbers y = draw(device);

  const double variance = is_uniform ? 1.0 / 12 : 1;
  const double error = 5 / std::sqrt(kCount);
  CHECK(std::abs(mean_of(y) - (is_uniform ? 0.5 : 0)) < error * std::sqrt(variance));
  CHECK(std::abs(covariance(y, 0) / variance - 1) < 2 * error);
  for (const size_t lag : {int64_t{1}, int64_t{2}, int64_t{12}, kPerTile}) {
    CHECK(std::abs(covariance(y, lag) / variance) < error);
  }
  if (is_uniform) CHECK((std::ranges::min(y) >= 0 && std::ranges::max(y) < 1));
}

TEST_CASE("Each use, trip and run draws afresh, and a seed repeats them all") {
  GraphBuilder b;
  b.repeat(3, {}, [&](const GraphBuilder::Values& none) {
    b.output("y", b.concat({b.random({7}), b.random({7}, {.salt = 5})}, 0));
    return none;
  });
  Device device(compiled(b, GENERATE(1, 7)));
  const Numbers first = draw(device);
  const Numbers second = draw(device);
  std::set<double> distinct(first.begin(), first.end());
  distinct.insert(second.begin(), second.end());
  for (const uint64_t seed : {uint64_t{1}, uint64_t{1} << 32U}) {
    reseed(device, seed);
    for (const double value : draw(device)) distinct.insert(value);
  }
  CHECK(distinct.size() == 4 * 3 * 14);

  reseed(device, 0);
  CHECK(draw(device) == first);
  CHECK(draw(device) == second);
}

TEST_CASE("Stochastic rounding is unbiased, and follows the seed") {
  constexpr double kStep = 1.0 / 1024;
  const TensorType type{DType::F32, {4000}};
  GraphBuilder b;
  const auto x = std::make_shared<const HostTensor>(tensor_of(type, Numbers(4000, 1 + kStep / 4)));
  b.output("y", b.cast(b.state("x", type, x), DType::F16));
  Device nearest(compiled(b, 7));
  CHECK(mean_of(draw(nearest)) == 1);

  Device device(compiled(b, 7, {.stochastic_rounding = true}));
  const Numbers first = draw(device);
  CHECK(std::set(first.begin(), first.end()) == std::set{1.0, 1 + kStep});
  CHECK(std::abs((mean_of(first) - 1) / kStep - 0.25) < 0.03);
  CHECK(draw(device) != first);
  reseed(device, 0);
  CHECK(draw(device) == first);
}

}  // namespace
}  // namespace ipusim::test
