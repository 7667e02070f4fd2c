#include "supervisor.h"

#include <sys/wait.h>

#include <csignal>

#include "hone/core/clock.h"
#include "hone/core/fail.h"

namespace hone {
namespace {

using Kind = WorkerNote::Kind;
using Status = Measurement::Status;

/// A worker enforces each call's deadline itself. This is for one that no longer can.
double longest_silence(const Request& request) {
  return 10 + request.reference_deadline + 20 * request.kernel_deadline;
}

bool was_ended_by(int wait_status, int signal) {
  return WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == signal;
}

/// No kernel sends these: the machine is shutting down, or short of memory.
bool was_killed(int wait_status) {
  return was_ended_by(wait_status, SIGKILL) || was_ended_by(wait_status, SIGTERM);
}

/// A control has run well before, so if it times out the machine may have stalled.
bool may_be_bad_luck(Kind running, int wait_status) {
  return was_killed(wait_status) ||
         (running == Kind::RunningControl && was_ended_by(wait_status, SIGALRM));
}

Reply explain_death(Kind running, int wait_status, bool fell_silent, const Request& request) {
  const bool timed_out = fell_silent || was_ended_by(wait_status, SIGALRM);
  const double deadline =
      running == Kind::RunningReference ? request.reference_deadline : request.kernel_deadline;
  const std::string what = timed_out ? fmt::format("did not finish within {} s", deadline)
                                     : describe_ending(wait_status);
  if (running == Kind::RunningReference) return {.error = "the reference " + what};
  if (!timed_out && was_killed(wait_status))
    return {.measurement = {Status::Failed, "the worker " + what}};
  const Status status = timed_out ? Status::TimedOut : Status::Crashed;
  if (running == Kind::RunningControl) return {.measurement = control_failure(status, what)};
  return {.measurement = {status, "the candidate " + what}};
}

}  // namespace

Reply Supervisor::serve(const std::string& message) {
  const std::scoped_lock lock(turn_);
  Reply reply;
  try {
    const auto request = decode<Request>(message);
    validate(request);
    std::optional<Reply> answer = attempt(message, request, /*is_last=*/false);
    if (!answer) answer = attempt(message, request, /*is_last=*/true);
    reply = answer.value_or(Reply{.error = "its worker process does not start"});
  } catch (const std::exception& error) {
    reply.error = error.what();
  }
  // Faulty code may have damaged any of the worker's memory.
  if (!reply.error.empty() || reply.measurement.status != Status::Ok) worker_.reset();
  return reply;
}

std::optional<Reply> Supervisor::attempt(const std::string& message, const Request& request,
                                         bool is_last) {
  if (!worker_) worker_.emplace("/proc/self/exe", worker_flag).channel().send(to_string(device_));
  ChildProcess& worker = *worker_;
  const Channel& channel = worker.channel();
  channel.send(message);

  std::optional<Kind> running;
  Clock::time_point last_heard = Clock::now();
  while (const std::optional<std::string> bytes = channel.receive(longest_silence(request))) {
    last_heard = Clock::now();
    auto note = decode<WorkerNote>(*bytes);
    if (note.kind == Kind::Finished) return decode<Reply>(note.data);
    if (note.kind == Kind::Remember) {
      const int64_t size = std::ssize(note.key) + std::ssize(note.data);
      remembered_.insert(std::move(note.key), std::move(note.data), size);
    } else if (note.kind == Kind::Recall) {
      const std::string* data = remembered_.find(note.key);
      channel.send(data != nullptr ? *data : std::string_view());
    } else {
      running = note.kind;
    }
  }

  const bool fell_silent = seconds_since(last_heard) >= longest_silence(request);
  const int wait_status = worker.stop();
  worker_.reset();
  if (!running || (!is_last && may_be_bad_luck(*running, wait_status))) return std::nullopt;
  return explain_death(*running, wait_status, fell_silent, request);
}

}  // namespace hone
