#pragma once
// A float that takes term after term drifts, and in the end stops growing. So a long sum is cut
// into runs, between which the accumulator is carried over into a total.
#include <functional>
#include <optional>

#include "hone/schedule/state.h"

namespace hone {

/// The serial loop at which a sum is cut, and how many of its iterations make one run.
struct Runs {
  LoopId loop;
  int64_t iterations;
};

/// None if the stage is no sum of floats, or if each accumulator takes few terms at every size.
std::optional<Runs> runs_of(const StageSchedule& schedule);

/// What `make_run` gives for each run of `loop`, given the run's first iteration and its own loop.
///   for k < n: s   ->   for run < ceil(n / length): make_run(run * length, for k < length: s)
Stmt in_runs(const For& loop, int64_t length,
             const std::function<Stmt(const Expr& first, const For& run)>& make_run);

/// What rounding lost in `sum = total + part`; 0 once the sum is infinite or NaN. The next run
/// starts from it, so the total does not drift either (Kahan's method).
Expr rounding_error(const Expr& total, const Expr& part, const Expr& sum);

}  // namespace hone
