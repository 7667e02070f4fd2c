#include "child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "hone/core/clock.h"
#include "hone/core/fail.h"

namespace hone {
namespace {

using Deadline = std::optional<Clock::time_point>;

bool await(int socket, short events, Deadline deadline) {
  while (true) {
    int64_t milliseconds = -1;
    if (deadline) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
      milliseconds = std::clamp<int64_t>(left.count(), 0, INT32_MAX);
    }
    pollfd request = {socket, events, 0};
    const int ready = poll(&request, 1, static_cast<int>(milliseconds));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

bool read_all(int socket, char* bytes, size_t count, Deadline deadline) {
  while (count > 0) {
    const ssize_t got = await(socket, POLLIN, deadline) ? read(socket, bytes, count) : 0;
    if (got <= 0) return false;
    bytes += got;
    count -= got;
  }
  return true;
}

void write_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return;
    bytes.remove_prefix(sent);
  }
}

/// Returns an error number. The child inherits no descriptor but standard error, and no signal
/// state.
int spawn(pid_t& id, const std::filesystem::path& program, std::string argument, int input) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string name = program.filename();
  const std::array<char*, 3> arguments = {name.data(), argument.data(), nullptr};
  const int error =
      posix_spawn(&id, program.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

// PR_SET_PDEATHSIG would not do: it fires when the parent's spawning thread ends.
Channel Channel::to_parent() {
  std::thread([] {
    await(STDIN_FILENO, POLLRDHUP, std::nullopt);
    _exit(0);
  }).detach();
  return Channel(Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)));
}

void Channel::send(std::string_view message) const {
  const uint64_t size = message.size();
  std::string frame(reinterpret_cast<const char*>(&size), sizeof size);
  write_all(socket_.get(), frame.append(message));
}

std::optional<std::string> Channel::receive(std::optional<double> seconds) const {
  const Deadline deadline = seconds ? Deadline(deadline_in(*seconds)) : std::nullopt;
  uint64_t size = 0;
  if (!read_all(socket_.get(), reinterpret_cast<char*>(&size), sizeof size, deadline)) return {};
  std::string message(size, '\0');
  if (!read_all(socket_.get(), message.data(), size, deadline)) return {};
  return message;
}

bool Channel::has_news(double seconds) const {
  return await(socket_.get(), POLLIN, deadline_in(seconds));
}

ChildProcess::ChildProcess(const std::filesystem::path& program, std::string argument) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot start {}: {}", program.string(), errno_text());
  }
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor child_end(ends[1]);
  if (const int error = spawn(id_, program, std::move(argument), child_end.get())) {
    fail("cannot start {}: {}", program.string(), std::generic_category().message(error));
  }
}

void ChildProcess::interrupt() const {
  if (id_ != 0) kill(id_, SIGINT);
}

int ChildProcess::stop() {
  int status = 0;
  if (id_ == 0) return status;
  kill(id_, SIGKILL);
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return status;
}

std::string describe_ending(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  }
  return fmt::format("was killed by signal {} ({})", WTERMSIG(wait_status),
                     strsignal(WTERMSIG(wait_status)));
}

}  // namespace hone
