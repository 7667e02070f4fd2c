#include "hone/search/vetting.h"

#include <algorithm>
#include <array>
#include <set>

#include "cases.h"
#include "hone/cost_model/features.h"
#include "hone/database/ranking.h"
#include "hone/schedule/lower.h"
#include "hone/search/space.h"

namespace hone {
namespace {

bool predates_guard(const Record& record) { return record.version.starts_with("0.1."); }

bool has_winograd(const std::string& trace) {
  // The name alone, without its quotes, is also in that of the decision against it.
  return trace.find(R"("winograd")") != std::string::npos;
}

bool are_near(const Sizes& a, const Sizes& b) {
  constexpr int64_t factor = 2;
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return std::max(x, y) / factor <= std::min(x, y); });
}

}  // namespace

std::vector<Record> without_unguarded(std::span<const Record> records) {
  std::set<std::string_view> unguarded;
  for (const Record& record : records) {
    if (predates_guard(record) && has_winograd(record.trace)) unguarded.insert(record.hash);
  }
  std::vector<Record> kept(records.begin(), records.end());
  std::erase_if(kept, [&](const Record& record) {
    return record.status == RecordStatus::Ok && predates_guard(record) &&
           (unguarded.contains(record.hash) || unguarded.contains(record.anchor));
  });
  return kept;
}

std::vector<Record> with_guards(const TuningTask& task, std::span<const Record> records,
                                const Target& target) {
  const bool is_retuned = std::ranges::any_of(records, [](const Record& record) {
    return record.status == RecordStatus::Ok && !predates_guard(record);
  });
  if (is_retuned) return without_unguarded(records);

  std::vector<Record> all(records.begin(), records.end());
  const std::vector<Leader> leaders = rank_leaders(records, target);
  if (leaders.empty() || !has_winograd(leaders[0].trace)) return all;
  try {
    Schedule schedule(task.workload, {parse_trace(leaders[0].trace).decisions()});
    built_in_space(schedule, {target, typical_sizes(task)});
    for (Record& record : all) {
      if (record.hash == leaders[0].hash) record.trace = to_json(schedule.trace());
    }
    return all;
  } catch (const Error&) {
    return without_unguarded(records);
  }
}

bool suits_sizes(const TuningTask& task, const Trace& trace, const Sizes& timed,
                 const Target& target) {
  constexpr double slack = 1.25;
  const Sizes typical = typical_sizes(task);
  // A library chooses its own loops at each call.
  if (are_near(timed, typical) || trace.backend()) return true;
  const LoopNest own = lower(replay(task.workload, trace)).run;
  const LoopNest usual =
      lower(replay(task.workload, default_trace(task.workload, {target, typical}))).run;
  const std::unique_ptr<CostModel> model = make_analytic_model();
  return std::ranges::all_of(make_cases(task), [&](const RunnerCase& one) {
    if (!one.timed) return true;
    const std::vector<double> times = model->predict(std::array{
        extract_features(own, target, one.symbols), extract_features(usual, target, one.symbols)});
    return times[0] <= slack * times[1];
  });
}

}  // namespace hone
