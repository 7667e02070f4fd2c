#include <memory>
#include <type_traits>

#include "hone/codegen/gpu_source.h"
#include "hone/codegen/nvrtc_places.h"
#include "hone/core/cuda_version.h"
#include "hone/core/fail.h"
#include "hone/core/system_library.h"
#include "nvrtc_api.h"

namespace hone {
namespace {

using nvrtc::nvrtcProgram;
using nvrtc::nvrtcResult;

struct Nvrtc {
  Nvrtc() {
    const SystemLibrary library(places_of_nvrtc(),
                                "compiling for CUDA needs NVRTC 12 or later; install the CUDA "
                                "Toolkit or the pip package nvidia-cuda-nvrtc, or set CUDA_HOME");
#define HONE_BIND(name, signature) library.bind(name, #name);
    HONE_NVRTC_FUNCTIONS(HONE_BIND)
#undef HONE_BIND
    int major = 0;
    int minor = 0;
    check(nvrtcVersion(&major, &minor));
    version = cuda_version(major, minor);
    // NVRTC opens this by its bare name, which the loader would not find in a wheel.
    library.load_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  }

  void check(nvrtcResult result) const {
    if (result != 0) fail("NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                    nvrtcResult (*get)(nvrtcProgram, char*)) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

#define HONE_DECLARE(name, signature) \
  std::add_pointer_t<signature> name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  HONE_NVRTC_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
  int version = 0;
};

const Nvrtc& loaded_nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

std::string up_to_nul(const std::string& text) { return text.substr(0, text.find('\0')); }

}  // namespace

int nvrtc_version() { return loaded_nvrtc().version; }

std::string compile_cuda(const std::string& source, const Target& target, CudaForm form) {
  const Nvrtc& api = loaded_nvrtc();
  // Code with Hopper's own instructions runs on no other GPU, but neither does any for sm_90.
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}{}", target.gpu.capability,
                                               target.gpu.capability == 90 ? "a" : "");
  // Only the products that a kernel hands to fma() may skip their rounding.
  std::vector<const char*> options{architecture.c_str(), "--fmad=false", "--disable-warnings"};
  // NVRTC's cache calls cuInit, and compiling must work on a machine with no GPU driver.
  if (api.version >= cuda_version(12, 9)) options.push_back("--no-cache");

  if (form == CudaForm::Report) options.push_back("--ptxas-options=-v");

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
      &program, api.nvrtcDestroyProgram);
  const auto log = [&] {
    return up_to_nul(api.fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog));
  };
  if (api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != 0)
    fail("NVRTC cannot compile for {}: {}", target.name, log());
  if (form == CudaForm::Report) return log();
  if (form == CudaForm::Ptx)
    return up_to_nul(api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX));
  return api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
}

}  // namespace hone
