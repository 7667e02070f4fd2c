#include "hone/driver/target_resolver.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "hone/codegen/targets.h"
#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/runtime/thread_pool.h"

namespace hone {
namespace {

using OnNotice = std::function<void(const std::string&)>;

void print_notice(const std::string& notice) { std::fprintf(stderr, "hone: %s\n", notice.c_str()); }

OnNotice one_at_a_time(OnNotice tell) {
  return
      [tell = std::move(tell), turn = std::make_shared<std::mutex>()](const std::string& notice) {
        const std::scoped_lock lock(*turn);
        tell(notice);
      };
}

}  // namespace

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
  if (!options.precision.empty() && options.precision != "fp16") {
    fail<UsageError>("the precision must be fp16, not {}", options.precision);
  }
  JobOptions resolved{
      .plan = {.dims = options.dims, .half_precision = !options.precision.empty()},
      .on_notice = one_at_a_time(options.on_notice ? options.on_notice : print_notice),
      .stop = options.stop};
  for (const std::string& backend : options.offload)
    resolved.backends.push_back(load_backend(backend));
  resolved.target = resolve(options.target, threads);
  return resolved;
}

}  // namespace hone
