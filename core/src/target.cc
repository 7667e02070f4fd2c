#include "hone/target.h"

#include <algorithm>
#include <array>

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

}  // namespace hone
