#include "hone/driver/nightly.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "hone/driver/model_race.h"
#include "hone/driver/plan_search.h"
#include "tuning_session.h"
#include "tuning_tasks.h"

namespace hone {
namespace {

/// The tasks of all the jobs that have one target, one device and the same backends.
struct Campaign {
  JobOptions setting;
  std::vector<TuningTask> tasks;
  /// One for each task: the latest figures, with the counts of all runs.
  std::vector<TaskFigures> figures;
  std::optional<TuningSession> session;
  std::string error;

  [[nodiscard]] bool suits(const JobOptions& other) const {
    return setting.target == other.target && setting.device == other.device &&
           std::ranges::equal(setting.backends, other.backends, {}, &Backend::name, &Backend::name);
  }

  /// Returns the task's position.
  size_t add(const TuningTask& task) {
    const auto same = std::ranges::find_if(tasks, [&](const TuningTask& other) {
      return other.workload.key() == task.workload.key() && other.sizes == task.sizes;
    });
    if (same != tasks.end()) {
      same->uses += task.uses;
      return same - tasks.begin();
    }
    tasks.push_back(task);
    figures.push_back({task.workload.key(), task.name});
    return tasks.size() - 1;
  }

  void take(const TuningSummary& summary) {
    for (size_t i = 0; i < summary.tasks.size(); ++i) {
      TaskFigures latest = summary.tasks[i];
      // A run that is stopped early has yet to look at some tasks.
      if (latest.schedule.empty() && latest.error.empty()) continue;
      latest.trials += figures[i].trials;
      latest.failed += figures[i].failed;
      latest.wrong += figures[i].wrong;
      figures[i] = std::move(latest);
    }
  }

  [[nodiscard]] double prospect() const {
    double sum = 0;
    for (const TaskFigures& task : figures) sum += task.prospect;
    return error.empty() ? sum : 0;
  }
};

/// Where a job's tasks went.
struct Placement {
  struct Use {
    size_t task;
    int64_t times;
  };
  Campaign* campaign = nullptr;
  std::vector<Use> uses;
  std::string error;
  /// The part of the model's arithmetic that is in this shard.
  double share = 1;
  std::function<Job()> open;
  std::optional<Speedup> speedup;
};

class NightlyRun {
 public:
  explicit NightlyRun(const NightlyOptions& options) : options_(options) {}

  void add(const std::function<Job()>& open) {
    Placement& placement = placements_.emplace_back();
    placement.open = open;
    unless_stopped(placement.error, [&] {
      const Job job = open();
      const auto found = std::ranges::find_if(
          campaigns_, [&](const Campaign& campaign) { return campaign.suits(job.options()); });
      placement.campaign = found != campaigns_.end() ? &*found : &campaigns_.emplace_back();
      placement.campaign->setting = job.options();
      double all_work = 0;
      double own_work = 0;
      for (const TuningTask& task : bands_to_tune(job)) {
        const double work =
            static_cast<double>(task.uses) * task.frequency * (1 + task.workload.flops(task.sizes));
        all_work += work;
        if (!options_.shard.has(task.workload.key())) continue;
        own_work += work;
        placement.uses.push_back({placement.campaign->add(task), task.uses});
      }
      if (all_work > 0) placement.share = own_work / all_work;
    });
  }

  Night run() && {
    // Every model can be compiled before any is searched.
    for (Campaign& campaign : campaigns_) tune(campaign, 0);
    if (search_plans()) start_again();
    weigh_tasks();
    // With several targets, what each still gains is looked at again a few times.
    constexpr int passes = 3;
    for (int left = campaigns_.size() > 1 ? passes : 1; left > 0; --left) {
      share_out((seconds_left() - seconds_for_races()) / left);
    }
    for (Campaign& campaign : campaigns_) campaign.session.reset();
    for (Placement& placement : placements_) race_model(placement);
    return summarise();
  }

 private:
  [[nodiscard]] bool stopped() const { return options_.stop != nullptr && *options_.stop; }
  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  [[nodiscard]] double seconds_left() const { return options_.time.count() - elapsed(); }

  /// A shard has only a part of each model.
  [[nodiscard]] double seconds_for_races() const {
    constexpr double for_each_model = 60;
    if (options_.shard.count > 1) return 0;
    return std::min(options_.time.count() / 10,
                    for_each_model * static_cast<double>(placements_.size()));
  }

  void race_model(Placement& placement) {
    if (options_.shard.count > 1 || seconds_left() <= 0 || !outcome_of(placement).error.empty())
      return;
    unless_stopped(placement.error, [&] {
      const std::chrono::duration<double> time(
          std::min(seconds_left(), seconds_for_races() / static_cast<double>(placements_.size())) /
          2);
      Job job = search_plan(placement.open(), PlanAspect::Threads, time, options_.runners);
      placement.speedup = race_whole_model(job, /*trusts_last_race=*/true).speedup;
    });
  }

