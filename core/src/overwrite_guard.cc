#include "hone/core/overwrite_guard.h"

#include "hone/core/fail.h"

namespace hone {

namespace fs = std::filesystem;

void OverwriteGuard::check_named(const fs::path& output) const {
  std::error_code ignored;  // what cannot be looked at cannot be written, and that tells the cause
  if (!fs::exists(output, ignored)) return;
  // /dev/stdout is a link into /proc, and may lead on to an ordinary file.
  if (!fs::is_regular_file(output, ignored) ||
      fs::read_symlink(output, ignored).string().starts_with("/proc/")) {
    fail("cannot write {}: it is not an ordinary file; {}", output.string(), way_out_);
  }
  for (const fs::path& input : inputs_) {
    if (!fs::equivalent(output, input, ignored)) continue;
    fail("cannot write {}: that would replace the input {}; {}", output.string(), input.string(),
         way_out_);
  }
}

void OverwriteGuard::check_implied(const fs::path& output,
                                   const std::function<bool(const fs::path&)>& is_by_hone) const {
  check_named(output);
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(output, ignored))) return;
  if (fs::exists(output, ignored) && is_by_hone(output)) return;
  fail(
      "cannot write {}: that would replace a file that Hone does not know as its own; move it "
      "away, or {}",
      output.string(), way_out_);
}

}  // namespace hone
