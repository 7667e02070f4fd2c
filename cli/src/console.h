#pragma once
// Standard error: messages, and below them, on a terminal, lines that are redrawn in place.
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// Prints "label: text". It takes the place of any live lines.
void print_message(std::string_view label, std::string_view text);

bool console_is_terminal();
/// Replaces the live lines by as much of `lines` as fits on the terminal.
void draw_live_lines(const std::vector<std::string>& lines);

}  // namespace hone
