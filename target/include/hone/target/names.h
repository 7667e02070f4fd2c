#pragma once
#include <string>

#include "hone/target.h"

namespace hone {

/// The target that `spelling` names, with `threads` threads:
/// - "native";
/// - an LLVM processor, perhaps with changes: "skylake-avx512", "znver4,-avx512vnni,l2=512";
/// - a cloud tag: "aws/cpu/c5.12xlarge";
/// - a GPU, whatever `threads`: "cuda" for this machine's first, "cuda:sm_90", "opencl",
///   or with the threads and KiB of local memory of a work-group, "opencl,group=64,local=16";
/// - the path of a JSON file that describes one.
/// Throws `UsageError` for anything else.
Target resolve_target(const std::string& spelling, int threads);

/// A machine that "native" and "cuda" may stand for, in place of this one.
struct Machine {
  Architecture architecture = Architecture::X86_64;
  std::vector<std::string> features;
  std::string identity;  // as `host_identity` gives it there
  int capability = 0;    // of its CUDA device, if it has one
};
Target resolve_target(const std::string& spelling, int threads, const Machine& native);

/// The target "opencl", with those of its limits lowered that a device falls short of.
Target opencl_target_within(int64_t group_threads, int64_t local_bytes);

/// The common spellings, for suggestions and completion.
std::vector<std::string> target_names();

/// The plainest processor that has these instruction sets.
Target baseline_target(Architecture architecture, std::vector<std::string> features = {});

}  // namespace hone
