#include "signals.h"

#include <unistd.h>

#include <csignal>

namespace hone {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<int> first_signal = 0;

std::atomic<unsigned> grace = 0;

void request_stop(int signal) {
  if (first_signal == 0) {
    first_signal = signal;
    alarm(grace);
  }
  stop_requested = true;
}

void give_up(int /*signal*/) { _exit(signal_exit_status().value_or(1)); }

}  // namespace

const std::atomic<bool>& catch_stop_signals(unsigned grace_seconds) {
  grace = grace_seconds;
  if (grace_seconds > 0) std::signal(SIGALRM, give_up);
  struct sigaction action{};
  action.sa_handler = request_stop;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return stop_requested;
}

std::optional<int> signal_exit_status() {
  constexpr int base = 128;
  return first_signal == 0 ? std::nullopt : std::optional(base + first_signal);
}

}  // namespace hone
