#include "trial.h"

#include <sys/time.h>

#include <algorithm>

#include "eviction.h"
#include "hone/core/clock.h"
#include "hone/core/median.h"
#include "hone/random.h"

namespace hone {
namespace {

using Status = Measurement::Status;

void set_alarm(int64_t microseconds) {
  const itimerval timer = {.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

void check_margins_of(const std::vector<FencedBuffer>& buffers, std::string_view role) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!buffers[i].margins_intact()) {
      throw Fault(Status::Wrong, fmt::format("wrote outside {} {}", role, i));
    }
  }
}

}  // namespace

Watchdog::Watchdog(double seconds) { set_alarm(static_cast<int64_t>(seconds * 1e6)); }
Watchdog::~Watchdog() { set_alarm(0); }

LoadedProgram::LoadedProgram(RunnerProgram program) : spec(std::move(program)) {
  try {
    const SharedLibrary& loaded = library.emplace(spec.library);
    run = loaded.kernel("run");
    prepare = reinterpret_cast<KernelFunction>(loaded.find("prepare"));
  } catch (const Error& error) {
    throw Fault(Status::Failed, fmt::format("cannot be loaded: {}", error.what()));
  }
}

LoadedCase::LoadedCase(RunnerCase case_spec, uint64_t seed) : spec(std::move(case_spec)) {
  Random seeds(seed);
  for (const OperandSpec& operand : spec.operands) {
    FencedBuffer& buffer = operands.emplace_back(size_of(operand.type, operand.elements));
    fill_operand(buffer.bytes(), operand, seeds.next());
    buffer.make_read_only();
  }
  for (const ResultSpec& result : spec.results) {
    results.emplace_back(size_of(result.type, result.elements));
  }
}

std::string LoadedCase::result_bytes() const {
  std::string bytes;
  for (const FencedBuffer& result : results) {
    bytes.append(reinterpret_cast<const char*>(result.bytes().data()), result.bytes().size());
  }
  return bytes;
}

void LoadedCase::expect(std::string_view bytes, Tolerance tolerance) {
  std::span<const std::byte> rest = std::as_bytes(std::span(bytes));
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t size = results[i].bytes().size();
    expected.emplace_back(rest.first(size), spec.results[i].type, tolerance);
    rest = rest.subspan(size);
  }
}

SpotsOfResults LoadedCase::find_spots(const RunnerTask& task, FencedHost& host,
                                      double deadline) const {
  const Watchdog watchdog(deadline);
  const SharedLibrary library(task.spot_checks);
  std::vector<void*> buffers;
  buffers.reserve(operands.size() + 1);
  for (const FencedBuffer& operand : operands) buffers.push_back(operand.bytes().data());
  buffers.push_back(nullptr);
  host.run_only(1, std::nullopt);
  SpotsOfResults found(results.size());
  for (size_t i = 0; i < found.size(); ++i) {
    if (results[i].bytes().empty()) continue;
    found[i].resize(task.spots);
    buffers.back() = found[i].data();
    const KernelStatus status =
        host.call(library.kernel(spot_function(i)), buffers.data(), spec.symbols.data()).first;
    if (status != KernelStatus::Done) throw Fault(Status::Failed, host.explain(status));
  }
  return found;
}

Trial::Trial(const LoadedProgram& program, LoadedCase& data, Prepared& prepared, FencedHost& host,
             double deadline)
    : program_(program), data_(data), prepared_(prepared), deadline_(deadline), host_(host) {}

void Trial::check_status(KernelStatus status, const InvokingHost& host) {
  if (status == KernelStatus::Done) return;
  if (status == KernelStatus::RoutineFailed) throw Fault(Status::Crashed, host.explain(status));
  throw Fault(status == KernelStatus::OutOfMemory ? Status::Failed : Status::Wrong,
              host.explain(status));
}

bool Trial::is_cold() const { return std::ranges::any_of(data_.spec.operands, &OperandSpec::cold); }

