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

/// The place on the device of an input, an output or an arena.
struct Block {
  explicit Block(Device& device) : memory(device) {}

  DeviceMemory memory;
  /// In this run: that memory, or the caller's.
  std::span<std::byte> used;
  /// For when the host needs to see it.
  Pages mirror;
  /// The part of that which holds what an input has in this run.
  std::span<std::byte> seen;
};

/// What takes an output from its block to the caller's memory, at the end of a run.
struct Delivery {
  Location to;
  int64_t offset;
  Rows rows;
};

/// A cache in the host's memory, of which an output's block holds the same.
struct CacheTwin {
  std::weak_ptr<std::byte> owner;
  int64_t count = 0, pitch = 0, filled = 0;

  [[nodiscard]] bool is_past_of(const CacheOutput& cache) const {
    const Rows& rows = cache.rows;
    const std::shared_ptr<std::byte> memory = owner.lock();
    return memory && memory.get() == cache.past.data && count == rows.count &&
           filled == rows.bytes && pitch == rows.to_pitch &&
           (count == 1 || pitch == rows.from_pitch);
  }
};

/// Kernels count on the alignment of their widest access.
bool suits_kernels(Location memory, int64_t bytes) {
  return memory.on_device && bytes > 0 && reinterpret_cast<uintptr_t>(memory.data) % 16 == 0;
}

class GpuMachine final : public Machine {
 public:
  explicit GpuMachine(const Model::State& model)
      : model_(model),
        device_(model.gpu->device->another_queue()),
        host_(*device_, model.kernels.size()),
        first_output_(model.manifest.inputs.size() + model.manifest.defaults.size()),
        first_arena_(first_output_ + model.manifest.outputs.size()),
        twins_(model.manifest.outputs.size()),
        replay_(device_->make_replay()) {
    while (blocks_.size() < first_arena_ + model.manifest.program.arenas) {
      blocks_.emplace_back(*device_);
    }
    // The host has queued work of its own, which a caller's stream would not wait for.
    device_->finish();
  }

  Device* queue() override { return device_.get(); }

  void run(void* stream, const std::function<void()>& steps) override {
    waiting_.clear();
    for (Block& block : blocks_) block.used = block.seen = {};
    deliveries_.assign(twins_.size(), std::nullopt);
    next_twins_.assign(twins_.size(), {});
    device_->on_stream(stream, [&] {
      try {
        steps();
        replay_waiting();
        const bool needs_host = deliver();
        if (stream == nullptr || needs_host || host_.checks_indices()) finish();
      } catch (...) {
        // The queue may still use the caller's tensors, and a fault in it is not the next run's.
        static_cast<void>(host_.finish());
        throw;
      }
    });
    twins_.swap(next_twins_);
  }

  void restart() override { waiting_.clear(); }

  std::byte* weights() override { return model_.gpu->weights.data(); }

  std::byte* input(size_t index, Location memory, int64_t bytes) override {
    std::byte* address = place(blocks_[index], memory, bytes);
    if (address != memory.data) fetch(address, memory, {bytes});
    return address;
  }

  std::byte* output(size_t index, Location memory, int64_t bytes) override {
    twins_[index] = next_twins_[index] = {};
    std::byte* address = place(blocks_[first_output_ + index], memory, bytes);
    deliveries_[index].reset();
    if (address != memory.data) deliveries_[index] = {memory, 0, {bytes}};
    return address;
  }

  std::byte* cache(size_t index, const CacheOutput& cache) override {
    const auto [past_bytes, count, pitch, past_pitch] = cache.rows;
    const bool is_there = twins_[index].is_past_of(cache);
    std::byte* address = output(index, cache.memory, count * pitch);
    if (!deliveries_[index]) return address;
    if (!is_there) fetch(address, cache.past, cache.rows);
    const auto [begin, end] = cache.written;
    deliveries_[index] = {cache.memory, begin, {end - begin, count, pitch, pitch}};
    next_twins_[index] = {cache.owner, count, pitch, cache.filled};
    return address;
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
    return device_->time([this] { launch_waiting(); });
  }

