#pragma once
#include <mutex>
#include <optional>
#include <string>

#include "child_process.h"
#include "hone/runtime/device.h"
#include "recent_cache.h"
#include "wire.h"

namespace hone {

/// Has requests served by a worker process, which it replaces after any failure.
class Supervisor {
 public:
  explicit Supervisor(DeviceChoice device) : device_(device) {}

  /// Answers an encoded Request. Callers take turns, so that no two time at once.
  Reply serve(const std::string& message);

 private:
  /// Nothing if the worker had died before it began on this request, or deserves a second attempt.
  std::optional<Reply> attempt(const std::string& message, const Request& request, bool is_last);

  DeviceChoice device_;
  std::mutex turn_;
  std::optional<ChildProcess> worker_;
  /// What slow references computed, kept here so that it outlives workers.
  RecentCache<std::string> remembered_{int64_t{192} << 20};
};

}  // namespace hone
