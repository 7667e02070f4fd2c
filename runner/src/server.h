#pragma once
#include "connection.h"
#include "hone/runtime/device.h"

namespace hone {

struct ServerLimits {
  double connections = 64;
  double message_mib = max_message_bytes >> 20U;
  // In seconds.
  double handshake = 5;
  double send = 60;
  double idle = 600;

  /// Applies "NAME=NUMBER". Throws UsageError.
  void set(std::string_view assignment);
};

/// What a runner on `device` tells its clients. Throws `Error` if there is no such device.
RunnerInfo describe_runner(const DeviceChoice& device);

/// Serves every client that knows the listener's token, until the process is ended.
[[noreturn]] void serve_clients(Listener& listener, const DeviceChoice& device, RunnerInfo info,
                                const ServerLimits& limits = {});

}  // namespace hone
