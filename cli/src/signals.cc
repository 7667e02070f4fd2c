#include "signals.h"

#include <csignal>

namespace hone {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<int> first_signal = 0;

void request_stop(int signal) {
  if (first_signal == 0) first_signal = signal;
  stop_requested = true;
}

}  // namespace

const std::atomic<bool>& catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = request_stop;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return stop_requested;
}

int caught_signal() { return first_signal; }

}  // namespace hone
