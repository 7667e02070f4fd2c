// What this machine offers: its instruction sets and its cores.
#include "hone/core/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>

#include "hone/core/cgroup.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

namespace hone {
namespace {

using Support = std::vector<std::pair<std::string, bool>>;

#ifdef __aarch64__
Support detect_features() {
  const auto first = getauxval(AT_HWCAP);
  return {{"dotprod", (first & HWCAP_ASIMDDP) != 0},
          {"fullfp16", (first & HWCAP_ASIMDHP) != 0},
          {"i8mm", (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0},
          {"neon", (first & HWCAP_ASIMD) != 0}};
}
#else
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & (1U << 4U)) != 0;
}

// The builtin wants a literal, and also checks that the system saves the registers.
#define HONE_DETECT(name) {name, static_cast<bool>(__builtin_cpu_supports(name))}
Support detect_features() {
  return {HONE_DETECT("avx"),        HONE_DETECT("avx2"),
          HONE_DETECT("avx512bw"),   HONE_DETECT("avx512dq"),
          HONE_DETECT("avx512f"),    HONE_DETECT("avx512vl"),
          HONE_DETECT("avx512vnni"), {"avxvnni", __builtin_cpu_supports("avx2") && has_avx_vnni()},
          HONE_DETECT("bmi"),        HONE_DETECT("bmi2"),
          HONE_DETECT("f16c"),       HONE_DETECT("fma"),
          HONE_DETECT("sse4.2")};
}
#undef HONE_DETECT
#endif

}  // namespace

// `detect_features` must know each of these.
std::span<const std::string_view> known_features(Architecture architecture) {
  using namespace std::string_view_literals;
  static constexpr std::array x86{
      "avx"sv,     "avx2"sv, "avx512bw"sv, "avx512dq"sv, "avx512f"sv, "avx512vl"sv, "avx512vnni"sv,
      "avxvnni"sv, "bmi"sv,  "bmi2"sv,     "f16c"sv,     "fma"sv,     "sse4.2"sv};
  static constexpr std::array arm{"dotprod"sv, "fullfp16"sv, "i8mm"sv, "neon"sv};
  if (architecture == Architecture::X86_64) return x86;
  return arm;
}

Architecture host_architecture() {
#ifdef __aarch64__
  return Architecture::AArch64;
#else
  return Architecture::X86_64;
#endif
}

std::vector<std::string> host_features() {
  std::vector<std::string> features;
  for (const auto& [name, supported] : detect_features()) {
    if (supported) features.push_back(name);
  }
  return features;
}

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::string host_identity() {
  constexpr std::array fields{"vendor_id\t",       "cpu family\t",  "model\t",
                              "CPU implementer\t", "CPU variant\t", "CPU part\t"};
  std::string identity;
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    if (std::ranges::any_of(fields, [&](const char* field) { return line.starts_with(field); })) {
      identity += line + "\n";
    }
  }
  return identity;
}

std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return {0};
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

int available_cores() {
  return static_cast<int>(std::min<int64_t>(std::ssize(allowed_cores()), cores_in_cgroup_quota()));
}

}  // namespace hone
