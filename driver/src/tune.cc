#include "hone/driver/tune.h"

#include <algorithm>

#include "hone/codegen/targets.h"
#include "tuning_session.h"

namespace hone {

bool Shard::has(const std::string& key) const {
  constexpr size_t digits = 15;
  return std::stoll(key.substr(0, digits), nullptr, 16) % count == index;
}

Target TargetResolver::resolve(const std::string& spelling, int threads) {
  const bool may_be_theirs =
      spelling.starts_with("native") || spelling == "cuda" || spelling.ends_with(".json");
  if (runners_.endpoints.empty() || !may_be_theirs) return resolve_target(spelling, threads);
  if (answered_.empty()) answered_ = RunnerPool(runners_, {.stop = stop_}).members();
  std::vector<RunnerPool::Member> members = answered_;
  const DeviceKind device = spelling == "cuda" ? DeviceKind::Cuda : DeviceKind::Cpu;
  const auto is_other = [&](const RunnerPool::Member& one) { return one.info.device != device; };
  if (!std::ranges::all_of(members, is_other)) std::erase_if(members, is_other);

  const auto resolve_on = [&](const RunnerPool::Member& member) {
    const RunnerInfo& info = member.info;
    return resolve_target(spelling, threads,
                          {info.architecture, info.features, info.identity, info.capability});
  };
  Target target = resolve_on(members.front());
  for (const RunnerPool::Member& member : members) {
    if (const Target other = resolve_on(member); other != target) {
      fail("the target {} is {} on runner {}, but {} on runner {}; name one that all can execute",
           spelling, target.name, members.front().endpoint, other.name, member.endpoint);
    }
  }
  return target;
}

TuningSummary tune(const Job& job, TuningOptions options, const RunnerAccess& runners,
                   Shard shard) {
  std::vector<TuningTask> tasks = job.tasks();
  std::erase_if(tasks, [&](const TuningTask& task) { return !shard.has(task.workload.key()); });
  return TuningSession(job.options(), std::move(tasks), runners, /*all_must_fit=*/true)
      .run(std::move(options));
}

}  // namespace hone
