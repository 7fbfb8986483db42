#include "support/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/catch.h"

using namespace ipusim;

namespace {

/// Returns only if `threads` bodies run at the same time.
void meet(int threads) {
  std::latch all_here(threads);
  parallel_for(threads, [&](size_t) { all_here.arrive_and_wait(); }, threads);
}

}  // namespace

TEST_CASE("parallel_for calls each index once") {
  const int threads = GENERATE(0, 1, 2, 7);
  const size_t count = GENERATE(0, 1, 2, 1000, 12345);
  std::vector<int> calls(count);
  parallel_for(count, [&](size_t index) { ++calls[index]; }, threads);
  CHECK(calls == std::vector<int>(count, 1));
}

TEST_CASE("parallel_for rethrows the exception of the lowest index") {
  const auto body = [](size_t index) {
    if (index >= 300) throw std::runtime_error(std::to_string(index));
  };
  for (int round = 0; round < 50; ++round) CHECK_THROWS_WITH(parallel_for(1000, body, 4), "300");
}

TEST_CASE("parallel_for nests, and serves several callers at once") {
  std::atomic<int> calls = 0;
  const auto nest = [&] {
    parallel_for(20, [&](size_t) { parallel_for(30, [&](size_t) { ++calls; }, 3); }, 3);
  };
  {
    const std::jthread first(nest), second(nest);
  }
  CHECK(calls == 1200);
}

TEST_CASE("parallel_for has threads of its own after a fork") {
  meet(3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet(3);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
