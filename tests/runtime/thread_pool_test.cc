#include "hone/runtime/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "hone/runtime/pooled_host.h"

namespace hone {
namespace {

template <class Body>
KernelStatus launch(ThreadPool& pool, int64_t count, Body body) {
  const auto task = [](void* closure, int64_t begin, int64_t end, int32_t thread) {
    return (*static_cast<Body*>(closure))(begin, end, thread);
  };
  return pool.parallel_for(count, task, &body);
}

TEST(ThreadPool, RunsEachIterationOnceAndNeverSharesAThreadNumber) {
  for (const int threads : {1, 2, 3, 16}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<bool>> busy(threads);
    for (int64_t count = 0; count < 700; ++count) {
      std::vector<int> visits(count);
      launch(pool, count, [&](int64_t begin, int64_t end, int32_t thread) {
        EXPECT_LT(begin, end);
        EXPECT_FALSE(busy.at(thread).exchange(true));
        for (int64_t i = begin; i < end; ++i) ++visits.at(i);
        busy[thread] = false;
        return KernelStatus::Done;
      });
      ASSERT_EQ(std::ranges::count(visits, 1), count) << threads << " threads";
    }
  }
}

TEST(ThreadPool, CoversTheLargestCount) {
  ThreadPool pool(3);
  std::atomic<int64_t> covered = 0;
  launch(pool, INT64_MAX, [&](int64_t begin, int64_t end, int32_t /*thread*/) {
    covered += end - begin;
    return KernelStatus::Done;
  });
  EXPECT_EQ(covered, INT64_MAX);
}

TEST(ThreadPool, WakesSleepersAndStartsEachOnItsOwnShare) {
  ThreadPool pool(4);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::atomic<int> arrived = 0;
    std::vector<int64_t> first(4, -1);
    launch(pool, 400, [&](int64_t begin, int64_t /*end*/, int32_t thread) {
      if (first[thread] < 0) {
        first[thread] = begin;
        ++arrived;
      }
      while (arrived < 4) std::this_thread::yield();
      return KernelStatus::Done;
    });
    EXPECT_EQ(first, (std::vector<int64_t>{0, 100, 200, 300}));
  }
}

TEST(ThreadPool, TakesWorkFromAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::atomic<int64_t> left = 64;
  launch(pool, 64, [&](int64_t begin, int64_t end, int32_t /*thread*/) {
    left -= end - begin;
    while (begin == 0 && left > 0) std::this_thread::yield();
    return KernelStatus::Done;
  });
  EXPECT_EQ(left, 0);
}

TEST(ThreadPool, ReturnsAFailureAndThenForgetsIt) {
  ThreadPool pool(2);
  for (const KernelStatus status : {KernelStatus::IndexOutOfRange, KernelStatus::Done}) {
    const auto body = [&](int64_t begin, int64_t end, int32_t /*thread*/) {
      return begin <= 70 && 70 < end ? status : KernelStatus::Done;
    };
    EXPECT_EQ(launch(pool, 100, body), status);
  }
}

TEST(PooledHost, KeepsScratchApartAndGrowsItOnDemand) {
  PooledHost host(2);
  void* shared = host.scratch(&host, shared_scratch_slot, 100);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(shared) % 64, 0);
  EXPECT_NE(host.scratch(&host, 0, 100), shared);
  EXPECT_NE(host.scratch(&host, 1, 0), nullptr);
  void* large = std::memset(host.scratch(&host, 1, 3 << 20), 1, 3 << 20);
  EXPECT_EQ(host.scratch(&host, 1, 100), large);
  EXPECT_EQ(host.scratch(&host, 1, INT64_MAX), nullptr);
}

}  // namespace
}  // namespace hone
