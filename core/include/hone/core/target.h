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

enum class DeviceKind : uint8_t { Cpu, Cuda, OpenCl };

/// "cpu", "cuda" or "opencl".
std::string_view to_string(DeviceKind kind);

/// What a GPU offers. The defaults are what OpenCL devices have in common.
struct GpuTraits {
  /// CUDA's compute capability, such as 90.
  int capability = 0;
  int processors = 32;
  int64_t threads_per_block = 256;
  int64_t shared_bytes = int64_t{32} << 10;  // of one block

  bool operator==(const GpuTraits&) const = default;
};

/// Whether a CUDA device of capability `device` runs machine code made for `code`.
constexpr bool runs_capability(int device, int code) {
  return device / 10 == code / 10 && device >= code;
}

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

  /// For a GPU, the fields above describe the processor that launches its kernels, but `l3_bytes`
  /// is the GPU's last cache.
  DeviceKind device = DeviceKind::Cpu;
  GpuTraits gpu;

  [[nodiscard]] bool is_gpu() const { return device != DeviceKind::Cpu; }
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
/// The lines of /proc/cpuinfo that tell this kind of processor from others.
std::string host_identity();
/// The numbers of the cores that this process may run on.
std::vector<int> allowed_cores();
/// The cores that this process may use, by its affinity and its cgroup's quota.
int available_cores();

}  // namespace hone
