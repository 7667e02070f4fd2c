#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

enum class Architecture : uint8_t { X86_64, AArch64 };

/// "x86_64" or "aarch64".
std::string_view to_string(Architecture architecture);

/// The machine that code is scheduled and compiled for. See `resolve_target` for how to get one.
struct Target {
  /// The canonical spelling, which `--target` accepts. It decides every field but `threads`.
  std::string name;
  Architecture architecture = Architecture::X86_64;
  /// LLVM's name for the processor. It guides instruction choice but enables nothing.
  std::string processor;
  /// The instruction sets that code may use: a sorted subset of `known_features`.
  std::vector<std::string> features;
  int threads = 1;

  int64_t l1_bytes = int64_t{32} << 10;   // of one core
  int64_t l2_bytes = int64_t{512} << 10;  // of one core
  int64_t l3_bytes = int64_t{32} << 20;   // shared

  [[nodiscard]] bool has(std::string_view feature) const;
  [[nodiscard]] int vector_bytes() const;
  [[nodiscard]] int vector_registers() const;

  bool operator==(const Target&) const = default;
};

/// The instruction sets, in LLVM's spelling, that Hone may use and that it can detect at load time.
std::span<const std::string_view> known_features(Architecture architecture);

Architecture host_architecture();
/// The known features that this processor and its operating system support, sorted.
std::vector<std::string> host_features();
/// The cores that this process may use, by its affinity and its cgroup's quota.
int available_cores();

}  // namespace hone
