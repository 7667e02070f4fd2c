#include "tuning_threads.h"

#include <exception>
#include <thread>
#include <vector>

#include "hone/core/fail.h"

namespace hone {
namespace {

/// Releases a mutex that this thread holds, for as long as it lasts.
class Unlocked {
 public:
  explicit Unlocked(std::mutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { mutex_.lock(); }

 private:
  std::mutex& mutex_;
};

}  // namespace

void TuningThreads::repeat(const std::function<bool()>& step) {
  std::exception_ptr failure;
  const auto run = [&] {
    const std::scoped_lock lock(turn_);
    try {
      while (!budget_.interrupted() && step()) {
      }
    } catch (const Interrupted&) {
      budget_.abandon();
    } catch (...) {
      if (!failure) failure = std::current_exception();
      budget_.abandon();
    }
  };
  {
    std::vector<std::jthread> others;
    for (int i = 1; i < count_; ++i) others.emplace_back(run);
    run();
  }
  if (failure) std::rethrow_exception(failure);
}

void TuningThreads::meanwhile(const std::function<void()>& work) {
  const Unlocked unlocked(turn_);
  work();
}

void TuningThreads::planning(const std::function<void()>& work) {
  const Unlocked unlocked(turn_);
  const std::scoped_lock lock(planning_);
  work();
}

}  // namespace hone
