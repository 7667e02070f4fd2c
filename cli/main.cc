// `tune`: what a command's outcome means for the output and the exit status.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <span>

#include "command_line.h"
#include "console.h"
#include "hone/core/descriptor.h"
#include "hone/core/fail.h"
#include "signals.h"

namespace hone {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    fail("cannot write to standard output: {}", errno_text());
  }
}

int report_failure(const std::string& message, int status, bool json) {
  print_message("error", message);
  if (json) std::puts(error_json(message).c_str());
  return status;
}

int run(int argc, char** argv) {
  // It is found here, not by the parser, so that it also holds when parsing fails.
  const bool json = std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
  try {
    const Report report = run_command_line(argc, argv);
    print(json && !report.json.empty() ? report.json + "\n" : report.text);
    return report.failure.empty() ? 0 : report_failure(report.failure, exit_failed, /*json=*/false);
  } catch (const UsageError& error) {
    return report_failure(error.what(), exit_usage, json);
  } catch (const std::bad_alloc&) {
    return report_failure("out of memory", exit_failed, json);
  } catch (const std::exception& error) {
    return report_failure(message_of(error), exit_failed, json);
  }
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  // A limit on file sizes should fail a write, as a full disk does, and not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = hone::run(argc, argv);
  return hone::signal_exit_status().value_or(status);
}
