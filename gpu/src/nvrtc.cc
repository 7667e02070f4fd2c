#include <cstdlib>
#include <memory>
#include <type_traits>

#include "hone/core/fail.h"
#include "hone/core/system_library.h"
#include "hone/gpu/source.h"
#include "nvrtc_api.h"

namespace hone {
namespace {

using nvrtc::nvrtcProgram;
using nvrtc::nvrtcResult;

/// The loader's own path comes first, then the usual homes of the toolkit.
std::vector<std::string> places_of_nvrtc() {
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable)) folders.push_back(std::string(home) + "/lib64/");
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> files;
  for (const std::string& folder : folders) {
    for (const char* version : {".13", ".12", ""})
      files.push_back(folder + "libnvrtc.so" + version);
  }
  return files;
}

struct Nvrtc {
  Nvrtc() {
    const SystemLibrary library(places_of_nvrtc(),
                                "compiling for CUDA needs NVRTC, from the CUDA Toolkit 12 or "
                                "later; install it, or set CUDA_HOME");
#define HONE_BIND(name, signature) library.bind(name, #name);
    HONE_NVRTC_FUNCTIONS(HONE_BIND)
#undef HONE_BIND
    int major = 0;
    int minor = 0;
    check(nvrtcVersion(&major, &minor));
    has_cache = std::pair(major, minor) >= std::pair(12, 9);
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
  bool has_cache = false;
};

std::string up_to_nul(const std::string& text) { return text.substr(0, text.find('\0')); }

}  // namespace

std::string compile_cuda(const std::string& source, const Target& target, CudaForm form) {
  static const Nvrtc api;
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", target.gpu.capability);
  std::vector<const char*> options{architecture.c_str()};
  // Its cache would load the driver.
  if (api.has_cache) options.push_back("--no-cache");

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
      &program, api.nvrtcDestroyProgram);
  if (api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != 0) {
    fail("NVRTC cannot compile for {}: {}", target.name,
         up_to_nul(api.fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)));
  }
  if (form == CudaForm::Ptx)
    return up_to_nul(api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX));
  return api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
}

}  // namespace hone
