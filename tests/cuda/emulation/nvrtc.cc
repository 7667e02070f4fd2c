// NVRTC's stand-in. Its "cubin" is a length, then a shared library for the host. The text changes
// in two ways only: each `asm` statement becomes a call that hands its parts to the machine, and
// shared memory is asked of that.
#include <fmt/core.h>
#include <nvrtc.h>

#include <cstdlib>
#include <cstring>
#include <regex>

#include "hone/core/files.h"
#include "hone/core/temporary_folder.h"

struct _nvrtcProgram {
  std::string source, log, code;
};

namespace {

std::string for_host(const std::string& source) {
  static const std::regex statement(R"x(asm(?: volatile)?\(("[^"]*")([^;]*)\);)x");
  static const std::regex operand(R"x(("[=+]?[a-z]")\(((?:[^()]|\([^()]*\))*)\))x");
  static const std::regex kernel(R"x(__launch_bounds__\((\d+)(?:, 1)?\) (\w+))x");
  static const std::regex shared(
      R"x(extern __shared__ __align__\(1024\) unsigned char (\w+)\[\];)x");
  const std::sregex_iterator end;
  std::string text;
  auto copied = source.begin();
  for (std::sregex_iterator found(source.begin(), source.end(), statement); found != end; ++found) {
    const std::string lists = (*found)[2];
    text.append(copied, (*found)[0].first) += "machine->execute(" + (*found)[1].str() + ", {";
    for (std::sregex_iterator part(lists.begin(), lists.end(), operand); part != end; ++part) {
      text += fmt::format("operand({}, {}), ", (*part)[1].str(), (*part)[2].str());
    }
    text += "});";
    copied = (*found)[0].second;
  }
  text.append(copied, source.end());
  text = std::regex_replace(text, shared, "unsigned char* const $1 = machine->shared_memory();");
  for (std::sregex_iterator found(source.begin(), source.end(), kernel); found != end; ++found) {
    text +=
        fmt::format("extern \"C\" const emulation::Entry {0}_entry = entry_of<{0}>({0}, {1});\n",
                    (*found)[2].str(), (*found)[1].str());
  }
  return text;
}

nvrtcResult give_size(const std::string& text, size_t* size) {
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& text, char* to) {
  std::memcpy(to, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/,
                                const char* const* /*options*/) {
  const hone::TemporaryFolder folder;
  // A pack that is not aligned, or an index beyond an array, ends the process.
  const std::string command = fmt::format(
      "'{}' -std=c++20 -w -shared -fPIC -fsanitize=alignment,bounds "
      "-fsanitize-undefined-trap-on-error -include '{}' '{}' -o '{}' 2>'{}'",
      COMPILER, HOST_HEADER, folder.write("kernels.cc", for_host(program->source)),
      folder.file("kernels.so"), folder.file("log"));
  const bool built = std::system(command.c_str()) == 0;
  program->log = hone::read_whole_file(folder.file("log"));
  if (!built) return NVRTC_ERROR_COMPILATION;
  const std::string library = hone::read_whole_file(folder.file("kernels.so"));
  const size_t size = library.size();
  program->code = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int,
                               const char* const*, const char* const*) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult) { return "not emulated"; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return give_size(program->log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give(program->log, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return give_size(program->code, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) { return give(program->code, code); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t*) { return NVRTC_ERROR_INVALID_PROGRAM; }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { return NVRTC_ERROR_INVALID_PROGRAM; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
