#pragma once
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "hone/core/fail.h"

namespace hone {

/// Starts a program in a group of its own, as a shell would, with its output in existing files.
inline pid_t spawn(std::vector<std::string> words, const std::string& out, const std::string& err) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_NOCTTY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error = posix_spawnp(&process, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  ensure(error == 0, "cannot start {}", words[0]);
  return process;
}

/// The exit status, or minus the signal that ended it.
inline int wait_for_end(pid_t process) {
  int status = 0;
  waitpid(process, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/// Throws if that takes so long that something must hang.
template <class Condition>
void wait_until(const Condition& condition) {
  using namespace std::chrono;
  for (const auto deadline = steady_clock::now() + 2min; !condition();) {
    ensure(steady_clock::now() < deadline, "what a test waits for does not happen");
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace hone