void Trial::set_up() {
  const std::vector<int64_t>& sizes = program_.spec.prepared_bytes;
  prepared_.on_host.resize(std::max(prepared_.on_host.size(), sizes.size()));
  for (size_t i = 0; i < sizes.size(); ++i) {
    prepared_.on_host[i].reuse_for(sizes[i]);
    poison(prepared_.on_host[i].bytes(), DType::F32);
  }
  host_.run_only(1, std::nullopt);
  if (program_.prepare != nullptr) call_checked(program_.prepare, addresses(true));

  for (size_t i = 0; i < data_.results.size(); ++i) {
    poison(data_.results[i].bytes(), data_.spec.results[i].type);
  }
}

double Trial::run_checked() {
  set_up();
  // With a thread asleep, its share and any race with it would go untested.
  host_.pool().wake();
  host_.run_only(data_.spec.share, program_.spec.main_launch);
  const double seconds = call_checked(program_.run, addresses(false));
  check_margins();
  return seconds;
}

void Trial::compare() const {
  for (size_t i = 0; i < data_.results.size(); ++i) {
    const std::span<const std::byte> actual = data_.results[i].bytes();
    const bool is_partial = host_.skipped_work();
    const std::optional<std::string> difference =
        data_.spec.spot_checked
            ? first_difference(data_.spots.at(i), actual, data_.spec.results[i].type, is_partial)
            : data_.expected[i].first_difference(actual.data());
    if (difference)
      throw Fault(Status::Wrong, fmt::format("gave a wrong result {}: {}", i, *difference));
  }
}

double Trial::sample() {
  const Watchdog watchdog(deadline_);
  const std::vector<void*> buffers = addresses(false);
  const std::vector<std::span<std::byte>> cold = cold_memory();
  std::vector<double> times;
  host_.pool().wake();
  host_.run_only(data_.spec.share, program_.spec.main_launch);
  const Clock::time_point first_start = Clock::now();
  while (times.empty() || seconds_since(first_start) < shortest_sample_seconds) {
    for (const std::span<std::byte> bytes : cold) evict(bytes, host_.pool());
    const auto [status, seconds] =
        host_.call(program_.run, buffers.data(), data_.spec.symbols.data());
    times.push_back(seconds);
    check_status(status, host_);
  }
  return std::max(median(std::move(times)), clock_resolution_seconds);
}

bool Trial::run_reads(size_t operand) const {
  return std::ranges::count(program_.spec.prepare_only_operands, static_cast<int>(operand)) == 0;
}

std::vector<void*> Trial::addresses(bool for_prepare) const {
  std::vector<void*> buffers;
  buffers.reserve(data_.operands.size() + data_.results.size());
  for (size_t i = 0; i < data_.operands.size(); ++i) {
    buffers.push_back(for_prepare || run_reads(i) ? data_.operands[i].bytes().data() : nullptr);
  }
  for (const FencedBuffer& result : data_.results) buffers.push_back(result.bytes().data());
  for (size_t i = 0; i < program_.spec.prepared_bytes.size(); ++i) {
    buffers.push_back(prepared_.on_host[i].bytes().data());
  }
  return buffers;
}

std::vector<std::span<std::byte>> Trial::cold_memory() const {
  const std::vector<OperandSpec>& operands = data_.spec.operands;
  std::vector<std::span<std::byte>> cold;
  if (!is_cold()) return cold;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].cold && run_reads(i)) cold.push_back(data_.operands[i].bytes());
  }
  for (size_t i = 0; i < program_.spec.prepared_bytes.size(); ++i) {
    cold.push_back(prepared_.on_host[i].bytes());
  }
  return cold;
}

double Trial::call_checked(KernelFunction kernel, const std::vector<void*>& buffers) {
  const Watchdog watchdog(deadline_);
  const auto [status, seconds] =
      host_.call_checked(kernel, buffers.data(), data_.spec.symbols.data());
  check_status(status, host_);
  return seconds;
}

void Trial::check_margins() const {
  check_margins_of(data_.results, "result");
  check_margins_of(prepared_.on_host, "prepared buffer");
  if (!host_.scratch_intact()) throw Fault(Status::Wrong, "wrote outside its scratch memory");
}

}  // namespace hone
