#pragma once
#include "connection.h"
#include "hone/runtime/device.h"

namespace hone {

/// What a runner on `device` tells its clients. Throws `Error` if there is no such device.
RunnerInfo describe_runner(const DeviceChoice& device);

/// Serves every client that knows the listener's token, until the process is ended.
[[noreturn]] void serve_clients(Listener& listener, const DeviceChoice& device,
                                const RunnerInfo& info);

}  // namespace hone
