#pragma once
#include <atomic>

namespace hone {

/// From now on, SIGINT and SIGTERM set the returned flag instead of ending the process.
const std::atomic<bool>& catch_stop_signals();

/// The signal that set the flag, or 0.
int caught_signal();

}  // namespace hone
