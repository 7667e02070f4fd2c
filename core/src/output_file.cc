#include "hone/core/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>

#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/core/temporaries.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) { return fs::absolute(file).parent_path(); }

}  // namespace

std::string unique_name() {
  return fmt::format("{}-{}-{:08x}", host_name(), ::getpid(), std::random_device()());
}

void prepare_folder(const fs::path& folder) {
  clear_abandoned(folder);
  // Permission bits say nothing of read-only mounts or of what a file server will allow, so try.
  const PendingFile probe(folder / "probe");
}

void make_writable_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
  prepare_folder(folder);
}

// Some file systems cannot sync a folder, and need not, so a failure here means nothing.
void sync_folder(const fs::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened) ::fsync(opened.get());
}

NewFile::NewFile(Temporary file)
    : path_(std::move(file.path)), descriptor_(std::move(file.descriptor)) {}

NewFile::NewFile(fs::path path)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (!descriptor_) {
    const std::string reason = errno_text();
    fail("cannot write to the folder {}: {}", folder_of(path_).string(), reason);
  }
}

void NewFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      fail("cannot write {}: {}", path_.string(), errno_text());
    }
  }
}

void NewFile::sync() {
  if (::fsync(descriptor_.get()) != 0) fail("cannot write {}: {}", path_.string(), errno_text());
  if (!name_synced_) sync_folder(folder_of(path_));
  name_synced_ = true;
}

void NewFile::share_with_folder() const {
  struct stat folder{};
  struct stat file{};
  if (::stat(folder_of(path_).c_str(), &folder) != 0 || ::fstat(descriptor_.get(), &file) != 0)
    return;
  // Either may fail: this user need not be in that group, and some file systems have no
  // permissions.
  std::ignore = ::fchown(descriptor_.get(), -1, folder.st_gid);
  ::fchmod(descriptor_.get(), file.st_mode | (folder.st_mode & (S_IRGRP | S_IROTH)));
}

// Only an exclusive creation is sure to reach the file server.
bool NewFile::has_its_name() const {
  const Descriptor probe(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!probe) return errno == EEXIST;
  ::unlink(path_.c_str());
  return false;
}

PendingFile::PendingFile(const fs::path& destination)
    : NewFile(make_temporary(folder_of(destination), fs::file_type::regular)),
      destination_(destination) {}

PendingFile::~PendingFile() { ::unlink(path().c_str()); }

void PendingFile::commit() {
  sync();
  std::error_code error;
  fs::rename(path(), destination_, error);
  if (error) fail("cannot write {}: {}", destination_.string(), error.message());
  sync_folder(folder_of(destination_));
}

}  // namespace hone
