#include "onnx/external_data.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include "hone/core/fail.h"
#include "hone/core/parse_number.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Entries = std::map<std::string, std::string>;

int64_t number_entry(const Entries& entries, const std::string& key, int64_t otherwise) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return otherwise;
  const std::string& text = entry->second;
  const int64_t value = parse_number<int64_t>(text).value_or(-1);
  if (value < 0) fail("its external data has the invalid {} '{}'", key, text);
  return value;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The folder of `path`, and of each link and file that it leads to. It must lead to a file.
std::vector<fs::path> folders_along(fs::path path) {
  std::vector folders{fs::canonical(path.parent_path())};
  while (fs::is_symlink(path)) {
    path = folders.back() / fs::read_symlink(path);
    folders.push_back(fs::canonical(path.parent_path()));
  }
  return folders;
}

/// Whether both are files of one repository in Hugging Face's cache. Each is then a link into
/// CACHE/REPOSITORY/blobs, where there is the file, or a further link into CACHE/blobs/PREFIX.
bool are_cached_together(const fs::path& model, const fs::path& data) {
  const std::vector<fs::path> of_data = folders_along(data);
  return std::ranges::any_of(folders_along(model), [&](const fs::path& blobs) {
    const fs::path store = blobs.parent_path().parent_path() / "blobs";
    return blobs.filename() == "blobs" && std::ranges::count(of_data, blobs) > 0 &&
           (of_data.back() == blobs || of_data.back().parent_path() == store);
  });
}

fs::path locate(const fs::path& model, const Entries& entries) {
  const auto entry = entries.find("location");
  if (entry == entries.end() || entry->second.empty()) fail("its external data has no location");
  const std::string& name = entry->second;
  const fs::path location = name;
  if (location.is_absolute() || std::ranges::count(location, fs::path("..")) > 0) {
    fail("its external data '{}' is outside the model's folder", name);
  }
  std::error_code error;
  const fs::path folder = fs::absolute(model).parent_path();
  fs::path file = fs::canonical(folder / location, error);
  if (error) fail("cannot open its external data '{}': {}", name, error.message());
  // A download cache links both the model and its data into a store.
  if (!lies_in(file, fs::canonical(folder, error)) &&
      !lies_in(file, fs::canonical(model, error).parent_path()) &&
      !are_cached_together(fs::absolute(model), folder / location)) {
    fail("its external data '{}' is a link to a file outside the model's folder", name);
  }
  return file;
}

}  // namespace

ExternalData::ExternalData(const fs::path& model, const Entries& entries, int64_t bytes)
    : file_(locate(model, entries)), offset_(number_entry(entries, "offset", 0)) {
  if (const int64_t length = number_entry(entries, "length", bytes); length != bytes) {
    fail("its shape needs {} bytes, but its external data has length {}", bytes, length);
  }
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(file_, error));
  if (error) fail("cannot open its external data '{}': {}", file_.string(), error.message());
  if (size - offset_ < bytes) {
    fail(
        "its external data '{}' is too short: it needs {} bytes from offset {}, and the file has "
        "{}",
        file_.string(), bytes, offset_, size);
  }
}

void ExternalData::read(std::span<std::byte> bytes) const {
  std::ifstream stream(file_, std::ios::binary);
  stream.seekg(offset_);
  stream.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  if (!stream) {
    fail("cannot read {} bytes from offset {} of '{}'", bytes.size(), offset_, file_.string());
  }
}

}  // namespace hone
