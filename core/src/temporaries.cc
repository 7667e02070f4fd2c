#include "hone/core/temporaries.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <ctime>
#include <fstream>

#include "hone/core/fail.h"
#include "hone/core/output_file.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".hone-tmp";

/// How the names made under the running kernel end. All its containers share the boot's id, though
/// they have host names and process ids of their own.
const std::string& ending_of_this_boot() {
  static const std::string ending = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return fmt::format(".{}{}", id.empty() ? unique_name() : id, extension);
  }();
  return ending;
}

void remove_if_abandoned(const fs::path& path) {
  const std::string name = path.filename();
  struct stat status{};
  if (!name.starts_with('.') || !name.ends_with(extension) || lstat(path.c_str(), &status) != 0) {
    return;
  }
  const Descriptor opened(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const bool is_unlocked = opened && flock(opened.get(), LOCK_SH | LOCK_NB) == 0;
  if (!is_unlocked && errno == EWOULDBLOCK) return;
  // A file server may not pass locks between machines, so only this kernel's prove a death.
  const bool is_dead = name.ends_with(ending_of_this_boot()) && is_unlocked;
  constexpr time_t day = 86400;
  const bool is_stale = std::time(nullptr) - status.st_mtime > day;
  std::error_code ignored;
  if (is_dead || is_stale) fs::remove_all(path, ignored);
}

}  // namespace

Temporary make_temporary(const fs::path& folder, fs::file_type type) {
  const bool is_folder = type == fs::file_type::directory;
  const int flags = is_folder ? O_RDONLY | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL;
  const auto give_up = [&](const std::string& reason) {
    fail("cannot write to the folder {}: {}", folder.string(), reason);
  };
  // Until it is locked it looks abandoned, so another process may clear it. Then take a new name.
  while (true) {
    fs::path path = folder / ("." + unique_name() + ending_of_this_boot());
    if (is_folder && mkdir(path.c_str(), S_IRWXU) != 0) give_up(errno_text());
    Descriptor descriptor(open(path.c_str(), flags | O_CLOEXEC, 0666));
    if (!descriptor && is_folder && errno == ENOENT) continue;
    if (!descriptor) {
      const std::string reason = errno_text();
      if (is_folder) rmdir(path.c_str());
      give_up(reason);
    }
    while (flock(descriptor.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
    if (access(path.c_str(), F_OK) == 0 || errno != ENOENT) {
      return {std::move(path), std::move(descriptor)};
    }
  }
}

void clear_abandoned(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    remove_if_abandoned(entry->path());
  }
}

}  // namespace hone
