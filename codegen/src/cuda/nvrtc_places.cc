#include "hone/codegen/nvrtc_places.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace hone {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

void append(Folders& folders, const Folders& more) {
  folders.insert(folders.end(), more.begin(), more.end());
}

/// The folders that some environment variables list, with colons between them.
Folders listed_in(std::initializer_list<const char*> variables) {
  Folders folders;
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);
    std::istringstream list(value != nullptr ? value : "");
    for (std::string folder; std::getline(list, folder, ':');) {
      if (!folder.empty()) folders.emplace_back(folder);
    }
  }
  return folders;
}

/// What lies in `folder` and has a name that starts with `prefix`, sorted.
Folders entries_of(const fs::path& folder, std::string_view prefix) {
  Folders entries;
  std::error_code no_such_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_such_folder)) {
    if (entry.path().filename().string().starts_with(prefix)) entries.push_back(entry);
  }
  std::ranges::sort(entries);
  return entries;
}

/// Where pip may have installed. The parent of a `bin` is a venv, ~/.local, /usr/local or the like.
Folders python_package_folders() {
  Folders prefixes = listed_in({"VIRTUAL_ENV", "CONDA_PREFIX"});
  std::error_code ignored;
  prefixes.push_back(fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path());
  for (const fs::path& bin : listed_in({"PATH"})) {
    if (bin.is_absolute()) prefixes.push_back((bin / "..").lexically_normal());
  }
  for (const fs::path& home : listed_in({"HOME"})) prefixes.push_back(home / ".local");

  Folders folders = listed_in({"PYTHONPATH"});
  for (const fs::path& prefix : prefixes) {
    for (const fs::path& python : entries_of(prefix / "lib", "python3"))
      append(folders, {python / "site-packages", python / "dist-packages"});
  }
  return folders;
}

}  // namespace

std::vector<std::string> places_of_nvrtc() {
  Folders folders = listed_in({"LD_LIBRARY_PATH"});
  for (const fs::path& home : listed_in({"CUDA_HOME", "CUDA_PATH"}))
    append(folders, {home / "lib64", home / "lib"});
  append(folders, {"", "/usr/local/cuda/lib64"});
  for (const fs::path& packages : python_package_folders()) {
    // nvidia/cu13, and for CUDA 12, nvidia/cuda_nvrtc.
    for (const fs::path& wheel : entries_of(packages / "nvidia", "cu"))
      folders.push_back(wheel / "lib");
  }

  std::vector<std::string> files;
  for (const fs::path& folder : folders) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) {
      std::error_code ignored;
      if (folder.empty() || fs::exists(folder / name, ignored)) files.push_back(folder / name);
    }
  }
  return files;
}

}  // namespace hone
