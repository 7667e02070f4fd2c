#include "hone/runner/client.h"

#include <optional>
#include <utility>

#include "connection.h"
#include "hone/core/clock.h"
#include "wire.h"

namespace hone {

struct RunnerClient::State {
  /// Returns the connection only once the runner has said hello.
  Connection connect() {
    Connection fresh(endpoint, token, deadlines.connect, should_stop);
    auto hello = decode<RunnerInfo>(fresh.receive(deadlines.connect));
    if (info && *info != hello) fail<ConnectionError>("another kind of runner has taken its place");
    info = std::move(hello);
    return fresh;
  }

  std::string exchange_on(Connection used, const std::string& request) {
    used.send(request, deadlines.silence);
    const Clock::time_point deadline = deadline_in(deadlines.reply);
    while (Clock::now() < deadline) {
      std::string reply = used.receive(deadlines.silence);
      if (reply.empty()) continue;  // a heartbeat
      idle = std::move(used);
      return reply;
    }
    fail<ConnectionTimeout>("no reply within {} s", deadlines.reply);
  }

  std::string exchange(const std::string& request) {
    if (std::optional<Connection> old = std::exchange(idle, std::nullopt)) {
      try {
        return exchange_on(std::move(*old), request);
      } catch (const ConnectionTimeout&) {
        throw;
      } catch (const ConnectionError&) {  // NOLINT(bugprone-empty-catch)
        // The runner may have restarted, or closed an idle connection. Requests can be repeated.
      }
    }
    return exchange_on(connect(), request);
  }

  [[noreturn]] void fail_by_name(const ConnectionError& error) const {
    fail<ConnectionError>("runner {}: {}", endpoint, error.what());
  }

  Endpoint endpoint;
  std::string token;
  RunnerDeadlines deadlines;
  std::function<bool()> should_stop;
  std::optional<RunnerInfo> info;
  std::optional<Connection> idle;
};

RunnerClient::RunnerClient(Endpoint endpoint, std::string token, RunnerDeadlines deadlines,
                           std::function<bool()> should_stop)
    : state_(std::make_unique<State>(
          State{std::move(endpoint), std::move(token), deadlines, std::move(should_stop)})) {
  try {
    state_->idle = state_->connect();
  } catch (const ConnectionError& error) {
    state_->fail_by_name(error);
  }
}

RunnerClient::RunnerClient(RunnerClient&&) noexcept = default;
RunnerClient& RunnerClient::operator=(RunnerClient&&) noexcept = default;
RunnerClient::~RunnerClient() = default;

const RunnerInfo& RunnerClient::info() const { return *state_->info; }

Measurement RunnerClient::measure(const RunnerTask& task, const RunnerProgram& candidate,
                                  const RunnerProgram* control, Effort effort) {
  const std::string request =
      encode(Request{task, candidate, control != nullptr ? std::optional(*control) : std::nullopt,
                     effort, state_->deadlines.kernel, state_->deadlines.reference});
  if (request.size() > info().longest_message) {
    fail<Refusal>("runner {}: a request of {} bytes exceeds its limit of {}", state_->endpoint,
                  request.size(), info().longest_message);
  }
  try {
    auto reply = decode<Reply>(state_->exchange(request));
    if (!reply.error.empty()) fail("runner {}: {}", state_->endpoint, reply.error);
    return std::move(reply.measurement);
  } catch (const ConnectionError& error) {
    state_->fail_by_name(error);
  }
}

}  // namespace hone
