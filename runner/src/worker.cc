#include "worker.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <memory>
#include <set>

#include "child_process.h"
#include "core_waits.h"
#include "device_trial.h"
#include "hone/core/clock.h"
#include "race.h"
#include "recent_cache.h"
#include "wire.h"

namespace hone {
namespace {

using Kind = WorkerNote::Kind;
using Status = Measurement::Status;

constexpr int64_t task_cache_bytes = int64_t{512} << 20;
/// A quicker reference is simply run again.
constexpr double slow_reference_seconds = 0.02;

struct LoadedTask {
  std::vector<LoadedCase> cases;
  /// The latest control, which has been checked, and its prepared buffers for each case.
  std::unique_ptr<LoadedProgram> control;
  std::vector<Prepared> control_prepared;
  /// Those of each probe that has been run. Its buffers are not kept.
  std::vector<SpotsOfResults> probe_spots;
  /// The libraries that have passed all probes.
  std::set<std::string> probed;
};

/// Counts twice all that is held twice: results with the expected ones, and operands with the
/// control's prepared copy. The allowance also bounds the number of open libraries.
int64_t estimate_bytes(const RunnerTask& task) {
  int64_t bytes = 2 * huge_page_bytes;
  for (const RunnerCase& spec : task.cases) {
    for (const auto& operand : spec.operands) bytes += 2 * size_of(operand.type, operand.elements);
    for (const auto& result : spec.results) bytes += 2 * size_of(result.type, result.elements);
  }
  const size_t results = task.cases.front().results.size();
  return bytes + task.spots * static_cast<int64_t>(task.probes.size() * results * sizeof(Spot));
}

std::string describe_operands(const RunnerCase& probe) {
  Filling filling = Filling::Uniform;
  for (const OperandSpec& operand : probe.operands) filling = std::max(filling, operand.filling);
  switch (filling) {
    case Filling::WholeNumbers: return "small whole numbers";
    case Filling::Zeros: return "zeros";
    case Filling::Outlier: return "an outlier";
    case Filling::NaN: return "a NaN";
    case Filling::Uniform: break;
  }
  return "random operands";
}

class Worker {
 public:
  void serve() {
    choice_ = parse_device(supervisor_.receive().value_or("cpu"));
    while (const std::optional<std::string> message = supervisor_.receive()) {
      const Reply reply = answer(decode<Request>(*message));
      supervisor_.send(encode(WorkerNote{.kind = Kind::Finished, .data = encode(reply)}));
    }
  }

 private:
  Reply answer(const Request& request) {
    try {
      return {.measurement = measure(request)};
    } catch (const Fault& fault) {
      return blame(fault);
    } catch (const std::bad_alloc&) {
      return blame(Fault(Status::Failed, "needs more memory than the runner has"));
    } catch (const Error& error) {
      return {.error = error.what()};
    }
  }

  [[nodiscard]] Reply blame(const Fault& fault) const {
    const std::string what =
        fault.what() +
        (symbols_.empty() ? "" : fmt::format(" (at sizes {})", fmt::join(symbols_, ", ")));
    if (running_ == Kind::RunningReference) return {.error = "the reference " + what};
    if (running_ == Kind::RunningControl) {
      // A lack of memory says nothing against the control.
      if (fault.status == Status::Failed)
        return {.measurement = {fault.status, "the control " + what}};
      return {.measurement = control_failure(fault.status, what)};
    }
    return {.measurement = {fault.status, "the candidate " + what}};
  }

  void begin(Kind running) {
    running_ = running;
    symbols_.clear();
    supervisor_.send(encode(WorkerNote{running}));
  }

  Measurement measure(const Request& request) {
    if (!host_ || host_->pool().threads() != request.task.threads) {
      host_ = std::make_unique<FencedHost>(request.task.threads);
    }
    ready_device();
    LoadedTask& task = load_task(request);
    if (request.control && (!task.control || task.control->spec != *request.control)) {
      load_control(task, *request.control, request.kernel_deadline);
    }

    begin(Kind::RunningCandidate);
    const LoadedProgram candidate(request.candidate);
    std::vector<Measurement> races;
    for (size_t i = 0; i < task.cases.size(); ++i) {
      const auto trial = trial_of(candidate, task.cases[i], prepared_, request.kernel_deadline);
      const double check_seconds = trial->run_checked();
      trial->compare();
      if (!task.cases[i].spec.timed) continue;

      const auto other = request.control
                             ? trial_of(*task.control, task.cases[i], task.control_prepared[i],
                                        request.kernel_deadline)
                             : nullptr;
      const Sampler control = other ? Sampler([&] { return other->sample(); }) : nullptr;
      const Clock::time_point start = Clock::now();
      const double waited_before = seconds_without_a_core();
      races.push_back(
          race([&] { return trial->sample(); }, control, check_seconds, request.effort));
      races.back().waiting = (seconds_without_a_core() - waited_before) / seconds_since(start);
      // The candidate ran last. One that may be chosen must also be right when it is run again.
      if (races.back().ratio < 1) trial->compare();
    }
    Measurement measured = combine(races);
    if (!request.control || (request.effort == Effort::Confirm && measured.ratio < 1))
      probe(task, candidate, request);
    return measured;
  }

