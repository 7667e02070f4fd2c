// A loop is cut into grains, and each thread has the same contiguous share of them in every launch,
// so that it finds its data in its own cache. It takes half of what is left of its share at a time,
// from the front, and then does the same to the others' shares from the back.
//
// Threads read a launch's description only after claiming a grain of it, and the launch ends when
// its grains are done. So it never waits for a thread that is asleep or late.
#include "hone/runtime/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <thread>
#include <vector>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

constexpr int64_t grains_per_share = 32;
/// Processors fetch cache lines in pairs.
constexpr size_t false_sharing_bytes = 128;
constexpr microseconds spin_before_yielding{20};
constexpr microseconds spin_before_sleeping{500};
constexpr microseconds wait_for_sleepers{2000};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// False if `patience` runs out first. Yielding lets the awaited thread run when cores are scarce.
template <class Condition>
bool spin_until(Condition holds, Clock::duration patience) {
  if (holds()) return true;
  const Clock::time_point start = Clock::now();
  while (true) {
    for (int spin = 0; spin < 64; ++spin) {
      if (holds()) return true;
      relax();
    }
    const Clock::duration waited = Clock::now() - start;
    if (waited > patience) return false;
    if (waited > spin_before_yielding) std::this_thread::yield();
  }
}

void futex(std::atomic<int32_t>& word, int operation, int32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

/// The kernel may start or wake a thread on its caller's core, and leave it there for milliseconds
/// while another core idles. This moves the thread without pinning it.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core) return;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) != 0) return;
  sched_setaffinity(0, sizeof allowed, &allowed);
}

struct alignas(8) Grains {
  int32_t begin = 0;
  int32_t end = 0;
  [[nodiscard]] int32_t count() const { return end - begin; }
};

/// The grains of one thread's share that nobody has claimed.
class alignas(false_sharing_bytes) Share {
 public:
  void refill(Grains grains) { unclaimed_.store(grains, std::memory_order_release); }

  Grains claim_half(bool from_front) {
    Grains all = unclaimed_.load(std::memory_order_relaxed);
    while (all.count() > 0) {
      const int32_t half = (all.count() + 1) / 2;
      const int32_t cut = from_front ? all.begin + half : all.end - half;
      const Grains front{all.begin, cut};
      const Grains back{cut, all.end};
      if (unclaimed_.compare_exchange_weak(all, from_front ? back : front,
                                           std::memory_order_acquire, std::memory_order_relaxed)) {
        return from_front ? front : back;
      }
    }
    return {};
  }

 private:
  std::atomic<Grains> unclaimed_;
};

struct Loop {
  int64_t count = 0;
  int64_t grains = 0;
  KernelTask task = nullptr;
  void* closure = nullptr;

  /// count * grain / grains, without overflow.
  [[nodiscard]] int64_t start_of(int64_t grain) const {
    return count / grains * grain + count % grains * grain / grains;
  }
};

}  // namespace

class ThreadPool::State {
 public:
  explicit State(int threads) : shares_(threads), sleepers_(threads - 1) {
    try {
      for (int thread = 1; thread < threads; ++thread) {
        workers_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start {} threads: {}", threads, error.what());
    }
    wake();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { stop(); }

  [[nodiscard]] int threads() const { return static_cast<int>(shares_.size()); }

  KernelStatus launch(int64_t count, KernelTask task, void* closure) {
    const int64_t grains = std::min(count, grains_per_share * threads());
    loop_ = {count, grains, task, closure};
    status_.store(KernelStatus::Done, std::memory_order_relaxed);
    unfinished_.store(grains, std::memory_order_relaxed);
    const auto boundary = [&](int thread) {
      return static_cast<int32_t>(ceil_div(grains * thread, threads()));
    };
    // The caller's share comes last, so that no thread still at work mistakes it for abandoned.
    for (int thread = threads() - 1; thread >= 0; --thread) {
      shares_[thread].refill({boundary(thread), boundary(thread + 1)});
    }
    announce();
    work(0);
    spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; },
               Clock::duration::max());
    return status_.load(std::memory_order_relaxed);
  }

  void wake() {
    announce();
    spin_until([&] { return sleepers_.load() == 0; }, wait_for_sleepers);
  }

 private:
  // Either a worker sees the new epoch before it sleeps, or this sees that it wants waking.
  void announce() {
    epoch_.fetch_add(1);
    if (wants_waking_.load() == 0) return;
    callers_core_.store(sched_getcpu());
    wants_waking_.store(0);
    futex(wants_waking_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  void sleep_unless_announced(uint64_t seen) {
    sleepers_.fetch_add(1);
    wants_waking_.store(1);
    if (epoch_.load() == seen) futex(wants_waking_, FUTEX_WAIT_PRIVATE, 1);
    leave_core(callers_core_.load());
    sleepers_.fetch_sub(1);
  }

  void serve(int thread) {
    leave_core(callers_core_.load());
    sleepers_.fetch_sub(1);
    uint64_t seen = 0;
    const auto announced = [&] { return epoch_.load(std::memory_order_relaxed) != seen; };
    while (true) {
      while (!spin_until(announced, spin_before_sleeping)) sleep_unless_announced(seen);
      seen = epoch_.load();
      if (stopping_.load()) return;
      work(thread);
    }
  }

  void work(int thread) {
    for (int step = 0; step < threads(); ++step) {
      Share& share = shares_[(thread + step) % threads()];
      int64_t finished = 0;
      for (Grains grains; (grains = share.claim_half(step == 0)).count() > 0;) {
        const KernelStatus status = loop_.task(loop_.closure, loop_.start_of(grains.begin),
                                               loop_.start_of(grains.end), thread);
        if (status != KernelStatus::Done) status_.store(status, std::memory_order_relaxed);
        finished += grains.count();
      }
      if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
    }
  }

  void stop() {
    stopping_.store(true);
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int32_t> wants_waking_ = 0;
  /// Workers that are asleep, or have yet to start.
  std::atomic<int32_t> sleepers_;
  std::atomic<int> callers_core_ = sched_getcpu();

  alignas(false_sharing_bytes) std::atomic<uint64_t> epoch_ = 0;
  Loop loop_;

  alignas(false_sharing_bytes) std::atomic<int64_t> unfinished_ = 0;
  std::atomic<KernelStatus> status_ = KernelStatus::Done;
};

ThreadPool::ThreadPool(int threads) {
  if (threads < 1 || threads > max_threads) {
    fail("the number of threads must be from 1 to {}, not {}", max_threads, threads);
  }
  state_ = std::make_unique<State>(threads);
}

ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return state_->threads(); }

KernelStatus ThreadPool::parallel_for(int64_t count, KernelTask task, void* closure) {
  if (count <= 0) return KernelStatus::Done;
  if (count == 1 || threads() == 1) return task(closure, 0, count, 0);
  return state_->launch(count, task, closure);
}

void ThreadPool::wake() { state_->wake(); }

}  // namespace hone
