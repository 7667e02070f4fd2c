#include "console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace hone {
namespace {

std::mutex console_mutex;
size_t live_line_count = 0;

/// A closed standard error is no reason to stop the work, so failures are ignored.
void replace_live_lines(const std::string& text, size_t live_lines = 0) {
  const std::scoped_lock lock(console_mutex);
  const std::string erase =
      live_line_count == 0 ? "" : fmt::format("\r\33[{}A\33[J", live_line_count);
  std::fputs((erase + text).c_str(), stderr);
  live_line_count = live_lines;
}

winsize terminal_size() {
  winsize size{};
  const bool known =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

}  // namespace

void print_message(std::string_view label, std::string_view text) {
  replace_live_lines(fmt::format("{}: {}\n", label, text));
}

bool console_is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void draw_live_lines(const std::vector<std::string>& lines) {
  // A line that wraps or scrolls away could not be erased.
  const winsize size = terminal_size();
  const size_t count = std::min<size_t>(lines.size(), size.ws_row - 1);
  std::string text;
  for (size_t i = 0; i < count; ++i) text += lines[i].substr(0, size.ws_col - 1) + "\n";
  replace_live_lines(text, count);
}

}  // namespace hone
