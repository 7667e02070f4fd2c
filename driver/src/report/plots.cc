#include "plots.h"

#include <algorithm>
#include <cmath>

#include "hone/core/median.h"
#include "hone/core/wording.h"
#include "hone/ir/sha256.h"

namespace hone {
namespace {

constexpr Point large_plot{400, 280};
constexpr Point small_plot{400, 190};

Html figure(const Chart& chart, const Html& caption) {
  return Html("<figure>{}<figcaption>{}</figcaption></figure>", chart.svg(), caption);
}

Html nothing(std::string_view reason) { return Html(R"(<p class="note">{}</p>)", reason); }

Chart::Axis time_axis(const TargetFindings& findings) {
  return {"seconds of tuning", 0, findings.tuning_seconds};
}

Chart::Axis logarithmic(std::string title, const std::vector<Point>& points,
                        double Point::* value) {
  const auto [least, most] = std::ranges::minmax(points, {}, value);
  return {std::move(title), least.*value, most.*value, true};
}

}  // namespace

std::string element_id(const TargetFindings& findings, const TaskFindings& task) {
  return short_key(sha256(fmt::format("{} {} {}", findings.target, findings.threads, task.key)));
}

Html plot_total_progress(const TargetFindings& findings) {
  std::vector<Point> steps{{0, 0}};  // at first, the change at each
  for (const TaskFindings& task : findings.tasks) {
    const double baseline_ms = task.total_seconds() * task.gain * 1e3;
    steps.front().y += baseline_ms;
    for (size_t i = 1; i < task.progress.size(); ++i) {
      steps.push_back({task.progress[i].x,
                       baseline_ms / task.progress[i].y - baseline_ms / task.progress[i - 1].y});
    }
  }
  if (steps.front().y == 0) return nothing("Nothing has been timed.");
  std::ranges::stable_sort(steps, {}, &Point::x);
  for (size_t i = 1; i < steps.size(); ++i) steps[i].y += steps[i - 1].y;
  const double margin = std::max(steps.front().y - steps.back().y, steps.front().y / 20) / 5;
  Chart chart(time_axis(findings),
              {"ms", std::max(0.0, steps.back().y - margin), steps.front().y + margin}, large_plot);
  chart.add_steps(steps, "best");
  return figure(chart, Html("The sum of the tasks' times, with the best schedules so far."));
}

Html plot_progress(const TargetFindings& findings, const TaskFindings& task) {
  if (task.candidates.empty()) return nothing("It has not been timed.");
  const double most = std::max(task.gain, std::ranges::max(task.candidates, {}, &Point::y).y);
  Chart chart(time_axis(findings), {"gain", 0, most * 1.1}, small_plot);
  chart.add_dots(task.candidates);
  chart.add_steps(task.progress, "best");
  return figure(chart, Html("Each candidate, and the best confirmed so far."));
}

Html plot_roofline(const TargetFindings& findings) {
  std::vector<const TaskFindings*> tasks;
  std::vector<Point> points;
  double bandwidth = 0;
  for (const TaskFindings& task : findings.tasks) {
    if (task.seconds == 0) continue;
    bandwidth = std::max(bandwidth, task.bytes / task.seconds / 1e9);
    if (task.flops <= 0 || task.bytes <= 0) continue;
    tasks.push_back(&task);
    points.push_back({task.flops / task.bytes, task.flops / task.seconds / 1e9});
  }
  if (points.empty()) return nothing("No task that does arithmetic has been timed.");
  const double peak = std::ranges::max(points, {}, &Point::y).y;
  Chart chart(logarithmic("operations per byte", points, &Point::x),
              logarithmic("GFLOP/s", points, &Point::y), large_plot);
  const double start = std::max(chart.x().min, chart.y().min / bandwidth);
  chart.add_line({{start, start * bandwidth}, {peak / bandwidth, peak}, {chart.x().max, peak}},
                 "guide");
  for (size_t i = 0; i < tasks.size(); ++i) {
    const double radius = 3 + 7 * std::sqrt(tasks[i]->total_seconds() / tasks[0]->total_seconds());
    chart.add_bubble(points[i], radius,
                     fmt::format("{}: {:.3g} GFLOP/s", tasks[i]->name, points[i].y),
                     element_id(findings, *tasks[i]));
  }
  return figure(chart,
                Html("The roof is the most that any task reached: {:.0f} GFLOP/s and {:.0f} GB/s. "
                     "Larger dots take more time.",
                     peak, bandwidth));
}

Html plot_predictions(const TargetFindings& findings) {
  std::vector<Point> points;
  for (const TaskFindings& task : findings.tasks)
    std::ranges::copy(task.predictions, std::back_inserter(points));
  if (points.empty()) return nothing("No candidate with a prediction has been timed.");
  std::vector<double> errors;
  errors.reserve(points.size());
  for (const Point point : points) errors.push_back(std::max(point.x / point.y, point.y / point.x));
  // Both span the measurements, so that one wild prediction cannot squeeze all the others.
  Chart chart(logarithmic("predicted time, over the default's", points, &Point::y),
              logarithmic("measured time", points, &Point::y), large_plot);
  chart.add_line({{chart.x().min, chart.y().min}, {chart.x().max, chart.y().max}}, "guide");
  chart.add_dots(points);
  return figure(chart, Html("{}, each predicted before it ran. The median error is {:.0f}%.",
                            counted(std::ssize(points), "candidate"), 100 * (median(errors) - 1)));
}

}  // namespace hone
