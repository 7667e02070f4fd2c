#pragma once

namespace hone {

/// How long this process's threads, added up, have been ready to run with no core free. It is 0
/// where the kernel does not count that.
double seconds_without_a_core();

}  // namespace hone