  /// Returns whether any job's plan has changed.
  bool search_plans() {
    constexpr double for_each_model = 300;
    if (options_.shard.count > 1 || !options_.runners.endpoints.empty() || seconds_left() <= 0)
      return false;
    const std::chrono::duration<double> time(
        std::min(for_each_model, seconds_left() / 4 / static_cast<double>(placements_.size())));
    bool has_changed = false;
    for (Placement& placement : placements_) {
      if (!outcome_of(placement).error.empty()) continue;
      unless_stopped(placement.error, [&] {
        const Job job = placement.open();
        has_changed |=
            search_plan(job, PlanAspect::Kernels, time).plan().decisions != job.plan().decisions;
      });
    }
    return has_changed && !stopped();
  }

  /// Takes up the tasks of the jobs' present plans.
  void start_again() {
    earlier_ = summarise();
    campaigns_.clear();
    for (const Placement& placement : std::exchange(placements_, {})) add(placement.open);
    for (Campaign& campaign : campaigns_) tune(campaign, 0);
  }

  /// Puts the reason for a failure in `error`.
  void unless_stopped(std::string& error, const std::function<void()>& work) const {
    try {
      if (!stopped()) work();
    } catch (const std::exception& failure) {
      if (!stopped()) error = message_of(failure);
    }
  }

  void tune(Campaign& campaign, double seconds) {
    if (campaign.tasks.empty()) return;
    TuningSetup options{
        {.time = std::chrono::duration<double>(seconds), .seed = options_.seed + runs_++}};
    options.keep_going = true;
    options.retime_best = !campaign.session && !earlier_;
    TuningSummary latest;
    unless_stopped(campaign.error, [&] {
      options_.on_run(campaign.setting.target, options);
      options.on_progress = [&latest, show = options.on_progress](const TuningSummary& summary) {
        latest = summary;
        if (show) show(summary);
      };
      if (!campaign.session) {
        campaign.session.emplace(campaign.setting, campaign.tasks, options_.runners,
                                 /*all_must_fit=*/false);
      }
      campaign.session->run(options);
    });
    campaign.take(latest);
  }

  /// Makes a hundredth of a small model's time count as much as a hundredth of a large one's.
  void weigh_tasks() {
    for (const auto& [campaign, uses, error, share, open, speedup] : placements_) {
      if (campaign == nullptr || !campaign->session) continue;
      double model_seconds = 0;
      for (const auto& [task, times] : uses) {
        model_seconds += static_cast<double>(times) * campaign->tasks[task].frequency *
                         campaign->figures[task].seconds;
      }
      if (model_seconds <= 0) continue;
      for (const auto& [task, times] : uses) {
        std::optional<double>& weight = campaign->session->tasks()[task].weight;
        weight = weight.value_or(0) + static_cast<double>(times) * share / model_seconds;
      }
    }
    for (Campaign& campaign : campaigns_) {
      for (size_t task = 0; campaign.session && task < campaign.tasks.size(); ++task) {
        campaign.figures[task].prospect *= campaign.session->tasks()[task].weight.value_or(0) /
                                           static_cast<double>(campaign.tasks[task].uses);
      }
    }
  }

  /// Divides `seconds` by prospect. What one campaign leaves goes to those after it.
  void share_out(double seconds) {
    const double end = elapsed() + seconds;
    for (auto next = campaigns_.begin(); next != campaigns_.end() && elapsed() < end; ++next) {
      if (next->prospect() <= 0) continue;
      double prospects = 0;
      for (auto later = next; later != campaigns_.end(); ++later) prospects += later->prospect();
      tune(*next, (end - elapsed()) * next->prospect() / prospects);
    }
  }

  [[nodiscard]] static JobOutcome outcome_of(const Placement& placement) {
    if (placement.campaign == nullptr) return {.error = placement.error};
    JobOutcome outcome{
        .target = placement.campaign->setting.target,
        .error = placement.error.empty() ? placement.campaign->error : placement.error,
        .speedup = placement.speedup};
    for (const auto& [task, times] : placement.uses) {
      TaskFigures& figures = outcome.tasks.emplace_back(placement.campaign->figures[task]);
      figures.uses = times;
      if (outcome.error.empty()) outcome.error = figures.error;
    }
    outcome.tasks = figures_by_task(outcome.tasks);
    return outcome;
  }

  [[nodiscard]] Night summarise() const {
    Night night{.seconds = elapsed(), .interrupted = stopped()};
    if (earlier_)
      std::tie(night.failed, night.wrong) = std::pair(earlier_->failed, earlier_->wrong);
    for (const Placement& placement : placements_) night.jobs.push_back(outcome_of(placement));
    for (const Campaign& campaign : campaigns_) {
      std::set<std::string> keys;
      for (const TaskFigures& task : campaign.figures) {
        if (keys.insert(task.key).second) ++night.tasks;
        night.trials += task.trials;
        night.failed += task.failed;
        night.wrong += task.wrong;
      }
    }
    return night;
  }

  const NightlyOptions& options_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::deque<Campaign> campaigns_;
  std::vector<Placement> placements_;
  uint64_t runs_ = 0;
  /// How things stood before a plan changed.
  std::optional<Night> earlier_;
};

}  // namespace

Night tune_nightly(const std::vector<std::function<Job()>>& jobs, const NightlyOptions& options) {
  NightlyRun run(options);
  for (const std::function<Job()>& job : jobs) run.add(job);
  options.on_opened();
  return std::move(run).run();
}

}  // namespace hone
