#pragma once
// Commands that go one file-system call at a time, so that a test decides what happens in between.
#include <csignal>
#include <optional>

#include "command_fixture.h"
#include "support/process.h"

namespace hone {

/// A process that has fixtures/stepper.cc in it. It is killed with this object.
class Stepped {
 public:
  explicit Stepped(pid_t process) : process_(process) { wait(); }
  Stepped(const Stepped&) = delete;
  Stepped& operator=(const Stepped&) = delete;
  ~Stepped() { kill(); }

  /// Whether it stands before a step, and has not ended.
  [[nodiscard]] bool is_alive() const { return !status_; }

  /// Lets it take so many steps, and returns `is_alive`.
  bool advance(int steps = 1) {
    for (; steps > 0 && is_alive(); --steps) {
      ::kill(process_, SIGCONT);
      wait();
    }
    return is_alive();
  }
  /// Returns its exit status.
  int finish() {
    advance(INT32_MAX);
    return *status_;
  }
  void kill() {
    if (!is_alive()) return;
    ::kill(process_, SIGKILL);
    status_ = wait_for_end(process_);
  }

 private:
  void wait() {
    int status = 0;
    waitpid(process_, &status, WUNTRACED);
    if (!WIFSTOPPED(status)) status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  pid_t process_;
  std::optional<int> status_;
};

class SteppedTest : public CommandTest {
 protected:
  static constexpr const char* every_call =
      "open mkdir flock write pwrite fsync rename renameat unlink unlinkat rmdir";

  SteppedTest() { environment = {"TMPDIR=" + temporary.path().string()}; }

  Stepped start_stepped(const Arguments& arguments, const std::string& calls = every_call) {
    return Stepped(start_with(arguments, {"STEP_CALLS=" + calls}));
  }
  /// Nothing if the command has no such step.
  std::optional<Outcome> tune_with_failure(const Arguments& arguments, int step) {
    Outcome outcome = finish(start_with(
        arguments, {std::string("STEP_CALLS=") + every_call, fmt::format("STEP_FAILS={}", step)}));
    if (outcome.err.find("the stepper fails") == std::string::npos) return std::nullopt;
    return outcome;
  }

  ScratchFolder temporary;

 private:
  pid_t start_with(const Arguments& arguments, Arguments settings) {
    settings.emplace_back("LD_PRELOAD=" STEPPER);
    settings.insert(settings.end(), environment.begin(), environment.end());
    std::swap(environment, settings);
    const pid_t process = start(arguments);
    std::swap(environment, settings);
    return process;
  }
};

}  // namespace hone
