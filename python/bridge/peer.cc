#include "bridge/peer.h"

#include "hone/core/fail.h"

namespace hone::bridge {
namespace {

/// Each comes before those that it derives from.
template <class... Kinds>
struct Failures {
  static size_t kind_of(const std::exception& error) {
    const std::array matches{(dynamic_cast<const Kinds*>(&error) != nullptr)...};
    return std::ranges::find(matches, true) - matches.begin();
  }
  [[noreturn]] static void raise(size_t kind, const std::string& text) {
    ((kind-- == 0 ? throw Kinds(text) : void()), ...);
    throw Error(text);
  }
};
using Failure = Failures<UsageError, Refusal, Halt>;

}  // namespace

Json Peer::call(const std::string& name, Json arguments) {
  std::unique_lock turn(turn_);
  send({{"call", name}, {"arguments", std::move(arguments)}});
  Json message = receive();
  for (; message.contains("call"); message = receive()) {
    turn.unlock();  // The handler may wait for threads that make calls of their own.
    const Json reply = answer(message);
    turn.lock();
    send(reply);
  }
  if (message.contains("error")) Failure::raise(message.at("kind"), message.at("error"));
  return std::move(message.at("result"));
}

void Peer::serve() { send(answer(receive())); }

Json Peer::answer(const Json& message) const try {
  return {{"result", handlers.at(message.at("call"))(message.at("arguments"))}};
} catch (const std::exception& error) {
  return {{"error", message_of(error)}, {"kind", Failure::kind_of(error)}};
}

void Peer::send(const Json& message) const {
  std::string bytes;
  Json::to_cbor(message, bytes);
  channel_.send(bytes);
}

Json Peer::receive() const {
  await_();
  const std::optional<std::string> bytes = channel_.receive();
  if (!bytes) fail<Halt>("the compiler's process has ended");
  return Json::from_cbor(*bytes);
}

}  // namespace hone::bridge
