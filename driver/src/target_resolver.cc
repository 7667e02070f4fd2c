#include "hone/driver/target_resolver.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/core/precision.h"
#include "hone/runtime/device.h"
#include "hone/runtime/thread_pool.h"
#include "hone/target/names.h"
#include "runner_fit.h"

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

/// A device's name may hold commas, so it comes last.
std::pair<std::string, std::string> split_off_device(const std::string& spelling) {
  constexpr std::string_view marker = ",device=";
  const size_t at = spelling.find(marker);
  if (at == std::string::npos) return {spelling, ""};
  return {spelling.substr(0, at), spelling.substr(at + marker.size())};
}

/// As absolute paths, since a program may change its folder before it compiles.
std::vector<std::filesystem::path> files_behind(const std::string& target,
                                                const std::filesystem::path& token_file,
                                                const std::vector<Backend>& backends) {
  using std::filesystem::absolute;
  std::vector<std::filesystem::path> files;
  if (is_json_file(target)) files.push_back(absolute(target));
  if (!token_file.empty()) files.push_back(absolute(token_file));
  for (const Backend& backend : backends) {
    for (const std::string& file : backend.files) files.push_back(absolute(file));
  }
  return files;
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

const std::vector<RunnerPool::Member>& TargetResolver::members() {
  if (answered_.empty()) answered_ = RunnerPool(runners_, {.stop = stop_}).members();
  return answered_;
}

Target TargetResolver::resolve_on_runners(const std::string& spelling, int threads,
                                          const std::string& device) {
  std::vector<RunnerPool::Member> members = this->members();
  const DeviceKind kind = spelling == "cuda" ? DeviceKind::Cuda : DeviceKind::Cpu;
  const auto is_other = [&](const RunnerPool::Member& one) {
    return one.info.device != kind || (!device.empty() && one.info.processor != device);
  };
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

void TargetResolver::take_runners_gpu(JobOptions& options, bool fit_limits) {
  try {
    members();
  } catch (const Error&) {
    return;  // Compiling needs no runner, and tuning will say that none answers.
  }
  for (const auto& [endpoint, info] : answered_) {
    const Target target =
        fit_limits ? opencl_target_within(info.group_threads, info.local_bytes) : options.target;
    if (!objection(target, options.device, info).empty()) continue;
    options.target = target;
    options.device = info.processor;
    return;
  }
}

JobOptions TargetResolver::resolve(const CompilerOptions& options) {
  const int threads = options.threads.value_or(available_cores());
  if (threads < 1 || threads > ThreadPool::max_threads) {
    fail<UsageError>("the number of threads must be from 1 to {}, not {}", ThreadPool::max_threads,
                     threads);
  }
  JobOptions resolved{
      .plan = {.dims = options.dims,
               .precision = parse_precision(options.precision),
               .operators = options.operators},
      .tuned_sizes = options.tuned_sizes,
      .on_notice = one_at_a_time(options.on_notice ? options.on_notice : print_notice),
      .stop = options.stop};
  for (const std::string& backend : options.offload)
    resolved.backends.push_back(load_backend(backend));

  const auto [spelling, device] = split_off_device(options.target);
  const bool has_runners = !runners_.endpoints.empty();
  const bool may_be_theirs =
      spelling.starts_with("native") || spelling == "cuda" || is_json_file(spelling);
  resolved.target = has_runners && may_be_theirs ? resolve_on_runners(spelling, threads, device)
                                                 : resolve_target(spelling, threads);
  resolved.device = device;
  if (!resolved.target.is_gpu()) {
    if (!device.empty())
      fail<UsageError>("the target {} names a device, but is no GPU", options.target);
  } else if (has_runners) {
    take_runners_gpu(resolved, /*fit_limits=*/spelling == "opencl");
  } else if (const auto own = spelling == "opencl" ? find_gpu(DeviceKind::OpenCl) : std::nullopt) {
    if (device.empty() || device == own->name)
      resolved.target = opencl_target_within(own->group_threads, own->local_bytes);
  }
  resolved.files = files_behind(spelling, options.token_file, resolved.backends);
  return resolved;
}

}  // namespace hone
