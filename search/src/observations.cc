#include "hone/search/observations.h"

#include <algorithm>

#include "hone/database/devices.h"
#include "hone/database/ranking.h"
#include "hone/database/unguarded.h"
#include "hone/ir/parser.h"

namespace hone {

std::vector<Observation> recorded_observations(const Database& database, const std::string& key,
                                               const std::string& device, SpaceContext context,
                                               size_t most) {
  std::vector<Record> records = without_unguarded(records_on(database.records(key), device));
  std::erase_if(records, [&](const Record& one) { return !one.is_for(context.target); });
  if (records.empty()) return {};
  context.sizes = records.back().sizes;
  std::erase_if(records, [&](const Record& one) { return one.sizes != context.sizes; });
  const std::vector<RankedSchedule> ranking = rank_schedules(records, context.target);

  std::vector<Observation> observations;
  try {
    const Workload workload = parse_workload(database.workloads().at(key).text);
    const size_t count =
        workload.symbols().size() == context.sizes.size() ? std::min(most, ranking.size()) : 0;
    for (size_t i = 0; i < count; ++i) {
      const RankedSchedule& ranked = ranking[i * ranking.size() / count];
      const Trace trace = parse_trace(ranked.trace);
      if (ranked.baseline == ranking.front().baseline && !trace.backend())
        observations.push_back({0, features_of(replay(workload, trace), context), ranked.ratio});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a later Hone wrote the rest
  }
  return observations;
}

}  // namespace hone
