#include "server.h"

#include <atomic>
#include <fstream>
#include <thread>

#include "hone/core/output_file.h"
#include "supervisor.h"

namespace hone {
namespace {

constexpr int max_connections = 64;
constexpr double handshake_seconds = 5;
constexpr double send_seconds = 60;
constexpr double idle_seconds = 600;

std::string processor_description() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const size_t separator = line.find(": ");
    if (line.starts_with("model name") && separator != std::string::npos) {
      return line.substr(separator + 2);
    }
  }
  return std::string(to_string(host_architecture()));
}

class Server {
 public:
  Server(const DeviceChoice& device, const RunnerInfo& info)
      : hello_(encode(info)), supervisor_(device) {}

  /// A connection beyond the limit is closed.
  void admit(Connection connection) {
    if (connections_ >= max_connections) return;
    std::thread thread([this, client = std::move(connection)]() mutable {
      converse(client);
      --connections_;
    });
    ++connections_;
    thread.detach();
  }

 private:
  void converse(Connection& client) {
    try {
      client.authenticate_client(handshake_seconds);
      client.send(hello_, send_seconds);
      while (true)
        client.send(encode(supervisor_.serve(client.receive(idle_seconds))), send_seconds);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Every conversation ends this way, and concerns no other.
    }
  }

  std::string hello_;
  Supervisor supervisor_;
  std::atomic<int> connections_ = 0;
};

}  // namespace

RunnerInfo describe_runner(const DeviceChoice& device) {
  const DeviceInfo own =
      device.kind == DeviceKind::Cpu ? DeviceInfo{processor_description()} : describe_gpu(device);
  return {host_architecture(), host_features(), available_cores(), host_name(), own.name,
          device.kind,         own.capability};
}

void serve_clients(Listener& listener, const DeviceChoice& device, const RunnerInfo& info) {
  Server server(device, info);
  while (true) {
    try {
      server.admit(listener.accept());
    } catch (const std::exception& error) {
      // A shortage of descriptors or threads passes.
      fmt::print(stderr, "tune-runner: {}\n", error.what());
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
}

}  // namespace hone
