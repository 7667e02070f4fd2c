#pragma once
#include <csignal>
#include <utility>

#include "fixture_library.h"
#include "hone/runner/client.h"
#include "process.h"
#include "scratch_folder.h"

namespace hone {

/// A `tune-runner` on loopback, started as a user would start it.
class RunnerProcess {
 public:
  static constexpr const char* token = "a token for these tests alone";

  explicit RunnerProcess(std::vector<std::string> flags = {}) : flags_(std::move(flags)) {
    start();
  }
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;
  ~RunnerProcess() { kill(); }

  /// After the first time, on the same port.
  void start() {
    std::vector<std::string> words = {TUNE_RUNNER, "--listen", to_string(endpoint), "--token-file",
                                      token_file};
    words.insert(words.end(), flags_.begin(), flags_.end());
    const std::string log = folder_.write("log", "");
    id_ = spawn(words, log, log);
    wait_until([&] { return file_bytes(log).ends_with('\n'); });
    const std::string line = file_bytes(log);
    const size_t address = line.rfind(' ') + 1;
    endpoint = parse_endpoint(line.substr(address, line.size() - address - 1));
  }
  void kill() {
    if (id_ == 0) return;
    ::kill(id_, SIGKILL);
    wait_for_end(std::exchange(id_, 0));
  }
  void freeze() const { ::kill(id_, SIGSTOP); }
  void thaw() const { ::kill(id_, SIGCONT); }

 private:
  std::vector<std::string> flags_;
  ScratchFolder folder_;
  pid_t id_ = 0;

 public:
  Endpoint endpoint;
  std::string token_file = folder_.write("token", token);
};

}  // namespace hone
