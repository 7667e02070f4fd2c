#include "hone/core/files.h"

#include <fcntl.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "hone/core/descriptor.h"
#include "hone/core/fail.h"

namespace hone {

std::string read_whole_file(const std::filesystem::path& path) {
  return read_start_of_file(path, SIZE_MAX);
}

std::string read_start_of_file(const std::filesystem::path& path, size_t bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  std::array<char, 16384> chunk{};
  while (true) {
    const size_t wanted = std::min(chunk.size(), bytes - contents.size());
    const ssize_t count = file ? read(file.get(), chunk.data(), wanted) : -1;
    if (count == 0) return contents;
    if (count > 0) contents.append(chunk.data(), count);
    if (count < 0 && (!file || errno != EINTR))
      fail("cannot read {}: {}", path.string(), errno_text());
  }
}

bool is_json_file(std::string_view name) {
  constexpr std::string_view ending = ".json";
  return name.size() >= ending.size() &&
         strncasecmp(&name[name.size() - ending.size()], ending.data(), ending.size()) == 0;
}

}  // namespace hone
