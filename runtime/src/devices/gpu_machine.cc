#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "hone/core/fail.h"
#include "hone/runtime/device_host.h"
#include "machine.h"

namespace hone {
namespace {

/// Calls that wait to be launched: the position, arguments and symbols of one after another. An
/// argument is an address, or the bytes of a value that the kernel takes from the host.
using CallList = std::vector<int64_t>;

/// An allocation on the device, and memory on the host for when that needs to see it.
struct Block {
  explicit Block(Device& device) : memory(device) {}
  DeviceMemory memory;
  Pages mirror;
};

class GpuMachine final : public Machine {
 public:
  explicit GpuMachine(const Model::State& model)
      : model_(model),
        device_(*model.gpu->device),
        first_output_(model.manifest.inputs.size() + model.manifest.defaults.size()),
        first_arena_(first_output_ + model.manifest.outputs.size()),
        outputs_(model.manifest.outputs.size()) {
    const std::scoped_lock turn(model.gpu->turn);
    host_.emplace(device_, model.kernels.size());
    while (blocks_.size() < first_arena_ + model.manifest.program.arenas) {
      blocks_.emplace_back(device_);
    }
  }

  ~GpuMachine() override {
    const std::scoped_lock turn(model_.gpu->turn);
    replay_ = {};
    blocks_.clear();
    host_.reset();
  }

  void run(const std::function<void()>& steps) override {
    const std::scoped_lock turn(model_.gpu->turn);
    waiting_.clear();
    has_launched_ = false;
    try {
      steps();
    } catch (...) {
      // The queue may still read the caller's inputs, and a fault in it is not the next run's.
      static_cast<void>(host_->finish());
      throw;
    }
    if (has_launched_) {
      launch_waiting();
    } else {
      launch_whole_run();
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      device_.download(outputs_[i], blocks_[first_output_ + i].memory.data());
    }
    finish();
  }

  std::byte* weights() override { return model_.gpu->weights.data(); }

  std::byte* input(size_t index, std::span<std::byte> memory) override {
    std::byte* address = reserve(blocks_[index], std::ssize(memory), 0);
    device_.upload(address, memory);
    return address;
  }

  std::byte* output(size_t index, std::span<std::byte> memory) override {
    outputs_[index] = memory;
    return reserve(blocks_[first_output_ + index], std::ssize(memory), 0);
  }

  std::byte* arena(size_t index, int64_t bytes, int64_t kept) override {
    return reserve(blocks_[first_arena_ + index], bytes, kept);
  }

  void call(const KernelCall& call) override {
    const auto& arguments = model_.manifest.calls[call.position].arguments;
    waiting_.push_back(static_cast<int64_t>(call.position));
    for (size_t i = 0; i < arguments.size(); ++i) {
      int64_t& word = waiting_.emplace_back();
      if (arguments[i].by_value == 0) word = std::bit_cast<int64_t>(call.buffers[i]);
      if (arguments[i].by_value > 0) std::memcpy(&word, call.buffers[i], arguments[i].by_value);
    }
    waiting_.insert(waiting_.end(), call.symbols.begin(), call.symbols.end());
  }

  double time(const KernelCall& timed) override {
    call(timed);
    return device_.time([this] { launch_waiting(); });
  }

  void copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    launch_waiting();
    device_.copy(to, from, bytes);
  }

  std::byte* on_host(std::byte* address, int64_t bytes) override {
    launch_waiting();
    finish();
    const std::span<std::byte> mirror = mirror_from(address);
    device_.download(mirror.first(std::min(bytes, std::ssize(mirror))), address);
    return mirror.data();
  }

  void publish(std::byte* address, int64_t bytes) override {
    device_.upload(address, mirror_from(address).first(bytes));
    device_.finish();
  }

 private:
  std::byte* reserve(Block& block, int64_t bytes, int64_t kept) {
    // With a byte to spare, even an empty tensor at its end has an address within it.
    if (bytes < block.memory.capacity()) return block.memory.data();
    if (block.memory.data() != nullptr) {
      launch_waiting();
      device_.finish();
    }
    if (kept == 0) return block.memory.reserve(bytes + 1);
    DeviceMemory larger(device_);
    device_.copy(larger.reserve(room_for(bytes, kept) + 1), block.memory.data(), kept);
    device_.finish();
    block.memory = std::move(larger);
    return block.memory.data();
  }

  /// The host's memory for the rest of the block in which `address` lies.
  std::span<std::byte> mirror_from(const std::byte* address) {
    for (Block& block : blocks_) {
      const int64_t offset = address - block.memory.data();
      const int64_t bytes = block.memory.capacity();
      if (offset < 0 || offset >= bytes) continue;
      if (block.mirror.size() < bytes) block.mirror = Pages::allocate(bytes);
      return std::span(block.mirror.data(), bytes).subspan(offset);
    }
    fail<Bug>("an address on the GPU lies in none of the context's allocations");
  }

  /// The first run with some calls loads and allocates. The second is recorded, and any after it
  /// are replayed.
  void launch_whole_run() {
    if (waiting_.empty() || waiting_ != last_run_) {
      launch_waiting();
      return;
    }
    if (!replay_) replay_ = device_.record([this] { launch(last_run_); });
    replay_();
  }

  void launch_waiting() {
    if (waiting_.empty()) return;
    // Other calls may move the kernels' scratch memory, which a recording points to.
    replay_ = {};
    last_run_.clear();
    has_launched_ = true;
    launch(waiting_);
    last_run_.swap(waiting_);
  }

  void launch(CallList& calls) {
    for (int64_t* word = calls.data(); word != calls.data() + calls.size();) {
      const auto position = static_cast<size_t>(*word++);
      const Manifest::Call& call = model_.manifest.calls[position];
      buffers_.clear();
      for (const Manifest::Argument& argument : call.arguments) {
        buffers_.push_back(argument.by_value > 0 ? word : std::bit_cast<void*>(*word));
        ++word;
      }
      host_->begin_call(position);
      const KernelStatus status = model_.kernels[position](buffers_.data(), word, &*host_);
      if (status != KernelStatus::Done) fail_in(position, status);
      word += call.symbols.size();
    }
  }

  void finish() {
    if (const auto call = host_->finish()) fail_in(*call, KernelStatus::IndexOutOfRange);
  }

  [[noreturn]] void fail_in(size_t position, KernelStatus status) const {
    fail("the kernel for {} {}", model_.manifest.calls[position].label, host_->explain(status));
  }

  const Model::State& model_;
  Device& device_;
  std::optional<DeviceHost> host_;  // ended in the model's turn
  std::vector<Block> blocks_;       // of the inputs, the outputs and the arenas
  size_t first_output_, first_arena_;
  std::vector<std::span<std::byte>> outputs_;  // the caller's

  CallList waiting_;
  bool has_launched_ = false;  // in this run
  CallList last_run_;
  Device::Work replay_;  // of `last_run_`
  std::vector<void*> buffers_;
};

}  // namespace

std::unique_ptr<Machine> make_gpu_machine(const Model::State& model) {
  return std::make_unique<GpuMachine>(model);
}

}  // namespace hone