  void probe(LoadedTask& task, const LoadedProgram& candidate, const Request& request) {
    if (task.probed.contains(candidate.spec.library)) return;
    for (size_t i = 0; i < request.task.probes.size(); ++i) {
      begin(Kind::RunningReference);
      LoadedCase data(request.task.probes[i], request.task.seed + i);
      if (i == task.probe_spots.size()) {
        task.probe_spots.push_back(
            data.find_spots(request.task, *host_, request.reference_deadline));
      }
      data.spots = task.probe_spots[i];
      begin(Kind::RunningCandidate);
      try {
        const auto trial = trial_of(candidate, data, prepared_, request.kernel_deadline);
        trial->run_checked();
        trial->compare();
      } catch (const Fault& fault) {
        throw Fault(fault.status,
                    fmt::format("{}, given {}", fault.what(), describe_operands(data.spec)));
      }
    }
    task.probed.insert(candidate.spec.library);
  }

  void ready_device() {
    constexpr int requests_between_unloads = 256;
    if (choice_.kind == DeviceKind::Cpu) return;
    if (!device_) {
      device_ = Device::open(choice_);
      gpu_ = std::make_unique<FencedDeviceHost>(*device_);
    }
    if (++requests_ % requests_between_unloads == 0) device_->unload();
  }

  std::unique_ptr<Trial> trial_of(const LoadedProgram& program, LoadedCase& data,
                                  Prepared& prepared, double deadline) {
    symbols_ = data.spec.symbols;
    if (gpu_ && running_ != Kind::RunningReference) {
      return std::make_unique<DeviceTrial>(program, data, prepared, *host_, *gpu_, deadline);
    }
    return std::make_unique<Trial>(program, data, prepared, *host_, deadline);
  }

  LoadedTask& load_task(const Request& request) {
    const RunnerTask& spec = request.task;
    std::string key = encode(spec);
    if (LoadedTask* cached = tasks_.find(key)) return *cached;

    begin(Kind::RunningReference);
    tasks_.make_room(estimate_bytes(spec));
    const LoadedProgram reference({spec.reference});
    LoadedTask task;
    for (size_t i = 0; i < spec.cases.size(); ++i) {
      LoadedCase& data = task.cases.emplace_back(spec.cases[i], spec.seed + i);
      if (data.spec.spot_checked) {
        data.spots = data.find_spots(spec, *host_, request.reference_deadline);
      } else {
        data.expect(reference_results(reference, data, key + std::to_string(i), request),
                    spec.tolerance);
      }
    }
    task.control_prepared.resize(spec.cases.size());
    return tasks_.insert(std::move(key), std::move(task), estimate_bytes(spec));
  }

  std::string reference_results(const LoadedProgram& reference, LoadedCase& data,
                                const std::string& key, const Request& request) {
    supervisor_.send(encode(WorkerNote{Kind::Recall, key}));
    std::string results = supervisor_.receive().value_or("");
    if (!results.empty()) return results;

    const double seconds =
        trial_of(reference, data, prepared_, request.reference_deadline)->run_checked();
    results = data.result_bytes();
    if (seconds > slow_reference_seconds) {
      supervisor_.send(encode(WorkerNote{Kind::Remember, key, results}));
    }
    return results;
  }

  void load_control(LoadedTask& task, const RunnerProgram& spec, double deadline) {
    begin(Kind::RunningControl);
    task.control.reset();
    auto control = std::make_unique<LoadedProgram>(spec);
    for (size_t i = 0; i < task.cases.size(); ++i) {
      if (!task.cases[i].spec.timed) continue;
      const auto trial = trial_of(*control, task.cases[i], task.control_prepared[i], deadline);
      trial->run_checked();
      trial->compare();
    }
    task.control = std::move(control);
  }

  Channel supervisor_ = Channel::to_parent();
  std::unique_ptr<FencedHost> host_;
  DeviceChoice choice_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<FencedDeviceHost> gpu_;
  int64_t requests_ = 0;
  RecentCache<LoadedTask> tasks_{task_cache_bytes};
  /// Every candidate uses these again, since faulting in new pages would cost more than running it.
  Prepared prepared_;
  // What is being run, and at which sizes.
  Kind running_ = Kind::RunningReference;
  std::vector<int64_t> symbols_;
};

}  // namespace

void serve_supervisor() {
  // A crash is an expected outcome here: it wants no core file, and no sanitizer's report.
  const rlimit no_core_files = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  for (const int crash : {SIGSEGV, SIGBUS, SIGFPE}) std::signal(crash, SIG_DFL);
  Worker().serve();
}

}  // namespace hone
