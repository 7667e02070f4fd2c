// No system call replaces two files, so a model is written into a temporary folder, and then:
//   1. That folder is renamed to the stage, .X.hone-stage. This fails while another model is there.
//   2. The library moves to X.so. The runtime finds its weights on the stage.
//   3. The weights move to X.weights, and the empty stage is removed.
// Whoever finds the stage taken does steps 2 and 3 for its owner, alive or dead. So nobody waits,
// and no lock is needed, which a file server might not honour. Files move by the descriptor of
// their folder, so a process that is late finds them gone, and never moves those of a later model.
#include "pending_model.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <tuple>

#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/output_file.h"
#include "hone/runtime/weights.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr const char* staged_library = "library";

/// Lets those who may load or replace a model in `parent` do the same to one in `folder`.
void share_like(const fs::path& parent, const Descriptor& folder) {
  struct stat status{};
  if (stat(parent.c_str(), &status) != 0) return;
  if ((status.st_mode & S_ISVTX) != 0) status.st_mode &= ~(S_IWGRP | S_IWOTH);
  // Either may fail: this user need not be in that group, and some file systems have no
  // permissions.
  std::ignore = fchown(folder.get(), -1, status.st_gid);
  fchmod(folder.get(), status.st_mode | S_IRWXU);
}

/// Does nothing if another process has moved it.
void move_out(const Descriptor& folder, const char* name, const fs::path& destination) {
  if (renameat(folder.get(), name, AT_FDCWD, destination.c_str()) != 0 && !is_gone(errno)) {
    fail("cannot write {}: {}", destination.string(), errno_text());
  }
  sync_folder(destination.parent_path());
}

/// Whether the library's manifest has the hash of the weights on the stage.
bool needs_staged_weights(const fs::path& library) {
  const std::optional<std::string> hash =
      hash_in_weights_file(stage_path(library) / staged_weights);
  return hash && fs::exists(library) && read_whole_file(library).find(*hash) != std::string::npos;
}

}  // namespace

PendingModel::PendingModel(const fs::path& library)
    : library_(fs::absolute(library)),
      stage_(stage_path(library_)),
      folder_(make_temporary(library_.parent_path(), fs::file_type::directory)) {
  share_like(library_.parent_path(), folder_.descriptor);
}

PendingModel::~PendingModel() {
  std::error_code ignored;
  fs::remove_all(folder_.path, ignored);
}

fs::path PendingModel::weights_file() const { return folder_.path / staged_weights; }

void PendingModel::write_library(std::string_view image) const {
  NewFile file(folder_.path / staged_library);
  file.write(image);
  file.sync();
}

void PendingModel::commit() {
  take_the_stage();
  try {
    move_out(folder_.descriptor, staged_library, library_);
  } catch (const Error&) {
    // The model can be withdrawn only if nobody else has moved its library.
    if (unlinkat(folder_.descriptor.get(), staged_library, 0) == 0) {
      unlinkat(folder_.descriptor.get(), staged_weights, 0);
      rmdir(stage_.c_str());
    }
    throw;
  }
  try {
    move_out(folder_.descriptor, staged_weights, weights_path(library_));
  } catch (const Error& error) {
    fail("{}; the new model loads here, from {}, but compile it again before you ship it",
         error.what(), stage_.string());
  }
  rmdir(stage_.c_str());
}

void PendingModel::take_the_stage() const {
  constexpr int most_attempts = 1000;
  for (int attempt = 1; std::rename(folder_.path.c_str(), stage_.c_str()) != 0; ++attempt) {
    if ((errno != ENOTEMPTY && errno != EEXIST) || attempt == most_attempts) {
      fail("cannot write {} by way of {}: {}", library_.string(), stage_.string(), errno_text());
    }
    finish_predecessor();
  }
  sync_folder(library_.parent_path());
}

void PendingModel::finish_predecessor() const {
  const Descriptor folder(open(stage_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder && is_gone(errno)) return;
  if (!folder) fail("cannot read {}: {}", stage_.string(), errno_text());
  move_out(folder, staged_library, library_);
  // It does not if the model was withdrawn, or if the user has since put another in its place.
  if (needs_staged_weights(library_)) {
    move_out(folder, staged_weights, weights_path(library_));
  } else {
    unlinkat(folder.get(), staged_weights, 0);
  }
  rmdir(stage_.c_str());
}

}  // namespace hone
