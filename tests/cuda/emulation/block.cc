#include "block.h"

#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <utility>

#include "hone/core/fail.h"
#include "hopper.h"

namespace emulation {
namespace {

using hone::fail;

constexpr size_t stack_bytes = size_t{256} << 10;
/// A GPU keeps the first addresses of shared memory for itself.
constexpr size_t reserved_bytes = 1024;

struct Thread {
  enum class State : uint8_t {
    Ready,
    AtBarrier,
    AtWarpInstruction,
    AtPhase,
    AtEarlierKernel,
    Done
  };
  struct Copy {
    std::byte* to;
    const std::byte* from;
    size_t bytes;
  };

  State state = State::Ready;
  ucontext_t context{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
  const Instruction* waiting = nullptr;
  /// They land only when their group is waited for. The last group has yet to be committed.
  std::deque<std::vector<Copy>> groups;
  /// Whether products may see what it has written to shared memory.
  bool has_fenced = false;
};

/// A warp's products likewise complete only when their group is waited for.
struct WarpProducts {
  std::deque<std::vector<PendingProduct>> groups{1};
  bool is_fenced = false;
  /// Whether it has loaded fragments since its last fence on shared memory.
  bool has_loaded = false;
};

class Block {
 public:
  Block(const Grid& grid, void** parameters, const std::function<void()>& finish_earlier)
      : grid_(grid),
        parameters_(parameters),
        finish_earlier_(finish_earlier),
        threads_(grid.threads),
        memory_(2 * (grid.shared_bytes / reserved_bytes + 2)),
        shared_{memory_.front().bytes.data(), memory_[memory_.size() / 2].bytes.data(),
                reserved_bytes + grid.shared_bytes} {}

  void run(int block_index) {
    index = block_index;
    std::memset(memory_.data(), 0xff, memory_.size() * sizeof(Page));
    barriers_.clear();
    products_.assign((threads_.size() + lanes - 1) / lanes, {});
    for (Thread& thread : threads_) {
      thread.state = Thread::State::Ready;
      thread.groups.assign(1, {});
      thread.has_fenced = false;
      getcontext(&thread.context);
      thread.context.uc_stack = {thread.stack.get(), 0, stack_bytes};
      thread.context.uc_link = &scheduler_;
      makecontext(&thread.context, start, 0);
    }
    while (true) {
      running = this;
      for (current = 0; current < threads_.size(); ++current) {
        if (threads_[current].state == Thread::State::Ready)
          swapcontext(&scheduler_, &threads_[current].context);
        if (!failure_.empty()) fail("{}", failure_);
      }
      if (all_are(Thread::State::Done, threads_)) return;
      if (!release_warps() && !release_barrier() && !release_phases() &&
          !release_after_earlier_kernel())
        fail("the threads of a block wait for each other for ever");
    }
  }

  [[nodiscard]] const SharedMemory& shared() const { return shared_; }

  /// `count` of 0 stands for all the threads.
  void synchronise(size_t count) {
    barrier_count_ = count == 0 ? threads_.size() : count;
    wait(Thread::State::AtBarrier);
  }

  void execute(const Instruction& instruction) {
    Thread& thread = threads_[current];
    thread.waiting = &instruction;
    bool& has_loaded = products_[current / lanes].has_loaded;
    if (has_loaded && instruction.is("mbarrier.arrive.shared"))
      fail("a warp frees a slot that it may still be reading");
    if (barriers_.execute(instruction) || instruction.is("griddepcontrol.launch_dependents"))
      return;
    if (instruction.is("cvt.")) {
      convert(instruction);
    } else if (instruction.is("cp.async.")) {
      copy_asynchronously(instruction, thread);
    } else if (instruction.is("fence.proxy.async")) {
      thread.has_fenced = true;
      has_loaded = false;
    } else if (instruction.is("bar.sync")) {
      synchronise(instruction.literals.at(1));
    } else if (instruction.is("emulation.passes_barrier")) {
      instruction.at<uint32_t>(2) = 1;  // what a test puts in place of a wait, to see it missed
    } else if (instruction.is("mbarrier.try_wait.parity.")) {
      if (!has_passed(instruction)) wait(Thread::State::AtPhase);
      instruction.at<uint32_t>(2) = 1;
    } else {
      wait(instruction.is("griddepcontrol.wait") ? Thread::State::AtEarlierKernel
                                                 : Thread::State::AtWarpInstruction);
    }
  }

