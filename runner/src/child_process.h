#pragma once
#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "hone/core/descriptor.h"

namespace hone {

/// Messages between a parent and its child, over a socket that nobody else can open.
class Channel {
 public:
  Channel() = default;
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// A child's end. From now on the process exits when its parent ends, whatever it is doing.
  static Channel to_parent();

  /// A peer that has gone shows in the next `receive`.
  void send(std::string_view message) const;
  /// Nothing if the peer has gone, or stays silent for `seconds`.
  [[nodiscard]] std::optional<std::string> receive(std::optional<double> seconds = {}) const;
  /// Whether, within `seconds`, a message begins or the peer goes.
  [[nodiscard]] bool has_news(double seconds) const;

 private:
  Descriptor socket_;
};

/// A spawned program in a process group of its own, with a Channel as its standard input.
/// It is killed when this object is destroyed.
class ChildProcess {
 public:
  /// Throws Error.
  ChildProcess(const std::filesystem::path& program, std::string argument);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  [[nodiscard]] const Channel& channel() const { return channel_; }
  /// Sends it SIGINT.
  void interrupt() const;
  /// Kills it unless it has ended, and returns its status as `waitpid` gives it.
  int stop();

 private:
  Channel channel_;
  pid_t id_ = 0;
};

/// "was killed by signal 11 (Segmentation fault)", "exited with status 1".
std::string describe_ending(int wait_status);

// The arguments with which tune-runner is started as a child.
inline constexpr const char* local_runner_flag = "--serve-parent";
inline constexpr const char* worker_flag = "--worker";

}  // namespace hone
