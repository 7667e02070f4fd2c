#pragma once
// Running programs on the buffers of one case, inside a worker. A call that outlasts its deadline
// ends the process with SIGALRM.
#include <string>
#include <vector>

#include "fenced.h"
#include "hone/core/error.h"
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

struct LoadedCase {
  /// Fills the operands and makes them read-only.
  LoadedCase(RunnerCase case_spec, uint64_t seed);

  /// The results as they stand, end to end.
  [[nodiscard]] std::string result_bytes() const;
  /// Takes such bytes as the right answer.
  void expect(std::string_view bytes, Tolerance tolerance);

  RunnerCase spec;
  std::vector<FencedBuffer> operands;
  std::vector<FencedBuffer> results;
  std::vector<ExpectedResult> expected;
};

/// One program on one case. It refers to all that it is given. Every method throws Fault.
class Trial {
 public:
  Trial(const LoadedProgram& program, const LoadedCase& data, std::vector<FencedBuffer>& prepared,
        FencedHost& host, double deadline);

  /// Prepares and runs on poisoned memory, and returns the seconds that the run took.
  double run_checked();
  /// Compares the results, as they stand, with the expected ones.
  void compare() const;
  /// The seconds of one run; a short kernel is run several times. `prepared` must be filled.
  double sample();

 private:
  [[nodiscard]] std::vector<void*> addresses(bool for_prepare) const;
  [[nodiscard]] std::vector<std::span<std::byte>> cold_memory() const;
  [[nodiscard]] bool run_reads(size_t operand) const;
  void call_checked(KernelFunction kernel, const std::vector<void*>& buffers);
  void check_margins() const;

  const LoadedProgram* program_;
  const LoadedCase* data_;
  std::vector<FencedBuffer>* prepared_;
  FencedHost* host_;
  double deadline_;
};

}  // namespace hone
