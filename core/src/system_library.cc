#include "hone/core/system_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "hone/core/fail.h"

namespace hone {

SystemLibrary::SystemLibrary(const std::vector<std::string>& files, const std::string& missing) {
  std::string first_reason;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_reason.empty()) first_reason = dlerror();
  }
  fail("{} ({})", missing, first_reason);
}

void SystemLibrary::load_neighbour(const std::string& file) const {
  const link_map* loaded = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return;
  dlopen(std::filesystem::path(loaded->l_name).replace_filename(file).c_str(),
         RTLD_NOW | RTLD_LOCAL);
}

// A tool such as Oclgrind works by preloading its own functions.
void* SystemLibrary::find(const char* symbol) const {
  void* preloaded = dlsym(RTLD_DEFAULT, symbol);
  return preloaded != nullptr ? preloaded : dlsym(handle_, symbol);
}

void* SystemLibrary::require_symbol(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail("{} is too old: it lacks {}", file_, symbol);
  return address;
}

}  // namespace hone
