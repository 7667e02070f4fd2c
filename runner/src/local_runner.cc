#include "hone/runner/local_runner.h"

#include <algorithm>
#include <array>

#include "child_process.h"

namespace hone {
namespace {

constexpr double startup_seconds = 30;

std::string random_token() {
  std::array<char, 32> bytes = {};
  if (getentropy(bytes.data(), bytes.size()) != 0) fail("cannot make a token: {}", errno_text());
  return {bytes.begin(), bytes.end()};
}

std::filesystem::path find_program() {
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  if (error) fail("cannot find this program's folder: {}", error.message());
  for (const auto& place : {folder, folder.parent_path() / "bin"}) {
    if (std::filesystem::exists(place / "tune-runner", error)) return place / "tune-runner";
  }
  fail("cannot find tune-runner in {}; keep it beside this program", folder.string());
}

}  // namespace

LocalRunner::LocalRunner(const std::filesystem::path& program, DeviceKind device)
    : token_(random_token()),
      process_(std::make_unique<ChildProcess>(program.empty() ? find_program() : program,
                                              local_runner_flag)) {
  process_->channel().send(token_);
  process_->channel().send(to_string(device));
  const std::string problem = process_->channel().receive(startup_seconds).value_or("");
  if (!problem.empty()) throw Error(problem);
  const std::optional<std::string> address = process_->channel().receive(startup_seconds);
  if (!address) fail("tune-runner did not start: it {}", describe_ending(process_->stop()));
  endpoint_ = parse_endpoint(*address);
}

LocalRunner::~LocalRunner() = default;

RunnerClient LocalRunner::connect(RunnerDeadlines deadlines) const {
  return {endpoint_, token_, deadlines};
}

RunnerAccess LocalRunner::access(RunnerDeadlines deadlines) const {
  deadlines.outage = std::min(deadlines.outage, 2.0);  // nobody will start it again
  return {{endpoint_}, token_, deadlines};
}

}  // namespace hone
