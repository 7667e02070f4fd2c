#include <span>
#include <string_view>
#include <vector>

#include "child_process.h"
#include "server.h"
#include "worker.h"

namespace hone {
namespace {

constexpr std::string_view usage =
    R"(Checks and times the kernels that `tune --runner HOST:PORT` sends.
It executes the code of anyone who has the token.

Usage: tune-runner [--listen HOST:PORT] [--device cpu] --token-file FILE

  --listen HOST:PORT  Where to listen (default: any free port of 127.0.0.1)
  --device DEVICE     What to run kernels on (default: cpu)
  --token-file FILE   The secret that clients must have; `openssl rand -hex 32` prints a good one
  -h, --help          Print this text
)";

struct Options {
  Endpoint listen;
  std::string token_file;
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
    } else if (flag != "--device") {
      fail<UsageError>("unknown argument '{}'", words[i]);
    } else if (const std::string_view device = value(); device != "cpu") {
      fail<UsageError>("the device '{}' is not supported; this runner has 'cpu'", device);
    }
  }
  if (!options.help && options.token_file.empty()) fail<UsageError>("--token-file is required");
  return options;
}

/// The other half of LocalRunner.
[[noreturn]] void serve_parent() {
  const Channel parent = Channel::to_parent();
  const std::optional<std::string> token = parent.receive();
  if (!token) fail("the parent process sent no token");
  Listener listener(Endpoint{}, *token);
  parent.send(to_string(listener.endpoint()));
  serve_clients(listener);
}

void run(const std::vector<std::string_view>& words) {
  if (words.size() == 1 && words[0] == local_runner_flag) serve_parent();
  if (words.size() == 1 && words[0] == worker_flag) {
    serve_supervisor();
    return;
  }
  const Options options = parse_options(words);
  if (options.help) {
    fmt::print("{}", usage);
    return;
  }
  Listener listener(options.listen, read_token(options.token_file));
  fmt::print(stderr, "tune-runner: listening on {}\n", listener.endpoint());
  serve_clients(listener);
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
