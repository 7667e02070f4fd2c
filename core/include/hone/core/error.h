#pragma once
#include <fmt/core.h>

#include <stdexcept>

namespace hone {

/// Something the user can act on: a bad file, a missing folder, an unsupported model.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A flag or argument that makes no sense.
struct UsageError : Error {
  using Error::Error;
};

/// A request that does not apply, such as a schedule step or a formula. The search expects these.
struct Refusal : Error {
  using Error::Error;
};

/// Ends all work and not only the task at hand, as a full disk does.
struct Halt : Error {
  using Error::Error;
};

/// The stop flag ended work that has no partial result.
struct Interrupted : Halt {
  Interrupted() : Halt("interrupted") {}
};

/// A broken invariant of Hone's own. It is never swallowed.
struct Bug : std::logic_error {
  using std::logic_error::logic_error;
};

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

}  // namespace hone
