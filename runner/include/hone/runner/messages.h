#pragma once
// What a runner is asked, and what it answers. A request stands alone: the runner recognises a
// task or control that it has seen by its content, so there is nothing to register or release.
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hone/array.h"
#include "hone/core/host.h"
#include "hone/core/printable.h"
#include "hone/target.h"

namespace hone {

struct RunnerInfo {
  Architecture architecture = Architecture::X86_64;
  std::vector<std::string> features;
  int cores = 1;
  std::string machine;
  /// The processor's or the GPU's own name.
  std::string processor;
  DeviceKind device = DeviceKind::Cpu;
  int capability = 0;  // CUDA's
  /// As `host_identity` and `allowed_cores` give them there.
  std::string identity;
  std::vector<int> allowed_cores;
  /// The most bytes that it takes in a request.
  uint32_t longest_message = 0;
  /// The most that a work-group of its OpenCL device may have.
  int64_t group_threads = 0;
  int64_t local_bytes = 0;
  int driver_version = 0;  // CUDA's
  bool operator==(const RunnerInfo&) const = default;
};

/// What an operand of floats holds. The last three repeat in a large one, so that samples meet
/// them.
enum class Filling : uint8_t {
  Uniform,
  WholeNumbers,
  Zeros,    // but for a few uniform values
  Outlier,  // one among uniform values
  NaN,      // likewise
};

struct OperandSpec {
  DType type = DType::F32;
  int64_t elements = 0;
  /// Values are uniform in [low, high]; for integers, in the part of it that the type can hold.
  double low = -1;
  double high = 1;

  /// Evicted from every cache before each timed run.
  bool cold = false;
  /// A GPU kernel is given its address on the host.
  bool by_value = false;
  Filling filling = Filling::Uniform;
  bool operator==(const OperandSpec&) const = default;
};

/// Elements that the reference does not write, as in a strided view, must be left alone.
struct ResultSpec {
  DType type = DType::F32;
  int64_t elements = 0;
  bool operator==(const ResultSpec&) const = default;
};

/// One size at which a kernel is run.
struct RunnerCase {
  std::vector<int64_t> symbols;
  std::vector<OperandSpec> operands;
  std::vector<ResultSpec> results;
  /// Otherwise it is only checked.
  bool timed = true;
  /// Whether it is checked against the task's `spot_checks`, rather than whole.
  bool spot_checked = false;
  /// How much of a program's `main_launch` is run; the time of the rest is estimated.
  double share = 1;
  bool operator==(const RunnerCase&) const = default;
};

/// A float may be off by `relative * |expected| + rms_share * rms(expected result)`.
struct Tolerance {
  double relative = 1e-4;
  double rms_share = 1e-4;
  /// For a kernel that rounds inexact floats to whole numbers: the share of a result's elements
  /// that may fall on the other side. Such an integer is off by one, and such a float by at most
  /// the RMS.
  double flip_share = 0;
  bool operator==(const Tolerance&) const = default;
};

/// One element of a result, and how far rounding may take a schedule from it.
struct Spot {
  double offset;
  double value;
  double margin;
};

/// The function of a task's `spot_checks` for the result at `position`.
std::string spot_function(size_t position);

struct RunnerTask {
  /// The bytes of a shared library that exports the KernelFunction `run`, on operands and results.
  /// It runs on the CPU whatever the runner's device, as does a program's `prepare`.
  std::string reference;
  int threads = 1;
  Tolerance tolerance;
  /// Decides the operands' values.
  uint64_t seed = 0;
  std::vector<RunnerCase> cases;
  /// A shared library with a KernelFunction for each result, on the operands and `spots` Spots.
  std::string spot_checks;
  int64_t spots = 0;
  /// Cases with hard operands, which are spot checked. A candidate must pass them before it can
  /// become the best: when it runs alone, or beats its control with `Effort::Confirm`.
  std::vector<RunnerCase> probes;
  bool operator==(const RunnerTask&) const = default;
};

struct RunnerProgram {
  /// A shared library that exports the KernelFunction `run`, and perhaps `prepare`, which is called
  /// first and not timed. Both take operands, results and prepared buffers.
  std::string library;
  /// The prepared buffers are cold if any operand is.
  std::vector<int64_t> prepared_bytes;
  /// Operands that only `prepare` reads. `run` gets null for them, and no time goes on evicting
  /// them.
  std::vector<int> prepare_only_operands;
  /// The number, from 0, of the parallel loop that `run` ends with, if it ends with one. Nothing
  /// reads what that loop writes, so it can be cut short.
  std::optional<int> main_launch;
  bool operator==(const RunnerProgram&) const = default;
};

enum class Effort : uint8_t {
  Search,   // stops as soon as the order is clear
  Confirm,  // several times as long, for finalists
};

struct Measurement {
  enum class Status : uint8_t {
    Ok,
    Wrong,          // a wrong result, or a write next to a buffer
    Crashed,        // a signal: so is a touch of a guard page, or a write to an operand
    TimedOut,       // one call outlasted its deadline
    Failed,         // it or the control did not load, memory ran out, or the worker was killed
    ControlFailed,  // the control was wrong, crashed or timed out
  };

  Status status = Status::Ok;
  /// What went wrong.
  std::string detail;
  /// Median times of one run. These and the ratio are geometric means over the timed cases, and 0
  /// when there is no such case, no control, or a status other than Ok.
  double seconds = 0;
  double control_seconds = 0;
  /// The median of the paired ratios, candidate over control: below 1, the candidate is faster.
  double ratio = 0;
  /// The timed samples of the candidate.
  int runs = 0;
  /// Only for ControlFailed: Wrong, Crashed or TimedOut.
  Status control_status = Status::Crashed;
  /// The runner's, which a RunnerPool fills in.
  std::string machine;
  /// How long the runner's threads, added up, waited for a core, as a share of the race's time.
  double waiting = 0;
  bool operator==(const Measurement&) const = default;
};

inline Measurement control_failure(Measurement::Status how, const std::string& what) {
  return {.status = Measurement::Status::ControlFailed,
          .detail = "the control " + what,
          .control_status = how};
}

/// "ok", "wrong", "crashed", "timed out", "failed", "rival failed".
std::string_view to_string(Measurement::Status status);

template <>
inline constexpr bool printable<Measurement::Status> = true;

}  // namespace hone