  static inline Block* running = nullptr;
  size_t current = 0;
  int index = 0;

 private:
  struct alignas(reserved_bytes) Page {
    std::array<std::byte, reserved_bytes> bytes;
  };

  static void start();

  static bool all_are(Thread::State state, std::span<const Thread> threads) {
    return std::ranges::all_of(threads,
                               [&](const Thread& thread) { return thread.state == state; });
  }

  void wait(Thread::State state) {
    threads_[current].state = state;
    swapcontext(&threads_[current].context, &scheduler_);
  }

  void copy_asynchronously(const Instruction& instruction, Thread& thread) const {
    if (instruction.is("cp.async.commit_group")) return thread.groups.push_back({});
    if (instruction.is("cp.async.wait_group")) {
      for (; std::ssize(thread.groups) > instruction.literals.at(0) + 1;
           thread.groups.pop_front()) {
        for (const auto& [to, from, bytes] : thread.groups.front()) std::memcpy(to, from, bytes);
        thread.has_fenced = false;
      }
      return;
    }
    const Thread::Copy copy{shared_.of_threads + instruction.at<int32_t>(0),
                            instruction.at<const std::byte*>(1),
                            static_cast<size_t>(instruction.literals.at(0))};
    const bool is_allowed = copy.bytes == 16 || (instruction.is("cp.async.ca.") &&
                                                 (copy.bytes == 4 || copy.bytes == 8));
    const uintptr_t both =
        reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from);
    if (!is_allowed || both % copy.bytes != 0)
      fail("{} has a wrong size or alignment", instruction.opcode);
    thread.groups.back().push_back(copy);
  }

  [[nodiscard]] bool has_passed(const Instruction& wait) const {
    return barriers_.has_passed(wait.at<uint32_t>(0), wait.at<int>(1));
  }

  bool release_barrier() {
    const std::span<Thread> members = std::span(threads_).first(barrier_count_);
    if (members.empty() || !all_are(Thread::State::AtBarrier, members)) return false;
    if (std::ranges::all_of(members, &Thread::has_fenced))
      std::memcpy(shared_.of_products, shared_.of_threads, shared_.bytes);
    for (Thread& thread : members) {
      thread.state = Thread::State::Ready;
      thread.has_fenced = false;
    }
    return true;
  }

  /// A copy lands only if nothing else could go on.
  bool release_phases() {
    bool any = false;
    for (const bool lands : {false, true}) {
      for (Thread& thread : threads_) {
        if (thread.state != Thread::State::AtPhase) continue;
        if (lands) barriers_.land_copies(thread.waiting->at<uint32_t>(0));
        if (!has_passed(*thread.waiting)) continue;
        thread.state = Thread::State::Ready;
        any = true;
      }
      if (any) break;
    }
    return any;
  }

  bool release_after_earlier_kernel() {
    if (std::ranges::count(threads_, Thread::State::AtEarlierKernel, &Thread::state) == 0)
      return false;
    finish_earlier_();
    for (Thread& thread : threads_) {
      if (thread.state == Thread::State::AtEarlierKernel) thread.state = Thread::State::Ready;
    }
    return true;
  }

  bool release_warps() {
    bool any = false;
    for (size_t first = 0; first + lanes <= threads_.size(); first += lanes) {
      const std::span<Thread> members = std::span(threads_).subspan(first, lanes);
      if (!all_are(Thread::State::AtWarpInstruction, members)) continue;
      Warp warp{};
      for (int lane = 0; lane < lanes; ++lane) {
        warp[lane] = members[lane].waiting;
        members[lane].state = Thread::State::Ready;
        if (warp[lane]->opcode != warp[0]->opcode)
          fail("a warp has diverged at {}", warp[0]->opcode);
      }
      execute_together(warp, static_cast<int>(first / lanes));
      any = true;
    }
    return any;
  }

