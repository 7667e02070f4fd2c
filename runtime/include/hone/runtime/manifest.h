#pragma once
// What a compiled library says about itself: its interface, and the calls that make one inference.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hone/array.h"
#include "hone/runtime/program.h"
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
  /// An input or output: dense and row-major. An extent that depends on values has computed
  /// symbols.
  struct Port {
    std::string name;
    DType type = DType::F32;
    std::vector<SizeFormula> shape;
    bool operator==(const Port&) const = default;
  };
  /// An input that need not be given. As an argument, it is numbered after the other inputs.
  struct Default {
    Port port;
    /// Of the value that it has otherwise, and where that lies in the weights.
    std::vector<int64_t> shape;
    int64_t offset = 0;
    /// The computed symbol that starts at 1 if it is given.
    int64_t flag = 0;
    bool operator==(const Default&) const = default;
  };

  using Space = program::Space;
  struct Argument {
    Space space = Space::None;
    /// Which input, output or arena slot.
    int64_t index = 0;
    /// In bytes. For weights, what `WeightsWriter::append` returned.
    SizeFormula offset;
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
    std::vector<SizeFormula> symbols;
    bool operator==(const Call&) const = default;
  };

  Machine target;
  std::vector<Symbol> symbols;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Default> defaults;
  /// What `WeightsWriter::finish` was given, and `WeightsWriter::size`.
  std::string weights_hash;
  int64_t weights_bytes = 0;
  std::vector<Call> calls;
  program::Program program;

  /// The `--dim` flags that it was compiled with, those that fixed an extent included.
  std::vector<Symbol> dims;
  /// The `--precision` that it was compiled with, if any.
  std::string precision;
  /// The alternatives that its plan took.
  std::vector<std::string> plan;
  /// A digest of each of the model's constants, in the plan's order; empty if no kernel needs it.
  std::vector<std::string> source_digests;
  /// The `cuda_version` of the NVRTC that made its kernels, or 0.
  int nvrtc_version = 0;

  bool operator==(const Manifest&) const = default;
};

/// Those of the inputs' extents, and then the computed ones.
std::vector<std::string> symbol_names(const Manifest& manifest);
/// The name of the symbol that `extent` is, if that is one of the inputs' extents.
std::optional<std::string> extent_name(const Manifest& manifest, const SizeFormula& extent);
/// Whether the shapes of the inputs are not enough to tell that of `output`.
bool depends_on_values(const Manifest& manifest, const Manifest::Port& output);
/// "[batch, 3, 224, 224]"
std::string shape_text(const Manifest& manifest, const Manifest::Port& port);

/// Equal manifests give equal text. Bytes of a name that are not UTF-8 are replaced.
std::string to_json(const Manifest& manifest);
/// Throws Error for a later version, malformed text, or a reference to something undefined.
Manifest parse_manifest(std::string_view json);

}  // namespace hone
