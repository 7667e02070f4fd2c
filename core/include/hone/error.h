#pragma once
// What Hone throws. `what()` is a sentence for people, whose wording may change.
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

/// Ends a whole run of tuning, and not only the task at hand, as a full disk does.
struct Halt : Error {
  using Error::Error;
};

/// The stop flag ended work that has no partial result.
struct Interrupted : Halt {
  Interrupted() : Halt("interrupted") {}
};

/// A broken invariant of Hone's own, or a broken precondition, such as an index out of range. It is
/// never swallowed.
struct Bug : std::logic_error {
  using std::logic_error::logic_error;
};

}  // namespace hone