  void execute_together(const Warp& warp, int number) {
    const Instruction& instruction = *warp[0];
    auto& [groups, is_fenced, has_loaded] = products_[number];
    if (instruction.is("ldmatrix.")) {
      load_matrices(warp, shared_.of_threads);
      has_loaded = true;
    } else if (instruction.is("mma.sync.aligned.")) {
      multiply_matrices(warp);
    } else if (instruction.is("shfl.sync.bfly.")) {
      for (int lane = 0; lane < lanes; ++lane)
        warp[lane]->at<float>(0) = warp.at(lane ^ warp[lane]->at<int>(2))->at<float>(1);
    } else if (instruction.is("wgmma.fence.")) {
      is_fenced = true;
    } else if (instruction.is("wgmma.mma_async.")) {
      groups.back().emplace_back(warp, number % 4 * 16, is_fenced);
    } else if (instruction.is("wgmma.commit_group.")) {
      groups.emplace_back();
    } else if (instruction.is("wgmma.wait_group.")) {
      for (; std::ssize(groups) > instruction.literals.at(0) + 1; groups.pop_front()) {
        for (const PendingProduct& product : groups.front()) product.complete(shared_);
      }
      is_fenced = false;
    } else if (!instruction.is("bar.warp.sync") && !instruction.is("setmaxnreg.")) {
      fail("{} is not emulated", instruction.opcode);
    }
  }

  const Grid& grid_;
  void** parameters_;
  const std::function<void()>& finish_earlier_;
  std::vector<Thread> threads_;
  std::vector<Page> memory_;
  SharedMemory shared_;
  Barriers barriers_{shared_};
  std::vector<WarpProducts> products_;
  size_t barrier_count_ = 0;
  ucontext_t scheduler_{};
  std::string failure_;
};

/// Stands for whichever block is running, since one kernel may run while another waits for it.
class RunningBlock final : public Machine {
 public:
  [[nodiscard]] Position thread_index() const override {
    return {static_cast<int>(Block::running->current)};
  }
  [[nodiscard]] Position block_index() const override { return {Block::running->index}; }
  void synchronise() override { Block::running->synchronise(0); }
  void synchronise_warp() override { execute("bar.warp.sync", {}); }

  float shuffle(float value, int mask) override {
    float other = 0;
    execute("shfl.sync.bfly.b32 %0, %1, %2",
            {{"=f", &other, sizeof other}, {"f", &value, sizeof value}, {"r", &mask, sizeof mask}});
    return other;
  }

  [[nodiscard]] unsigned char* shared_memory() const override {
    return reinterpret_cast<unsigned char*>(Block::running->shared().of_threads + reserved_bytes);
  }

  [[nodiscard]] size_t shared_address(const void* generic) const override {
    const SharedMemory& shared = Block::running->shared();
    const size_t address = static_cast<const std::byte*>(generic) - shared.of_threads;
    shared.check(address, 1);
    return address;
  }

  void execute(const char* text, std::initializer_list<Operand> operands) override {
    // Plain kernels widen a half for every term, which is too often to parse the text.
    if (std::strcmp(text, "cvt.f32.f16 %0, %1;") == 0) {
      *static_cast<float*>(operands.begin()[0].value) =
          *static_cast<const _Float16*>(operands.begin()[1].value);
      return;
    }
    if (*text != '\0') Block::running->execute(Instruction(text, operands));
  }
};

void Block::start() {
  static RunningBlock machine;
  Block& block = *running;
  try {
    block.grid_.kernel->run(&machine, block.parameters_);
  } catch (const std::exception& error) {
    block.failure_ = error.what();
  }
  block.threads_[block.current].state = Thread::State::Done;
}

}  // namespace

void run_grid(const Grid& grid, void** parameters, const std::function<void()>& finish_earlier) {
  Block block(grid, parameters, finish_earlier);
  for (int index = 0; index < grid.blocks; ++index) block.run(index);
}

}  // namespace emulation
