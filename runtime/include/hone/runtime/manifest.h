#pragma once
// What a compiled library says about itself: its interface, and the calls that make one inference.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hone/array.h"
#include "hone/runtime/formula.h"
#include "hone/target.h"

namespace hone {

/// The library exports `to_json(manifest)` under this name, as a NUL-terminated array of char.
inline constexpr const char* manifest_symbol = "hone_manifest";

struct Manifest {
  struct Machine {
    std::string name;
    Architecture architecture = Architecture::X86_64;
    std::vector<std::string> features;
    int threads = 1;
    DeviceKind device = DeviceKind::Cpu;
    int capability = 0;  // CUDA's
    bool operator==(const Machine&) const = default;
  };
  /// Each symbol must be, by itself, an extent of some input, which gives it its value.
  struct Symbol {
    std::string name;
    int64_t min = 0;
    int64_t max = INT64_MAX;
    bool operator==(const Symbol&) const = default;
  };
  /// Inputs are refused with `message` unless the two sides are equal.
  struct Condition {
    Formula left;
    Formula right;
    std::string message;
    bool operator==(const Condition&) const = default;
  };
  /// An input or output: dense and row-major.
  struct Port {
    std::string name;
    DType type = DType::F32;
    std::vector<Formula> shape;
    bool operator==(const Port&) const = default;
  };
  enum class Space : uint8_t { None, Input, Output, Weights, Arena };
  struct Argument {
    Space space = Space::None;
    /// Which input, output or arena slot.
    int64_t index = 0;
    /// In bytes. For weights, what `WeightsWriter::append` returned.
    Formula offset;
    /// For a GPU's kernel that takes it by value: its size in bytes. It stays with the host.
    int64_t by_value = 0;
    bool operator==(const Argument&) const = default;
  };
  struct Call {
    /// The exported name of a `KernelFunction`.
    std::string kernel;
    /// The ONNX nodes that it computes, for profiles and errors.
    std::string label;
    std::vector<Argument> arguments;
    /// The values of the kernel's own symbols.
    std::vector<Formula> symbols;
    bool operator==(const Call&) const = default;
  };

  Machine target;
  std::vector<Symbol> symbols;
  std::vector<Condition> conditions;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// The size in bytes of each slot of the arena. Slots are aligned to 64 and do not overlap.
  std::vector<Formula> arena_slots;
  /// What `WeightsWriter::finish` was given, and `WeightsWriter::size`.
  std::string weights_hash;
  int64_t weights_bytes = 0;
  std::vector<Call> calls;

  /// The `--dim` flags that it was compiled with, those that fixed an extent included.
  std::vector<Symbol> dims;
  /// Whether it was compiled with `--precision fp16`.
  bool half_precision = false;
  /// A digest of each of the model's constants, in the plan's order; empty if no kernel needs it.
  std::vector<std::string> source_digests;
  /// The `cuda_version` of the NVRTC that made its kernels, or 0.
  int nvrtc_version = 0;

  bool operator==(const Manifest&) const = default;
};

/// "[batch, 3, 224, 224]"
std::string shape_text(const Manifest& manifest, const Manifest::Port& port);

/// Equal manifests give equal text. Bytes of a name that are not UTF-8 are replaced.
std::string to_json(const Manifest& manifest);
/// Throws Error for another version, malformed text, or a reference to something undefined.
Manifest parse_manifest(std::string_view json);

}  // namespace hone
