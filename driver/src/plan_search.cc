// Each round flips as many alternatives as concern different calls, and times that plan against the
// best so far, call by call. Those that win are tried once more, without the losers.
#include "hone/driver/plan_search.h"

#include <algorithm>
#include <numeric>

#include "hone/core/clock.h"
#include "hone/core/host.h"
#include "hone/database/writer.h"
#include "hone/space/defaults.h"
#include "plan_adoption.h"
#include "plan_duel.h"
#include "tuning_tasks.h"

namespace hone {
namespace {

/// Roughly, on two cores.
double seconds_to_compile(const Job& job) {
  constexpr double seconds_per_task = 0.05;
  constexpr double weight_bytes_per_second = 1e8;
  return 0.2 + seconds_per_task * static_cast<double>(job.plan().tasks.size()) +
         static_cast<double>(weight_bytes(job.plan())) / weight_bytes_per_second;
}

/// A plan, compiled with the best schedules on record.
struct Entrant {
  explicit Entrant(const Job& job)
      : selections(select_without(job, load_records(job), {})), model(job, selections) {}

  std::vector<Selection> selections;
  Contender model;
};

bool has_aspect(const Alternative& alternative, PlanAspect aspect) {
  return alternative.is_about_threads() == (aspect == PlanAspect::Threads);
}

using Flips = std::vector<Alternative>;

class PlanSearch {
 public:
  PlanSearch(const Job& job, PlanAspect aspect)
      : aspect_(aspect),
        best_(std::make_unique<Entrant>(job)),
        runs_(best_->model.usable_inputs()),
        tried_before_(job.next_plan_record().tried) {}

  [[nodiscard]] const Job& best() const { return best_->model.job(); }
  [[nodiscard]] const std::set<std::string>& tried() const { return tried_; }

  [[nodiscard]] double seconds_for_a_duel() {
    return PlanDuel::expected_seconds(best_->model, runs_);
  }

  /// Returns false if nothing is left to try.
  bool run_round() {
    Flips flips = next_flips();
    if (flips.empty()) return false;
    std::unique_ptr<Entrant> challenger = enter(flips);
    // Halving finds the one that is at fault.
    while (!challenger && flips.size() > 1) {
      flips.resize(flips.size() / 2);
      challenger = enter(flips);
    }
    for (const Alternative& flip : flips) tried_.insert(flip.name);
    if (!challenger) return true;
    const PlanDuel heat(best_->model, challenger->model, runs_);
    const size_t losers =
        std::erase_if(flips, [&](const Alternative& flip) { return !heat.is_won_at(flip.nodes); });
    if (flips.empty()) return true;
    if (losers > 0) challenger = enter(flips);
    if (challenger && is_confirmed(*challenger, flips)) best_ = std::move(challenger);
    return true;
  }

 private:
  /// Whether flipping it would change the code, and might gain. `share` is of the model's time.
  [[nodiscard]] bool is_promising(const Alternative& alternative, double share) const {
    constexpr double trifling_share = 0.003;
    constexpr double most_serial_flops = 2e6;
    if (share < trifling_share || tried_.contains(alternative.name) ||
        !has_aspect(alternative, aspect_))
      return false;
    if (aspect_ == PlanAspect::Kernels || best().plan().decisions.contains(alternative.name))
      return true;
    const std::vector<Task>& tasks = best().plan().tasks;
    const auto task = std::ranges::find_if(tasks, [&](const Task& one) {
      return alternative.name.ends_with(short_key(one.workload.key()));
    });
    if (task->sharing == Task::Sharing::None) return false;
    if (alternative.kind == Alternative::Kind::Serial)
      return task->workload.flops({}) <= most_serial_flops;
    const Selection& selection = best_->selections[task - tasks.begin()];
    const SpaceContext context{best().target(), selection.bands.front().centre};
    return shared_by_rows(task->workload, selection.main().trace, context).hash() !=
           selection.main().hash;
  }

