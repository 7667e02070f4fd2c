// LLVM can name an x86 processor only by running on it, so others are looked up here.
#include "processor_names.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <array>

#include "hone/core/host.h"

namespace hone {
namespace {

struct IntelModels {
  std::string_view name;
  std::array<int, 6> models;
};

// Of family 6.
constexpr std::array<IntelModels, 11> intel_models{{
    {"haswell", {0x3c, 0x3f, 0x45, 0x46}},
    {"broadwell", {0x3d, 0x47, 0x4f, 0x56}},
    {"skylake", {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6}},
    {"skylake-avx512", {0x55}},
    {"icelake-client", {0x7d, 0x7e}},
    {"icelake-server", {0x6a, 0x6c}},
    {"tigerlake", {0x8c, 0x8d}},
    {"alderlake", {0x97, 0x9a}},
    {"sapphirerapids", {0x8f}},
    {"emeraldrapids", {0xcf}},
    {"graniterapids", {0xad}},
}};

int number_after(llvm::StringRef identity, llvm::StringRef field) {
  int number = -1;
  const bool failed =
      identity.split(field).second.split(':').second.split('\n').first.trim().getAsInteger(10,
                                                                                           number);
  return failed ? -1 : number;
}

std::string_view amd_name(int family, int model) {
  if (family == 0x17) return model < 0x30 ? "znver1" : "znver2";
  if (family == 0x19) return (model >= 0x10 && model < 0x20) || model >= 0x60 ? "znver4" : "znver3";
  return family == 0x1a ? "znver5" : "x86-64";
}

std::string_view intel_name(int family, int model, bool has_vnni) {
  if (family != 6 || model <= 0) return "x86-64";
  if (model == 0x55 && has_vnni) return "cascadelake";
  for (const auto& [name, models] : intel_models) {
    if (std::ranges::count(models, model) > 0) return name;
  }
  return "x86-64";
}

}  // namespace

std::string processor_name(const Machine& machine) {
  const llvm::StringRef identity = machine.identity;
  if (machine.architecture == host_architecture() && identity == host_identity() &&
      machine.features == host_features()) {
    return llvm::sys::getHostCPUName().str();
  }
  if (machine.architecture == Architecture::AArch64) {
    const llvm::StringRef name = llvm::sys::detail::getHostCPUNameForARM(identity);
    // "generic" would mean the architecture of whichever machine reads it.
    return name == "generic" ? "cortex-a53" : name.str();
  }
  const int family = number_after(identity, "cpu family");
  const int model = number_after(identity, "model");
  const bool has_vnni = std::ranges::count(machine.features, "avx512vnni") > 0;
  return std::string(identity.contains("AuthenticAMD") ? amd_name(family, model)
                                                       : intel_name(family, model, has_vnni));
}

}  // namespace hone
