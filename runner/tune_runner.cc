#include <span>
#include <string_view>
#include <vector>

#include "child_process.h"
#include "hone/core/wording.h"
#include "server.h"
#include "worker.h"

namespace hone {
namespace {

constexpr std::string_view usage =
    R"(Checks and times the kernels that `tune --runner HOST:PORT` sends.
It executes the code of anyone who has the token.

Usage: tune-runner [--listen HOST:PORT] [--device DEVICE] [--limit NAME=N]... --token-file FILE

  --listen HOST:PORT  Where to listen (default: any free port of 127.0.0.1)
  --device DEVICE     What to run kernels on: cpu (the default), cuda:N or opencl:N
  --token-file FILE   The secret that clients must have; `openssl rand -hex 32` prints a good one
  --limit NAME=N      connections (64), message-mib (64), or the seconds for a handshake (5), to
                      send (60), or that a connection may be idle (600)
  -h, --help          Print this text
  --version           Print the version
)";

struct Options {
  Endpoint listen;
  DeviceChoice device;
  std::string token_file;
  ServerLimits limits;
  bool help = false;
};

Options parse_options(std::span<const std::string_view> words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view flag = words[i].substr(0, words[i].find('='));
    const auto value = [&] {
      if (flag != words[i]) return words[i].substr(flag.size() + 1);
      if (++i == words.size()) fail<UsageError>("{} needs a value", flag);
      return words[i];
    };
    if (flag == "--help" || flag == "-h") {
      options.help = true;
    } else if (flag == "--listen") {
      options.listen = parse_endpoint(value());
    } else if (flag == "--token-file") {
      options.token_file = value();
    } else if (flag == "--limit") {
      options.limits.set(value());
    } else if (flag == "--device") {
      options.device = parse_device(value());
    } else {
      fail<UsageError>("unknown argument '{}'{}", words[i],
                       did_you_mean(flag, {"--help", "--version", "--listen", "--token-file",
                                           "--limit", "--device"}));
    }
  }
  if (!options.help && options.token_file.empty()) fail<UsageError>("--token-file is required");
  return options;
}

/// The other half of LocalRunner.
void serve_parent() {
  const Channel parent = Channel::to_parent();
  const std::optional<std::string> token = parent.receive();
  const std::optional<std::string> device_name = parent.receive();
  if (!token || !device_name) fail("the parent process sent no token");
  try {
    const DeviceChoice device = parse_device(*device_name);
    const RunnerInfo info = describe_runner(device);
    Listener listener(Endpoint{}, *token);
    parent.send("");
    parent.send(to_string(listener.endpoint()));
    serve_clients(listener, device, info);
  } catch (const Error& error) {
    parent.send(error.what());
  }
}

void run(const std::vector<std::string_view>& words) {
  if (words.size() == 1 && words[0] == local_runner_flag) {
    serve_parent();
    return;
  }
  if (words.size() == 1 && words[0] == worker_flag) {
    serve_supervisor();
    return;
  }
  if (words.size() == 1 && words[0] == "--version") {
    fmt::print("hone {}\n", HONE_VERSION);
    return;
  }
  const Options options = parse_options(words);
  if (options.help) {
    fmt::print("{}", usage);
    return;
  }
  const RunnerInfo info = describe_runner(options.device);
  Listener listener(options.listen, read_token(options.token_file));
  fmt::print(stderr, "tune-runner: listening on {}\n", listener.endpoint());
  serve_clients(listener, options.device, info, options.limits);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    hone::run({argv + 1, argv + argc});
    return 0;
  } catch (const hone::UsageError& error) {
    std::fprintf(stderr, "tune-runner: %s (see tune-runner --help)\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tune-runner: %s\n", error.what());
    return 1;
  }
}
