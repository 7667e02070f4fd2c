#include "output_arrays.h"

#include <deque>

#include "hone/cli/npy.h"
#include "hone/core/fail.h"
#include "hone/core/output_file.h"
#include "hone/core/overwrite_guard.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Whether `file` is somebody else's, but has this very array, so that it can simply stay.
bool is_foreign_copy(const fs::path& file, const Array& array) try {
  if (is_npy_by_hone(file)) return false;
  const Array held = read_npy(file, array.type);
  return held.type == array.type && held.shape == array.shape && held.bytes == array.bytes;
} catch (const Error&) {
  return false;
}

}  // namespace

std::vector<std::string> write_outputs(const fs::path& folder, const std::vector<Array>& outputs,
                                       std::vector<fs::path> inputs) {
  make_writable_folder(folder);
  const OverwriteGuard guard(std::move(inputs), "give another folder with --output-dir");
  std::vector<std::string> paths;
  std::deque<PendingFile> files;
  for (const Array& output : outputs) {
    const fs::path path = paths.emplace_back(folder / fmt::format("output_{}.npy", paths.size()));
    guard.check_named(path);
    if (is_foreign_copy(path, output)) continue;
    guard.check_implied(path, is_npy_by_hone);
    PendingFile& file = files.emplace_back(path);
    file.write(npy_header(output));
    file.write(npy_elements(output));
    file.sync();
  }
  for (PendingFile& file : files) file.commit();
  return paths;
}

}  // namespace hone
