#pragma once
// Calls between Python's process and the compiler's. The compiler runs apart so that its LLVM and
// protobuf never meet those of another package, and asks Python for the parts that the user wrote.
#include <functional>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>

#include "child_process.h"

namespace hone::bridge {

using Json = nlohmann::json;

/// One end of a channel. Until a call is answered, its caller serves those that come the other way.
/// Threads take turns; at most one of their calls at a time may lead to such further calls.
class Peer {
 public:
  /// `await` returns once the channel has news.
  explicit Peer(
      const Channel& channel, std::function<void()> await = [] {})
      : channel_(channel), await_(std::move(await)) {}

  /// Throws what the handler threw, or `Halt` if the other end has gone.
  Json call(const std::string& name, Json arguments = {});
  /// Serves the other end's first call.
  void serve();

  std::map<std::string, std::function<Json(const Json& arguments)>> handlers;

 private:
  void send(const Json& message) const;
  [[nodiscard]] Json receive() const;
  [[nodiscard]] Json answer(const Json& message) const;

  const Channel& channel_;
  std::function<void()> await_;
  std::mutex turn_;
};

}  // namespace hone::bridge
