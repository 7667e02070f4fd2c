#pragma once
// Writing files so that a failure is always reported, and never leaves half a result.
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "hone/core/descriptor.h"

namespace hone {

/// "host-pid-random": a file name that no other process, on any machine, will choose.
std::string unique_name();

/// Clears the temporary files that dead processes left in `folder`. Throws `Error` unless a file
/// can be made there.
void prepare_folder(const std::filesystem::path& folder);
/// Creates `folder` and its parents if they are missing, then does `prepare_folder`.
void make_writable_folder(const std::filesystem::path& folder);

/// Puts the names in `folder` on disk.
void sync_folder(const std::filesystem::path& folder);

struct Temporary;

/// A file that did not exist before, written without buffering. Every failure throws `Error`.
class NewFile {
 public:
  explicit NewFile(std::filesystem::path path);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Returns once the contents and the name are on disk. A full disk may show only here.
  void sync();
  /// Lets everyone who may read the folder read this file, whatever the umask.
  void share_with_folder() const;
  /// Whether nobody has renamed or removed it. On NFS too, the answer is not a cached one.
  [[nodiscard]] bool has_its_name() const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 protected:
  explicit NewFile(Temporary file);

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  bool name_synced_ = false;
};

/// A file that replaces `destination` in one step, by `commit`, or else leaves no trace.
class PendingFile : public NewFile {
 public:
  explicit PendingFile(const std::filesystem::path& destination);
  ~PendingFile();

  void commit();

 private:
  std::filesystem::path destination_;
};

}  // namespace hone
