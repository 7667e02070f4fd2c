#pragma once
#include <fmt/core.h>

#include "hone/core/printable.h"
#include "hone/error.h"

namespace hone {

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> message, const Args&... args) {
  throw Exception(fmt::vformat(message, fmt::make_format_args(args...)));
}

/// Refuses the request unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) fail<Refusal>(message, args...);
}

/// Reports a bug unless `condition` holds.
template <class... Args>
void ensure(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) fail<Bug>(message, args...);
}

/// What to tell the user of any exception.
inline std::string message_of(const std::exception& failure) {
  const bool is_bug = dynamic_cast<const std::logic_error*>(&failure) != nullptr;
  return std::string(is_bug ? "this is a bug in Hone: " : "") + failure.what();
}

}  // namespace hone
