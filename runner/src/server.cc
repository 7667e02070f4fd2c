#include "server.h"

#include <atomic>
#include <fstream>
#include <future>
#include <thread>

#include "hone/core/host.h"
#include "hone/core/parse_number.h"
#include "supervisor.h"

namespace hone {
namespace {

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
  Server(const DeviceChoice& device, RunnerInfo info, const ServerLimits& limits)
      : info_(std::move(info)), limits_(limits), supervisor_(device) {
    info_.longest_message = static_cast<uint32_t>(limits.message_mib * (1U << 20U));
  }

  /// A connection beyond the limit is closed.
  void admit(Connection connection) {
    if (connections_ >= limits_.connections) return;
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
      client.authenticate_client(limits_.handshake);
      client.send(encode(info_), limits_.send);
      while (true) answer(client, client.receive(limits_.idle, info_.longest_message));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Every conversation ends this way, and concerns no other.
    }
  }

  void answer(Connection& client, const std::string& request) {
    auto reply = std::async(std::launch::async, [&] { return supervisor_.serve(request); });
    while (reply.wait_for(heartbeat_period) != std::future_status::ready) {
      client.send("", limits_.send);
    }
    client.send(encode(reply.get()), limits_.send);
  }

  RunnerInfo info_;
  ServerLimits limits_;
  Supervisor supervisor_;
  std::atomic<int> connections_ = 0;
};

}  // namespace

void ServerLimits::set(std::string_view assignment) {
  struct Limit {
    std::string_view name;
    double* value;
    double most;
  };
  constexpr double year = 365 * 86400;
  for (const auto& [name, value, most] :
       {Limit{"connections=", &connections, 65536}, Limit{"message-mib=", &message_mib, 4095},
        Limit{"handshake=", &handshake, year}, Limit{"send=", &send, year},
        Limit{"idle=", &idle, year}}) {
    if (!assignment.starts_with(name)) continue;
    *value = parse_number<double>(assignment.substr(name.size())).value_or(0);
    if (*value > 0 && *value <= most) return;
    fail<UsageError>("--limit {} needs a number above 0 and up to {}", assignment, most);
  }
  fail<UsageError>(
      "--limit {} is not connections, message-mib, handshake, send or idle, with =NUMBER",
      assignment);
}

RunnerInfo describe_runner(const DeviceChoice& device) {
  const DeviceInfo own =
      device.kind == DeviceKind::Cpu ? DeviceInfo{processor_description()} : describe_gpu(device);
  return {.architecture = host_architecture(),
          .features = host_features(),
          .cores = available_cores(),
          .machine = host_name(),
          .processor = own.name,
          .device = device.kind,
          .capability = own.capability,
          .identity = host_identity(),
          .allowed_cores = allowed_cores(),
          .group_threads = own.group_threads,
          .local_bytes = own.local_bytes,
          .driver_version = own.driver_version};
}

void serve_clients(Listener& listener, const DeviceChoice& device, RunnerInfo info,
                   const ServerLimits& limits) {
  Server server(device, std::move(info), limits);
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
