#include "hone/core/temporary_folder.h"

#include <cstdlib>
#include <fstream>

#include "hone/core/descriptor.h"
#include "hone/core/fail.h"

namespace hone {

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "hone-XXXXXX";
  if (error)
    fail<Halt>("there is no folder for temporary files ({}); check TMPDIR", error.message());
  if (mkdtemp(pattern.data()) == nullptr) fail<Halt>("cannot make {}: {}", pattern, errno_text());
  path_ = pattern;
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
