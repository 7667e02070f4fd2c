#include "progress.h"

#include <algorithm>
#include <cmath>

#include "console.h"
#include "hone/core/wording.h"
#include "hone/driver/job.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

/// A task's part of one inference.
double model_seconds(const TaskFigures& task) {
  return task.seconds * static_cast<double>(task.uses);
}

double model_seconds(const TuningSummary& summary) {
  double seconds = 0;
  for (const TaskFigures& task : summary.tasks) seconds += model_seconds(task);
  return seconds;
}

}  // namespace

ProgressDisplay::ProgressDisplay(const TuningOptions& options)
    : time_(options.time), trials_(options.trials) {}

ProgressDisplay::~ProgressDisplay() { draw_live_lines({}); }

void ProgressDisplay::update(const TuningSummary& summary) {
  const bool live = console_is_terminal();
  const auto now = std::chrono::steady_clock::now();
  const bool due = summary.phase != shown_phase_ || now - shown_at_ >= (live ? 200ms : 5000ms);
  if (!due || summary.phase == TuningPhase::Done) return;
  shown_phase_ = summary.phase;
  shown_at_ = now;
  if (live) {
    std::vector<std::string> lines = task_table(summary).lines();
    lines.insert(lines.begin(), status(summary));
    draw_live_lines(lines);
  } else {
    print_message("tuning", status(summary));
  }
}

std::string ProgressDisplay::status(const TuningSummary& summary) const {
  if (summary.phase == TuningPhase::Defaults) {
    const auto timed = std::ranges::count_if(
        summary.tasks, [](const TaskFigures& task) { return task.seconds > 0; });
    return fmt::format("checking default schedules, {} of {}", timed, summary.tasks.size());
  }
  if (summary.phase == TuningPhase::Finals) return "timing the finalists; " + totals(summary);
  const std::optional<double> left = seconds_left(summary);
  return left ? fmt::format("{:.0f} s left; {}", std::ceil(*left), totals(summary))
              : totals(summary);
}

std::optional<double> ProgressDisplay::seconds_left(const TuningSummary& summary) const {
  std::optional<double> total;
  if (time_) total = time_->count();
  if (trials_ && summary.trials > 0) {
    const double projected = summary.elapsed_seconds * static_cast<double>(*trials_) /
                             static_cast<double>(summary.trials);
    total = std::min(projected, total.value_or(projected));
  }
  if (!total) return std::nullopt;
  return std::max(0.0, *total - summary.elapsed_seconds);
}

Table task_table(const TuningSummary& summary) {
  std::vector<TaskFigures> tasks = summary.tasks;
  std::ranges::stable_sort(tasks, std::greater<>(),
                           [](const TaskFigures& task) { return model_seconds(task); });
  const double total = model_seconds(summary);
  Table table({"key", "task", ">share", ">trials", ">time", ">GFLOP/s", ">gain"});
  for (const TaskFigures& task : tasks) {
    if (task.seconds <= 0) {
      table.add({short_key(task.key), task.name});
      continue;
    }
    table.add({short_key(task.key), task.name, format_share(model_seconds(task), total),
               std::to_string(task.trials), format_seconds(task.seconds),
               fmt::format("{:.1f}", task.flops / task.seconds / 1e9),
               fmt::format("{:.2f}x", task.gain)});
  }
  return table;
}

std::string totals(const TuningSummary& summary) {
  std::string text = counted(summary.trials, "trial");
  if (summary.failed > 0) text += fmt::format(", {} failed", summary.failed);
  if (summary.wrong > 0) text += fmt::format(", {} WRONG", summary.wrong);
  if (summary.doubted > 0)
    text +=
        fmt::format(", {} unconfirmed on a disturbed machine", counted(summary.doubted, "lead"));
  if (model_seconds(summary) <= 0) return text;
  return fmt::format("{}; kernels take {}", text, format_seconds(model_seconds(summary)));
}

}  // namespace hone
