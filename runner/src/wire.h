#pragma once
// The messages of the protocol, and their encoding. docs/runner.md describes both.
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hone/runner/messages.h"

namespace hone {

inline constexpr uint32_t protocol_version = 2;
/// The limit of a runner's own messages, and unless it says otherwise, of those that it takes.
inline constexpr uint32_t max_message_bytes = uint32_t{64} << 20U;
/// While a request waits or runs, the runner sends an empty message this often.
inline constexpr std::chrono::milliseconds heartbeat_period{250};

struct Request {
  RunnerTask task;
  RunnerProgram candidate;
  std::optional<RunnerProgram> control;
  Effort effort = Effort::Search;
  double kernel_deadline = 0;
  double reference_deadline = 0;
  bool operator==(const Request&) const = default;
};

struct Reply {
  /// Why the request could not be served, or empty.
  std::string error;
  Measurement measurement;
};

/// What a worker tells its supervisor while it serves a request.
struct WorkerNote {
  enum class Kind : uint8_t {
    RunningReference,  // these three say what to blame if the worker dies
    RunningControl,
    RunningCandidate,
    Remember,  // keep `data` under `key`
    Recall,    // send back what was kept under `key`, or an empty frame
    Finished,  // `data` is the Reply
  };
  Kind kind = Kind::Finished;
  std::string key;
  std::string data;
};

/// For RunnerInfo, RunnerTask, Request, Reply and WorkerNote.
template <class Message>
std::string encode(const Message& message);
/// Throws Error for another version, or for bytes that are not exactly one such message.
template <class Message>
Message decode(std::string_view bytes);

/// Throws Error if a size, range, count or deadline makes no sense.
void validate(const Request& request);

}  // namespace hone
