#pragma once
#include <functional>
#include <memory>
#include <string>

#include "hone/core/fail.h"
#include "hone/runner/access.h"
#include "hone/runner/messages.h"

namespace hone {

/// The peer cannot be reached, refused the token, went away or fell silent.
struct ConnectionError : Error {
  using Error::Error;
};

/// In seconds.
struct RunnerDeadlines {
  double connect = 10;
  /// For a sign of life from a runner that has a request.
  double silence = 10;
  /// For one call of a candidate or control.
  double kernel = 10;
  /// For one call of a reference.
  double reference = 120;
  /// For a whole answer, with the wait behind other clients.
  double reply = 600;
  /// For a runner to return, when all of a pool's are lost.
  double outage = 30;
};

/// A connection to one `tune-runner`, for one thread at a time. If the connection breaks, the next
/// request opens another.
class RunnerClient {
 public:
  /// Connects and says hello. Throws ConnectionError, or Error for another protocol version.
  /// Once `should_stop` holds, whatever would wait for the runner throws Interrupted.
  RunnerClient(Endpoint endpoint, std::string token, RunnerDeadlines deadlines = {},
               std::function<bool()> should_stop = {});
  RunnerClient(RunnerClient&&) noexcept;
  RunnerClient& operator=(RunnerClient&&) noexcept;
  ~RunnerClient();

  [[nodiscard]] const RunnerInfo& info() const;

  /// Checks `candidate` in every case, then times it in alternation with `control`, which may be
  /// null. What goes wrong with either is in the result. Throws Error if the task is malformed or
  /// its reference fails, and ConnectionError if the runner is lost.
  Measurement measure(const RunnerTask& task, const RunnerProgram& candidate,
                      const RunnerProgram* control = nullptr, Effort effort = Effort::Search);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