  /// The most promising alternatives of which no two concern the same call.
  Flips next_flips() {
    struct Prospect {
      const Alternative* alternative;
      std::vector<bool> calls;
      double share;
    };
    const Plan& plan = best().plan();
    const std::vector<double> shares = shares_by_call(best_->model, runs_);
    std::vector<Prospect> prospects;
    for (const Alternative& alternative : plan.alternatives) {
      std::vector<bool> calls = calls_with(plan, alternative.nodes);
      const double share = marked_sum(shares, calls);
      if (is_promising(alternative, share))
        prospects.push_back({&alternative, std::move(calls), share});
    }
    std::ranges::sort(prospects, {}, [&](const Prospect& one) {
      return std::tuple(tried_before_.contains(one.alternative->name), one.alternative->kind,
                        -one.share);
    });
    Flips flips;
    std::vector<bool> taken(plan.calls.size());
    for (const auto& [alternative, calls, share] : prospects) {
      if (std::inner_product(calls.begin(), calls.end(), taken.begin(), false, std::logical_or{},
                             std::logical_and{}))
        continue;
      std::transform(calls.begin(), calls.end(), taken.begin(), taken.begin(), std::logical_or{});
      flips.push_back(*alternative);
    }
    return flips;
  }

  /// Null if that plan does not work.
  std::unique_ptr<Entrant> enter(const Flips& flips) try {
    PlanDecisions decisions = best().plan().decisions;
    for (const Alternative& flip : flips) {
      if (decisions.erase(flip.name) == 0) decisions.insert(flip.name);
    }
    auto entrant = std::make_unique<Entrant>(best().with_decisions(decisions));
    for (const Inputs& inputs : runs_) {
      if (!give_same_outputs(best_->model, entrant->model, inputs))
        fail("it gives other results than the plan so far");
    }
    return entrant;
  } catch (const Halt&) {
    throw;
  } catch (const std::exception& error) {
    if (flips.size() == 1) {
      best().options().on_notice(
          fmt::format("passed over the plan with '{}': {}", flips.front().name, message_of(error)));
    }
    return nullptr;
  }

  /// Among many alternatives, some win by luck. And one may slow calls that are not its own.
  bool is_confirmed(Entrant& challenger, const Flips& flips) {
    constexpr double level = 0.995;
    std::set<std::string> nodes;
    for (const Alternative& flip : flips) nodes.insert(flip.nodes.begin(), flip.nodes.end());
    const PlanDuel duel(best_->model, challenger.model, runs_);
    return duel.is_won_at(nodes) && duel.speedup() >= level;
  }

  PlanAspect aspect_;
  std::unique_ptr<Entrant> best_;
  std::vector<Inputs> runs_;
  /// By earlier searches, and by this one.
  std::set<std::string> tried_before_, tried_;
};

/// Returns the best plan, and the names of the alternatives that were raced.
std::pair<Job, std::set<std::string>> race_plans(const Job& job, PlanAspect aspect,
                                                 double seconds) {
  const Clock::time_point start = Clock::now();
  PlanSearch search(job, aspect);
  const double compiling = seconds_since(start);
  // A round with a winner takes twice this, but most have none.
  const double round_seconds = compiling + search.seconds_for_a_duel();
  while (seconds_since(start) + round_seconds < seconds && search.run_round()) {
  }
  return {search.best(), search.tried()};
}

}  // namespace

bool can_search_plan(const Job& job, PlanAspect aspect, std::chrono::duration<double> time,
                     const RunnerAccess& runners) {
  constexpr double least_compilations = 3;
  const auto is_open = [&](const Alternative& one) { return has_aspect(one, aspect); };
  return std::ranges::any_of(job.plan().alternatives, is_open) && runners.endpoints.empty() &&
         (aspect == PlanAspect::Kernels ||
          (job.target().threads > 1 && job.plan().calls.size() > 1)) &&
         job.target().threads <= available_cores() &&
         time.count() >= least_compilations * seconds_to_compile(job);
}

Job search_plan(const Job& job, PlanAspect aspect, std::chrono::duration<double> time,
                const RunnerAccess& runners) {
  if (!can_search_plan(job, aspect, time, runners)) return job;
  make_writable_folder(job.options().database.value());
  job.options().on_notice(
      fmt::format("racing other {} for up to {:.0f} s",
                  aspect == PlanAspect::Kernels ? "plans" : "ways to share kernels among threads",
                  time.count()));
  std::set<std::string> tried;
  try {
    const auto [best, raced] = race_plans(job, aspect, time.count());
    tried = raced;
    return tried.empty() ? job : adopt_plan(best, job, tried);
  } catch (const Halt&) {
    throw;
  } catch (const std::runtime_error& error) {
    job.options().on_notice(fmt::format("the plan stays as it is: {}", error.what()));
  } catch (const std::bad_alloc&) {
    job.options().on_notice("the plan stays as it is: there is too little memory for two models");
  }
  return tried.empty() ? job : adopt_plan(job, job, tried);
}

}  // namespace hone
