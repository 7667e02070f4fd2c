#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hone/runner/client.h"

namespace hone {

/// Where runners are, and how to talk to them.
struct RunnerAccess {
  /// A name with several addresses is several runners.
  std::vector<Endpoint> endpoints;
  std::string token;
  RunnerDeadlines deadlines;
};

/// Runners that share the requests of several threads. One that is lost is used again when it
/// returns.
class RunnerPool {
 public:
  struct Options {
    /// Says why a runner is of no use, or nothing. It is asked again of each that returns.
    std::function<std::string(const RunnerInfo&)> objection = [](const RunnerInfo&) { return ""; };
    /// Whether an objection at the start is an `Error`, rather than leaving that runner out.
    bool all_must_fit = true;
    /// Called during construction and `measure`, on the caller's thread.
    std::function<void(const std::string&)> on_notice = [](const std::string&) {};
    /// Once it is true, whatever would wait throws `Interrupted`.
    const std::atomic<bool>* stop = nullptr;
  };
  struct Member {
    Endpoint endpoint;
    RunnerInfo info;
  };

  /// Throws `Error` unless a runner answers and fits.
  RunnerPool(const RunnerAccess& access, Options options);
  explicit RunnerPool(const RunnerAccess& access);
  RunnerPool(const RunnerPool&) = delete;
  RunnerPool& operator=(const RunnerPool&) = delete;
  ~RunnerPool();

  /// Those that answered and fitted at the start.
  [[nodiscard]] const std::vector<Member>& members() const;
  /// How many threads keep all the runners busy, if each builds and measures by turns.
  [[nodiscard]] int concurrency() const;

  /// Does `RunnerClient::measure` on the next free runner, or on another if that refuses. Throws
  /// `ConnectionError` if the runner is lost, and `Halt` if all are and none returns in time.
  Measurement measure(const RunnerTask& task, const RunnerProgram& candidate,
                      const RunnerProgram* control = nullptr, Effort effort = Effort::Search);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
