#include <algorithm>
#include <chrono>

#include "hone/core/fail.h"
#include "hone/runtime/pooled_host.h"
#include "machine.h"

namespace hone {
namespace {

class CpuMachine final : public Machine {
 public:
  CpuMachine(const Model::State& model, int threads)
      : model_(model), host_(threads), arenas_(model.manifest.program.arenas) {}

  Device* queue() override { return nullptr; }
  void run(void* /*stream*/, const std::function<void()>& steps) override { steps(); }

  std::byte* weights() override { return model_.weights.data(); }
  std::byte* input(size_t /*index*/, Location memory, int64_t /*bytes*/) override {
    return memory.data;
  }
  std::byte* output(size_t /*index*/, Location memory, int64_t /*bytes*/) override {
    return memory.data;
  }
  std::byte* cache(size_t /*index*/, const CacheOutput& cache) override {
    return cache.memory.data;
  }

  std::byte* arena(size_t index, int64_t bytes, int64_t kept) override {
    Pages& pages = arenas_[index];
    if (pages.data() != nullptr && pages.size() >= bytes) return pages.data();
    if (kept == 0) pages = {};
    Pages larger = Pages::allocate(room_for(bytes, kept));
    std::copy_n(pages.data(), kept, larger.data());
    pages = std::move(larger);
    return pages.data();
  }

  void call(const KernelCall& call) override {
    const KernelStatus status =
        model_.kernels[call.position](call.buffers.data(), call.symbols.data(), &host_);
    if (status == KernelStatus::Done) return;
    fail("the kernel for {} {}", model_.manifest.calls[call.position].label, host_.explain(status));
  }

  double time(const KernelCall& timed) override {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    call(timed);
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  void copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    std::copy_n(from, bytes, to);
  }
  std::byte* on_host(std::byte* address, int64_t /*bytes*/) override { return address; }
  void publish(std::byte* /*address*/, int64_t /*bytes*/) override {}

 private:
  const Model::State& model_;
  PooledHost host_;
  std::vector<Pages> arenas_;
};

}  // namespace

std::unique_ptr<Machine> make_cpu_machine(const Model::State& model, int threads) {
  return std::make_unique<CpuMachine>(model, threads);
}

}  // namespace hone