  void copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    launch_waiting();
    device_->transfer(Direction::Within, to, from, {bytes});
  }

  std::byte* on_host(std::byte* address, int64_t bytes) override {
    // No kernel writes to an input, so those that wait can stay in one graph.
    Block& block = block_of(address);
    const bool is_input = &block < blocks_.data() + first_output_;
    if (!is_input) launch_waiting();
    std::span<std::byte> mirror = mirror_from(block, address);
    mirror = mirror.first(std::min(bytes, std::ssize(mirror)));
    if (mirror.data() == block.seen.data() && mirror.size() <= block.seen.size())
      return mirror.data();
    device_->transfer(Direction::ToHost, mirror.data(), address, {std::ssize(mirror)});
    finish();
    if (is_input) block.seen = mirror;
    return mirror.data();
  }

  void publish(std::byte* address, int64_t bytes) override {
    device_->upload(address, mirror_from(block_of(address), address).first(bytes));
  }

 private:
  void fetch(std::byte* to, Location from, const Rows& rows) {
    CallerMemory{device_.get(), true}.copy(to, from, rows);
  }

  /// Returns whether anything goes to the host.
  bool deliver() {
    bool needs_host = false;
    for (size_t i = 0; i < deliveries_.size(); ++i) {
      if (!deliveries_[i]) continue;
      const auto& [to, offset, rows] = *deliveries_[i];
      device_->transfer(to.on_device ? Direction::Within : Direction::ToHost, to.data + offset,
                        blocks_[first_output_ + i].memory.data() + offset, rows);
      needs_host |= !to.on_device;
    }
    return needs_host;
  }

  std::byte* place(Block& block, Location memory, int64_t bytes) {
    if (!suits_kernels(memory, bytes)) return reserve(block, bytes, 0);
    block.used = std::span(memory.data, bytes);
    return memory.data;
  }

  std::byte* reserve(Block& block, int64_t bytes, int64_t kept) {
    // With a byte to spare, even an empty tensor at its end has an address within it.
    if (bytes >= block.memory.capacity()) {
      if (!block.used.empty()) launch_waiting();
      if (kept == 0) {
        block.memory.reserve(bytes + 1);
      } else {
        DeviceMemory larger(*device_);
        device_->transfer(Direction::Within, larger.reserve(room_for(bytes, kept) + 1),
                          block.memory.data(), {kept});
        block.memory = std::move(larger);
      }
    }
    block.used = std::span(block.memory.data(), block.memory.capacity());
    return block.memory.data();
  }

  /// The caller's inputs may overlap, and then it is the one that reaches furthest.
  Block& block_of(const std::byte* address) {
    const auto reach = [&](const Block& block) {
      const int64_t offset = address - block.used.data();
      return offset < 0 ? 0 : std::ssize(block.used) - offset;
    };
    Block& block = *std::ranges::max_element(blocks_, {}, reach);
    ensure(reach(block) > 0, "an address on the GPU lies in none of the run's tensors");
    return block;
  }

  /// The host's memory for the rest of the block.
  static std::span<std::byte> mirror_from(Block& block, const std::byte* address) {
    const int64_t bytes = std::ssize(block.used);
    if (block.mirror.size() < bytes) block.mirror = Pages::allocate(bytes);
    return std::span(block.mirror.data(), bytes).subspan(address - block.used.data());
  }

  /// For the last calls of a run, which are all of them unless the host has needed a value.
  void replay_waiting() {
    if (waiting_.empty()) return;
    // A recording points to the kernels' scratch memory, which a later kernel may have moved.
    while (waiting_ != recorded_ || host_.scratch_bytes() != recorded_scratch_) {
      recorded_.clear();
      recorded_scratch_ = host_.scratch_bytes();
      replay_->record([this, calls = waiting_]() mutable { launch(calls); });
      recorded_ = waiting_;
    }
    replay_->queue();
  }

  void launch_waiting() {
    launch(waiting_);
    waiting_.clear();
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
      host_.begin_call(position);
      const KernelStatus status = model_.kernels[position](buffers_.data(), word, &host_);
      if (status != KernelStatus::Done) fail_in(position, status);
      word += call.symbols.size();
    }
  }

  void finish() {
    if (const auto call = host_.finish()) fail_in(*call, KernelStatus::IndexOutOfRange);
  }

  [[noreturn]] void fail_in(size_t position, KernelStatus status) const {
    fail("the kernel for {} {}", model_.manifest.calls[position].label, host_.explain(status));
  }

  const Model::State& model_;
  std::unique_ptr<Device> device_;
  DeviceHost host_;
  std::vector<Block> blocks_;  // of the inputs, the outputs and the arenas
  size_t first_output_, first_arena_;
  std::vector<CacheTwin> twins_;  // of the outputs

  // Those of the current run.
  CallList waiting_;
  std::vector<std::optional<Delivery>> deliveries_;
  std::vector<CacheTwin> next_twins_;

  std::unique_ptr<Replay> replay_;
  CallList recorded_;
  int64_t recorded_scratch_ = 0;
  std::vector<void*> buffers_;
};

}  // namespace

std::unique_ptr<Machine> make_gpu_machine(const Model::State& model) {
  return std::make_unique<GpuMachine>(model);
}

}  // namespace hone
