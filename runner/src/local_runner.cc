#include "hone/runner/local_runner.h"

#include <dlfcn.h>
#include <link.h>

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

/// The file that this code was loaded from: libhone.so, or else the program.
std::filesystem::path own_file() {
  Dl_info info{};
  link_map* object = nullptr;
  const bool found = dladdr1(reinterpret_cast<void*>(&own_file), &info,
                             reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0;
  std::error_code error;
  auto file = std::filesystem::canonical(
      found && *object->l_name != '\0' ? object->l_name : "/proc/self/exe", error);
  if (error) fail("cannot find Hone's own folder: {}", error.message());
  return file;
}

std::filesystem::path find_program() {
  const std::filesystem::path own = own_file();
  // Libraries are installed in lib/, or in a folder of their architecture's within it.
  for (const char* place : {".", "../bin", "../../bin"}) {
    const auto program = (own.parent_path() / place / "tune-runner").lexically_normal();
    if (std::error_code ignored; std::filesystem::exists(program, ignored)) return program;
  }
  fail("cannot find tune-runner; keep it beside {}, or in ../bin", own.string());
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
