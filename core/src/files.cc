#include "hone/core/files.h"

#include <fcntl.h>
#include <strings.h>

#include <array>

#include "hone/core/descriptor.h"
#include "hone/core/fail.h"

namespace hone {

std::string read_whole_file(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  std::array<char, 16384> chunk{};
  while (true) {
    const ssize_t count = file ? read(file.get(), chunk.data(), chunk.size()) : -1;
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
