#include "hone/driver/tune.h"

#include <algorithm>
#include <cstdio>

#include "hone/codegen/targets.h"
#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/runtime/thread_pool.h"
#include "tuning_session.h"

namespace hone {

bool Shard::has(const std::string& key) const {
  constexpr size_t digits = 15;
  return std::stoll(key.substr(0, digits), nullptr, 16) % count == index;
}

RunnerAccess access_to(const std::vector<std::string>& runners,
                       const std::filesystem::path& token_file) {
  if (runners.empty() != token_file.empty())
    fail<UsageError>("runners and a token file go together");
  RunnerAccess access;
  for (const std::string& runner : runners) access.endpoints.push_back(parse_endpoint(runner));
  if (!runners.empty()) access.token = read_token(token_file);
  return access;
}

Target TargetResolver::resolve(const std::string& spelling, int threads) {
  const bool may_be_theirs =
      spelling.starts_with("native") || spelling == "cuda" || is_json_file(spelling);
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

JobOptions TargetResolver::resolve(const CompilerOptions& options) {
  const int threads = options.threads.value_or(available_cores());
  if (threads < 1 || threads > ThreadPool::max_threads) {
    fail<UsageError>("the number of threads must be from 1 to {}, not {}", ThreadPool::max_threads,
                     threads);
  }
  JobOptions resolved{.plan = {.dims = options.dims, .half_precision = options.half_precision},
                      .on_notice = options.on_notice,
                      .stop = options.stop};
  if (!resolved.on_notice) {
    resolved.on_notice = [](const std::string& notice) {
      std::fprintf(stderr, "hone: %s\n", notice.c_str());
    };
  }
  for (const std::string& backend : options.offload)
    resolved.backends.push_back(load_backend(backend));
  resolved.target = resolve(options.target, threads);
  return resolved;
}

TuningOptions with_a_budget(TuningOptions options) {
  if (!options.space || !options.make_strategy || !options.make_cost_model) {
    fail<UsageError>("tuning needs a space, a strategy and a cost model");
  }
  if (!options.time && !options.trials) options.time = default_tuning_time;
  return options;
}

TuningSummary tune(const Job& job, const TuningOptions& options, const RunnerAccess& runners,
                   Shard shard) {
  std::vector<TuningTask> tasks = job.tasks();
  std::erase_if(tasks, [&](const TuningTask& task) { return !shard.has(task.workload.key()); });
  return TuningSession(job.options(), std::move(tasks), runners, /*all_must_fit=*/true)
      .run({options});
}

}  // namespace hone
