#include "support/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace ipusim {
namespace {

constexpr size_t kMostThreads = 256;
constexpr size_t kChunksPerThread = 64;

/// One call of parallel_for. Its caller works too, and waits only for indices that others have
/// claimed, so a busy pool slows a loop down but never blocks it.
class Loop {
 public:
  Loop(size_t count, const std::function<void(size_t)>& body, size_t threads)
      : count_(count), chunk_(count / (threads * kChunksPerThread) + 1), body_(body) {}

  void work() {
    size_t claimed = 0;
    for (size_t first = 0; (first = next_.fetch_add(chunk_)) < count_;) {
      const size_t end = std::min(first + chunk_, count_);
      for (size_t index = first; index < end && index < failed_index_; ++index) call(index);
      claimed += end - first;
    }
    const std::lock_guard lock(mutex_);
    done_ += claimed;
    if (done_ == count_) finished_.notify_one();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return done_ == count_; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  void call(size_t index) {
    try {
      body_(index);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (index > failed_index_) return;
      failed_index_ = index;
      error_ = std::current_exception();
    }
  }

  const size_t count_;
  const size_t chunk_;
  const std::function<void(size_t)>& body_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> failed_index_ = SIZE_MAX;
  std::mutex mutex_;
  std::condition_variable finished_;
  size_t done_ = 0;
  std::exception_ptr error_;
};

/// Threads that start on demand and last as long as the process.
class Pool {
 public:
  /// A child of `fork` has none of its parent's threads, so it abandons their pool for a new one.
  static Pool& of_this_process() {
    static std::atomic<Pool*> current = nullptr;
    Pool* pool = current;
    if (pool && pool->process_ == getpid()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  void help(const std::shared_ptr<Loop>& loop, size_t helpers) {
    for (size_t left = grow_to(helpers); left > 0; --left) {
      boost::asio::post(context_, [loop] { loop->work(); });
    }
  }

 private:
  /// Returns how many of the threads wanted there are: the system may refuse some.
  size_t grow_to(size_t wanted) {
    const std::lock_guard lock(mutex_);
    try {
      for (; threads_ < wanted; ++threads_) std::thread([this] { context_.run(); }).detach();
    } catch (const std::system_error&) {
      return threads_;
    }
    return wanted;
  }

  const pid_t process_ = getpid();
  boost::asio::io_context context_;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keep_running_{
      context_.get_executor()};
  std::mutex mutex_;
  size_t threads_ = 0;
};

}  // namespace

int default_thread_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1u, std::thread::hardware_concurrency()));
}

void parallel_for(size_t count, const std::function<void(size_t)>& body, int threads) {
  if (count > 1 && threads <= 0) threads = default_thread_count();
  const size_t used = std::min({count, static_cast<size_t>(threads), kMostThreads});
  if (used <= 1) {
    for (size_t index = 0; index < count; ++index) body(index);
    return;
  }
  const auto loop = std::make_shared<Loop>(count, body, used);
  Pool::of_this_process().help(loop, used - 1);
  loop->work();
  loop->wait();
}

}  // namespace ipusim
