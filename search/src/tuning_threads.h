#pragma once
#include <functional>
#include <mutex>

#include "budget.h"

namespace hone {

/// The threads of a run, and all of its locking. With several runners, each thread runs rounds of
/// its own, so that some build while others wait for a measurement.
///
/// The threads take turns under one lock, so the rest of the search is written as if there were
/// only one. Others get their turn only inside `meanwhile` and `planning`, which wrap the slow
/// steps. After either, the best schedule of a task may have changed.
class TuningThreads {
 public:
  TuningThreads(int count, Budget& budget) : count_(count), budget_(budget) {}

  /// Calls `step` on every thread until it returns false there, or the run is interrupted. An
  /// exception ends them all, and is rethrown.
  void repeat(const std::function<bool()>& step);

  // These two are called from within a `step`.
  /// Lets the other threads run during `work`, which must touch nothing that they may change.
  void meanwhile(const std::function<void()>& work);
  /// The same for `work` on the explorers, the strategies or the cost model, which only one thread
  /// may use at a time.
  void planning(const std::function<void()>& work);

 private:
  int count_;
  Budget& budget_;
  std::mutex turn_;
  /// Never held together with `turn_`.
  std::mutex planning_;
};

}  // namespace hone
