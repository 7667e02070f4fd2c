#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "hone/runner/client.h"
#include "wire.h"

namespace hone {

/// The peer was silent until the deadline.
struct ConnectionTimeout : ConnectionError {
  using ConnectionError::ConnectionError;
};

/// The numeric addresses that a name stands for. Throws ConnectionError if there is none.
std::vector<Endpoint> addresses_of(const Endpoint& endpoint);

/// Messages over TLS with a pre-shared key. Each call gives up after `seconds` without progress,
/// and throws ConnectionError on any failure, after which the connection is of no use.
class Connection {
 public:
  /// Connects, as a client, to a peer that proves it knows `token`. Once `should_stop` holds, this
  /// and every later call throws Interrupted rather than wait.
  Connection(const Endpoint& endpoint, std::string_view token, double seconds,
             std::function<bool()> should_stop = {});
  Connection(Connection&&) noexcept;
  Connection& operator=(Connection&&) noexcept;
  ~Connection();

  /// What a server must do first: makes the client prove that it knows the listener's token.
  void authenticate_client(double seconds);

  void send(std::string_view message, double seconds);
  std::string receive(double seconds, uint32_t most_bytes = max_message_bytes);

 private:
  friend class Listener;
  class State;
  explicit Connection(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

class Listener {
 public:
  /// Port 0 takes any free port. Throws Error.
  Listener(const Endpoint& endpoint, std::string token);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] Endpoint endpoint() const;
  Connection accept();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
