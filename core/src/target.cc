#include "hone/target.h"

#include <algorithm>
#include <array>

#include "hone/core/host.h"

namespace hone {

std::string_view to_string(Architecture architecture) {
  return architecture == Architecture::X86_64 ? "x86_64" : "aarch64";
}

std::string_view to_string(DeviceKind kind) {
  constexpr std::array<std::string_view, 3> names{"cpu", "cuda", "opencl"};
  return names.at(static_cast<size_t>(kind));
}

bool Target::has(std::string_view feature) const {
  return std::ranges::find(features, feature) != features.end();
}

int Target::vector_bytes() const {
  if (has("avx512f")) return 64;
  return has("avx") ? 32 : 16;
}

int Target::vector_registers() const {
  return architecture == Architecture::AArch64 || has("avx512f") ? 32 : 16;
}

std::span<const std::string_view> known_features(Architecture architecture) {
  using namespace std::string_view_literals;
  static constexpr std::array x86{
      "avx"sv,     "avx2"sv, "avx512bw"sv, "avx512dq"sv, "avx512f"sv, "avx512vl"sv, "avx512vnni"sv,
      "avxvnni"sv, "bmi"sv,  "bmi2"sv,     "f16c"sv,     "fma"sv,     "sse4.2"sv};
  static constexpr std::array arm{"dotprod"sv, "fullfp16"sv, "i8mm"sv, "neon"sv};
  if (architecture == Architecture::X86_64) return x86;
  return arm;
}

}  // namespace hone
