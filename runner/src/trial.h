#pragma once
// Running programs on the buffers of one case, inside a worker. A call that outlasts its deadline
// ends the process with SIGALRM.
#include <string>
#include <vector>

#include "fenced.h"
#include "fenced_device.h"
#include "hone/core/fail.h"
#include "hone/runner/messages.h"
#include "hone/runtime/shared_library.h"
#include "values.h"

namespace hone {

/// What a program did wrong, worded to follow its name: "ran out of memory".
struct Fault : Error {
  Fault(Measurement::Status status, const std::string& what) : Error(what), status(status) {}
  Measurement::Status status;
};

struct LoadedProgram {
  /// Throws Fault.
  explicit LoadedProgram(RunnerProgram program);

  RunnerProgram spec;
  std::optional<SharedLibrary> library;
  KernelFunction run = nullptr;
  KernelFunction prepare = nullptr;  // may stay null
};

using SpotsOfResults = std::vector<std::vector<Spot>>;

struct LoadedCase {
  /// Fills the operands and makes them read-only.
  LoadedCase(RunnerCase case_spec, uint64_t seed);

  /// The results as they stand, end to end.
  [[nodiscard]] std::string result_bytes() const;
  /// Takes such bytes as the right answer.
  void expect(std::string_view bytes, Tolerance tolerance);
  /// Runs the task's spot checks on the operands.
  [[nodiscard]] SpotsOfResults find_spots(const RunnerTask& task, FencedHost& host,
                                          double deadline) const;

  RunnerCase spec;
  std::vector<FencedBuffer> operands;
  std::vector<FencedBuffer> results;
  /// One of these two is empty.
  std::vector<ExpectedResult> expected;
  SpotsOfResults spots;
  /// For a runner with a GPU: copies of the operands, then of the results.
  std::vector<FencedDeviceBuffer> on_device;
};

/// What a program's `prepare` made for one case.
struct Prepared {
  std::vector<FencedBuffer> on_host;
  std::vector<FencedDeviceBuffer> on_device;
};

/// Ends the process with SIGALRM, unless it is destroyed within `seconds`.
class Watchdog {
 public:
  explicit Watchdog(double seconds);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();
};

/// One program on one case, on the CPU. It refers to all that it is given. Every method throws
/// Fault.
class Trial {
 public:
  Trial(const LoadedProgram& program, LoadedCase& data, Prepared& prepared, FencedHost& host,
        double deadline);
  virtual ~Trial() = default;

  /// Prepares and runs on poisoned memory, and returns the seconds that a run takes.
  virtual double run_checked();
  /// Compares the results, as they stand, with the expected ones.
  virtual void compare() const;
  /// The seconds of one run; a short kernel is run several times. `prepared` must be filled.
  virtual double sample();

 protected:
  static constexpr double shortest_sample_seconds = 150e-6;
  static constexpr double clock_resolution_seconds = 1e-9;

  /// Fills the prepared buffers and poisons the results.
  void set_up();
  [[nodiscard]] std::vector<void*> addresses(bool for_prepare) const;
  [[nodiscard]] bool is_cold() const;
  static void check_status(KernelStatus status, const InvokingHost& host);

  const LoadedProgram& program_;
  LoadedCase& data_;
  Prepared& prepared_;
  double deadline_;

 private:
  [[nodiscard]] std::vector<std::span<std::byte>> cold_memory() const;
  [[nodiscard]] bool run_reads(size_t operand) const;
  double call_checked(KernelFunction kernel, const std::vector<void*>& buffers);
  void check_margins() const;

  FencedHost& host_;
};

}  // namespace hone
