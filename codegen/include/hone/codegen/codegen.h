#pragma once
// Loop nests to machine code. Everything here may be called from several threads at once, and gives
// the same bytes for the same arguments.
#include <string>
#include <vector>

#include "hone/codegen/backend.h"
#include "hone/ir/stmt.h"
#include "hone/lower/bands.h"
#include "hone/target.h"

namespace hone {

/// A loop nest to export as a `KernelFunction`.
struct NamedNest {
  std::string symbol;
  LoopNest nest;
};

/// A NUL-terminated string to export as a `const char[]`.
struct NamedText {
  std::string symbol;
  std::string text;
};

/// A `KernelFunction` to export, which passes each call on to the function of its band.
struct Dispatcher {
  std::string symbol;
  std::vector<Band> bands;
  /// The symbol of each schedule's function, which may be in another object file.
  std::vector<std::string> functions;
};

/// What goes into one object file.
struct Unit {
  std::vector<NamedNest> functions;
  std::vector<NamedText> texts;
  /// Those that the functions invoke.
  std::vector<Backend> backends;
  std::vector<Dispatcher> dispatchers;
};

enum class CodeForm : uint8_t {
  Object,
  Assembly,  // for CUDA, the kernels' PTX; OpenCL has none
  Source,    // LLVM IR, or a GPU's kernels in CUDA C++ or OpenCL C
};

/// The bytes of an ELF object file, or a listing of the same code. For a GPU, each function
/// launches kernels whose code it carries.
[[nodiscard]] std::string generate(const Unit& unit, const Target& target,
                                   CodeForm form = CodeForm::Object);

/// The `cuda_version` of the NVRTC that compiles for `target`, or 0 unless that is CUDA.
int nvrtc_version_for(const Target& target);

/// Links object files, in this process, into the bytes of a shared library. It may leave functions
/// of the C maths library undefined, for the program that loads it to supply.
[[nodiscard]] std::string link_library(const std::vector<std::string>& objects);

}  // namespace hone
