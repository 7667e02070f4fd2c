#pragma once
#include <atomic>
#include <optional>

namespace hone {

/// From now on, SIGINT and SIGTERM set the returned flag instead of ending the process.
/// With `grace_seconds`, the process ends that much later whatever it is doing.
const std::atomic<bool>& catch_stop_signals(unsigned grace_seconds = 0);

/// 128 plus the signal that set the flag, if one did.
std::optional<int> signal_exit_status();

}  // namespace hone
