#include "files.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "hone/core/descriptor.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/overloaded.h"
#include "hone/core/parallel.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Returns false if the file is gone.
template <class Accept>
bool for_each_line(const fs::path& file, const Accept& accept) {
  constexpr size_t block = size_t{128} << 10;
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened) {
    const int reason = errno;
    std::error_code error;
    // A new file is empty until its writer has made it readable by others.
    if (reason == EACCES && fs::is_empty(file, error)) return true;
    if (is_gone(reason) || is_gone(error.value())) return false;
    fail("cannot read {}: {}", file.string(), std::generic_category().message(reason));
  }
  std::string buffer(block, '\0');
  for (size_t held = 0;;) {
    if (held == buffer.size()) buffer.resize(2 * held);
    const ssize_t got = ::read(opened.get(), &buffer[held], buffer.size() - held);
    if (got < 0 && is_gone(errno)) return false;
    if (got < 0) fail("cannot read {}: {}", file.string(), errno_text());
    std::string_view rest(buffer.data(), held + got);
    if (got == 0) {
      accept(rest);
      return true;
    }
    for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      accept(rest.substr(0, end));
      rest.remove_prefix(end + 1);
    }
    held = rest.size();
    std::memmove(buffer.data(), rest.begin(), held);
  }
}

/// The line without what editors and other systems put around it. Empty if it is blank.
std::string_view content_of(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  constexpr std::string_view white_space = " \t\r";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  line.remove_prefix(std::min(line.find_first_not_of(white_space), line.size()));
  return line.substr(0, line.find_last_not_of(white_space) + 1);
}

bool is_wanted(const Line& line, const KeyFilter& wanted) {
  return std::visit(
      Overloaded{[&](const Record& record) { return wanted(record.key, true); },
                 [&](const WorkloadEntry& workload) { return wanted(workload.key, false); },
                 [](const auto&) { return true; }},
      line);
}

std::optional<FileContents> read_file(const fs::path& file, const KeyFilter& wanted) {
  FileContents contents;
  bool versioned = false;
  int64_t number = 0;
  const bool exists = for_each_line(file, [&](std::string_view raw) {
    ++number;
    const std::string_view text = content_of(raw);
    if (text.empty()) return;
    contents.is_foreign = !versioned;
    const auto key = leading_key(text);
    if (key && !wanted(*key, is_plainly_record(text))) return;
    Line line = parse_line(text);
    if (const auto* format = std::get_if<FormatLine>(&line)) {
      if (format->version > database_format) {
        fail("{} has database format {}, but Hone {} reads formats up to {}; upgrade Hone",
             file.string(), format->version, HONE_VERSION, database_format);
      }
      versioned = true;
      contents.is_foreign = false;
      return;
    }
    if (!versioned && !std::holds_alternative<UnreadableLine>(line)) {
      line = UnreadableLine{"no format line comes before it"};
    }
    if (is_wanted(line, wanted)) {
      contents.lines.push_back({std::move(line), std::string(text), number});
    }
  });
  return exists ? std::optional(std::move(contents)) : std::nullopt;
}

bool comes_from_compaction(const fs::path& file) {
  const std::string name = file.filename();
  return name.starts_with(sealed_prefix) || name.starts_with(compacted_prefix);
}

}  // namespace

Files record_files(const fs::path& folder) {
  std::error_code error;
  Files files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".jsonl") files.push_back(entry.path());
  }
  if (error) fail("cannot read the database {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

FolderContents read_files(const Files& files, const KeyFilter& wanted) {
  std::vector<std::optional<FileContents>> read(files.size());
  parallel_for(files.size(), [&](size_t i) { read[i] = read_file(files[i], wanted); });
  FolderContents contents;
  for (size_t i = 0; i < files.size(); ++i) {
    if (read[i]) contents.emplace(files[i], std::move(*read[i]));
  }
  return contents;
}

// Compaction removes a file only after its records are in another. So nothing has been missed once
// two listings in a row show no file that has vanished, and no new one from a compaction.
FolderContents read_folder(const fs::path& folder, const KeyFilter& wanted) {
  constexpr int most_listings = 1000;
  Files listed = record_files(folder);
  FolderContents contents;
  for (int listing = 0; listing < most_listings; ++listing) {
    std::erase_if(contents, [&](const auto& entry) {
      return !std::ranges::binary_search(listed, entry.first);
    });
    Files unread = listed;
    std::erase_if(unread, [&](const fs::path& file) { return contents.contains(file); });
    contents.merge(read_files(unread, wanted));

    const Files before = std::exchange(listed, record_files(folder));
    Files added;
    std::ranges::set_difference(listed, before, std::back_inserter(added));
    if (contents.size() == before.size() && std::ranges::includes(listed, before) &&
        std::ranges::none_of(added, comes_from_compaction)) {
      return contents;
    }
  }
  const auto missing =
      std::ranges::find_if(listed, [&](const fs::path& file) { return !contents.contains(file); });
  fail("cannot read {}: files are listed there that cannot be found",
       (missing == listed.end() ? folder : *missing).string());
}

std::vector<KeyFilter> parts_of(const Files& files) {
  constexpr uintmax_t part_bytes = uintmax_t{256} << 20;
  uintmax_t bytes = 0;
  for (const fs::path& file : files) {
    std::error_code gone;
    const uintmax_t size = fs::file_size(file, gone);
    if (!gone) bytes += size;
  }
  const size_t count = bytes / part_bytes + 1;
  std::vector<KeyFilter> parts;
  parts.reserve(count);
  for (size_t part = 0; part < count; ++part) {
    parts.emplace_back([=](std::string_view key, bool /*is_record*/) {
      return std::hash<std::string_view>()(key) % count == part;
    });
  }
  return parts;
}

}  // namespace hone
