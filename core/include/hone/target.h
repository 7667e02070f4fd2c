#pragma once
#include <cstdint>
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

/// The machine that code is scheduled and compiled for.
struct Target {
  /// The canonical spelling, which `--target` accepts. It decides every field but `threads`.
  std::string name;
  Architecture architecture = Architecture::X86_64;
  /// LLVM's name for the processor. It guides instruction choice but enables nothing.
  std::string processor;
  /// The instruction sets that code may use, in LLVM's spelling and sorted: "avx2", "fma", ...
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

}  // namespace hone
