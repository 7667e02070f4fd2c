#include "block.h"

#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <span>

#include "hone/core/fail.h"
#include "ptx.h"

namespace emulation {
namespace {

using hone::fail;

constexpr size_t stack_bytes = size_t{256} << 10;

struct Thread {
  enum class State : uint8_t { Ready, AtBarrier, AtWarpInstruction, Done };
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
};

class Block final : public Machine {
 public:
  Block(const Entry& kernel, int threads, void** parameters)
      : kernel_(kernel), parameters_(parameters), threads_(threads) {}

  void run(int index) {
    index_ = index;
    running = this;
    for (Thread& thread : threads_) {
      thread.state = Thread::State::Ready;
      thread.groups.assign(1, {});
      getcontext(&thread.context);
      thread.context.uc_stack = {thread.stack.get(), 0, stack_bytes};
      thread.context.uc_link = &scheduler_;
      makecontext(&thread.context, start, 0);
    }
    while (!all_are(Thread::State::Done, threads_)) {
      for (current_ = 0; current_ < threads_.size(); ++current_) {
        if (threads_[current_].state == Thread::State::Ready)
          swapcontext(&scheduler_, &threads_[current_].context);
        if (!failure_.empty()) fail("{}", failure_);
      }
      if (!release_warps() && !release_barrier() && !all_are(Thread::State::Done, threads_)) {
        fail("the threads of a block wait at different places");
      }
    }
  }

  [[nodiscard]] Position thread_index() const override { return {static_cast<int>(current_)}; }
  [[nodiscard]] Position block_index() const override { return {index_}; }
  void synchronise() override { wait(Thread::State::AtBarrier); }

  // Shared arrays are the module's own statics, and so lie near its entries.
  [[nodiscard]] size_t shared_address(const void* generic) const override {
    const ptrdiff_t offset = static_cast<const std::byte*>(generic) - shared();
    if (std::abs(offset) > 1 << 20) fail("an address is not in shared memory");
    return offset;
  }

  void execute(const char* text, std::initializer_list<Operand> operands) override {
    const Instruction instruction(text, operands);
    Thread& thread = threads_[current_];
    if (instruction.is("cvt.")) {
      convert(instruction);
    } else if (instruction.is("cp.async.commit_group")) {
      thread.groups.emplace_back();
    } else if (instruction.is("cp.async.wait_group")) {
      for (; std::ssize(thread.groups) > instruction.literal + 1; thread.groups.pop_front()) {
        for (const auto& [to, from, bytes] : thread.groups.front()) std::memcpy(to, from, bytes);
      }
    } else if (instruction.is("cp.async.")) {
      const Thread::Copy copy{shared() + instruction.at<int32_t>(0),
                              instruction.at<const std::byte*>(1),
                              static_cast<size_t>(instruction.literal)};
      const bool is_allowed = copy.bytes == 16 || (instruction.is("cp.async.ca.") &&
                                                   (copy.bytes == 4 || copy.bytes == 8));
      if (!is_allowed ||
          (reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from)) %
                  copy.bytes !=
              0) {
        fail("{} has a wrong size or alignment", instruction.opcode);
      }
      thread.groups.back().push_back(copy);
    } else {
      thread.waiting = &instruction;
      wait(Thread::State::AtWarpInstruction);
    }
  }

 private:
  static void start() {
    Block& block = *running;
    try {
      block.kernel_.run(&block, block.parameters_);
    } catch (const std::exception& error) {
      block.failure_ = error.what();
    }
    block.threads_[block.current_].state = Thread::State::Done;
  }

  static bool all_are(Thread::State state, std::span<const Thread> threads) {
    return std::ranges::all_of(threads,
                               [&](const Thread& thread) { return thread.state == state; });
  }

  [[nodiscard]] std::byte* shared() const {
    return reinterpret_cast<std::byte*>(const_cast<Entry*>(&kernel_));
  }

  void wait(Thread::State state) {
    threads_[current_].state = state;
    swapcontext(&threads_[current_].context, &scheduler_);
  }

  bool release_barrier() {
    if (!all_are(Thread::State::AtBarrier, threads_)) return false;
    for (Thread& thread : threads_) thread.state = Thread::State::Ready;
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
      if (warp[0]->is("ldmatrix.")) {
        load_matrices(warp, shared());
      } else if (warp[0]->is("mma.sync.aligned.")) {
        multiply_matrices(warp);
      } else {
        fail("{} is not emulated", warp[0]->opcode);
      }
      any = true;
    }
    return any;
  }

  static inline Block* running = nullptr;
  const Entry& kernel_;
  void** parameters_;
  std::vector<Thread> threads_;
  ucontext_t scheduler_{};
  size_t current_ = 0;
  int index_ = 0;
  std::string failure_;
};

}  // namespace

void run_grid(const Entry& kernel, int blocks, int threads, void** parameters) {
  Block block(kernel, threads, parameters);
  for (int index = 0; index < blocks; ++index) block.run(index);
}

}  // namespace emulation
