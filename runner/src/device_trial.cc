#include "device_trial.h"

#include <algorithm>

namespace hone {
namespace {

using Status = Measurement::Status;

template <class Work>
auto blaming_program(const Work& work) {
  try {
    return work();
  } catch (const Fault&) {
    throw;
  } catch (const Error& error) {
    throw Fault(Status::Crashed, fmt::format("failed: {}", error.what()));
  }
}

}  // namespace

double DeviceTrial::run_checked() {
  // OpenCL compiles a kernel when it is first launched.
  constexpr double allowance_for_building = 6;
  set_up();
  return blaming_program([&] {
    const Watchdog watchdog(allowance_for_building * deadline_);
    copy_to_device();
    check_status(
        gpu_.call_checked(program_.run, device_addresses().data(), data_.spec.symbols.data()),
        gpu_);
    if (!std::ranges::all_of(data_.on_device, &FencedDeviceBuffer::margins_intact) ||
        !gpu_.scratch_intact()) {
      throw Fault(Status::Wrong, "wrote outside a buffer");
    }
    compare();
    return gpu_.device().time([&] { queue_run(); });
  });
}

void DeviceTrial::copy_to_device() {
  for (size_t i = data_.on_device.size(); i < data_.operands.size() + data_.results.size(); ++i) {
    FencedDeviceBuffer& copy = data_.on_device.emplace_back(gpu_.device());
    if (i < data_.operands.size()) copy.assign(data_.operands[i].bytes());
  }
  for (size_t i = 0; i < data_.results.size(); ++i) {
    data_.on_device[data_.operands.size() + i].assign(data_.results[i].bytes());
  }
  for (size_t i = 0; i < program_.spec.prepared_bytes.size(); ++i) {
    if (i == prepared_.on_device.size()) prepared_.on_device.emplace_back(gpu_.device());
    prepared_.on_device[i].assign(prepared_.on_host[i].bytes());
  }
}

std::vector<void*> DeviceTrial::device_addresses() const {
  std::vector<void*> buffers = addresses(false);
  const size_t given = data_.on_device.size();
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i] == nullptr || (i < data_.operands.size() && data_.spec.operands[i].by_value))
      continue;
    buffers[i] = (i < given ? data_.on_device[i] : prepared_.on_device[i - given]).data();
  }
  return buffers;
}

void DeviceTrial::queue_run() {
  check_status(program_.run(device_addresses().data(), data_.spec.symbols.data(), &gpu_), gpu_);
}

void DeviceTrial::compare() const {
  blaming_program([&] {
    for (size_t i = 0; i < data_.results.size(); ++i) {
      gpu_.device().download(data_.results[i].bytes(),
                             data_.on_device[data_.operands.size() + i].data());
    }
  });
  Trial::compare();
}

double DeviceTrial::sample() {
  constexpr double longest_burst = 20;
  const Watchdog watchdog(deadline_);
  Device& device = gpu_.device();
  return blaming_program([&] {
    if (!burst_ || burst_scratch_ != gpu_.scratch_address()) {
      const double once = std::max(device.time([&] { queue_run(); }), clock_resolution_seconds);
      if (!is_cold())
        runs_in_burst_ =
            static_cast<int>(std::clamp(shortest_sample_seconds / once, 1.0, longest_burst));
      burst_ = device.make_replay();
      burst_->record([this] {
        for (int run = 0; run < runs_in_burst_; ++run) queue_run();
      });
      burst_scratch_ = gpu_.scratch_address();
    }
    // Either way the device is still busy when the timed work is queued.
    if (is_cold()) {
      gpu_.evict_all();
    } else if (runs_in_burst_ > 1) {
      burst_->queue();
    }
    return std::max(device.time([&] { burst_->queue(); }) / runs_in_burst_,
                    clock_resolution_seconds);
  });
}

}  // namespace hone
