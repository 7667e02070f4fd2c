#include "hone/core/temporary_folder.h"

#include <fstream>
#include <mutex>

#include "hone/core/fail.h"
#include "hone/core/temporaries.h"

namespace hone {

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error)
    fail<Halt>("there is no folder for temporary files ({}); check TMPDIR", error.message());
  // Tuning makes thousands of these, and the folder may be crowded.
  static std::once_flag first;
  std::call_once(first, clear_abandoned, parent);
  try {
    Temporary made = make_temporary(parent, std::filesystem::file_type::directory);
    path_ = std::move(made.path);
    lock_ = std::move(made.descriptor);
  } catch (const Error& failure) {
    throw Halt(failure.what());
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  std::string path = file(name);
  if (!(std::ofstream(path, std::ios::binary) << contents << std::flush)) {
    fail<Halt>("cannot write {}: {}", path, errno_text());
  }
  return path;
}

}  // namespace hone
