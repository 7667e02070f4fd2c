#include "gpu_execution.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/ir/instruction.h"
#include "hone/ir/simplify.h"
#include "prices.h"

namespace hone {
namespace {

/// How many turns shared memory takes to serve `words`: the most that lie in one bank.
double wavefronts_for(const std::set<int64_t>& words) {
  std::map<int64_t, double> by_bank;
  double most = 0;
  for (const int64_t word : words) most = std::max(most, ++by_bank[floor_mod(word, shared_banks)]);
  return most;
}

/// The pieces of `unit` bytes that runs of `bytes` touch, which begin at `starts`.
std::set<int64_t> units_touched(std::span<const int64_t> starts, int64_t bytes, int64_t unit) {
  std::set<int64_t> units;
  for (const int64_t start : starts) {
    for (int64_t u = floor_div(start, unit); u * unit < start + bytes; ++u) units.insert(u);
  }
  return units;
}

/// Counts what the first block executes, by the first iteration of each loop.
class BlockCounter {
 public:
  BlockCounter(const GpuKernel& kernel, Bindings sizes)
      : kernel_(kernel), bindings_(std::move(sizes)) {
    walk(kernel.body, 1);
  }

  Tally<Event> events;
  double element_operations = 0;

 private:
  void walk(const Stmt& stmt, double times) {
    if (const auto* loop = stmt.as<For>()) return walk(*loop, times);
    if (const auto* store = stmt.as<Store>()) return count(*store, times);
    if (const auto* call = stmt.as<Intrinsic>()) return count(*call, times);
    // The other side is a tile's padding or its last part.
    if (const auto* branch = stmt.as<If>()) return walk(branch->then, times);
    if (stmt.as<Barrier>() != nullptr) {
      events.add(Event::BlockBarrier, times);
      // A fetch that other work has followed has had time to arrive.
      if (std::exchange(fetching_, false)) events.add(Event::MemoryWait, times);
    }
    for_each_child(stmt, [&](const Stmt& child) { walk(child, times); });
  }

  void walk(const For& loop, double times) {
    if (loop.kind == LoopKind::GpuThread) {
      const ThreadNest& nest = nest_.emplace(loop);
      fetching_ = false;
      return walk(nest.body, times * static_cast<double>(ceil_div(nest.count(), warp_size)));
    }
    const auto trips =
        static_cast<double>(std::max<int64_t>(0, bindings_.value(loop.var.extent())));
    const bool is_rolled = loop.kind == LoopKind::Serial;
    if (is_rolled) events.add(Event::WarpInstruction, 2 * times * trips);
    const std::vector<const For*> outside = unrolled_;
    if (is_rolled) unrolled_.clear();
    if (!is_rolled) unrolled_.push_back(&loop);
    walk(loop.body, times * trips);
    unrolled_ = outside;
  }

  void count(const Intrinsic& call, double times) {
    const Instruction& row = *call.instruction;
    if (call.box) {
      const auto& [slot, element] = call.operands.front();
      const auto bytes =
          static_cast<double>(size_of(element.tensor.type(), slot.extent().range().max));
      return events.add(Event::GlobalSector, times * bytes / sector_bytes);
    }
    // Every warp is counted, and a warpgroup's instruction has four.
    const auto warps = static_cast<double>(ceil_div(row.threads(), warp_size));
    const bool multiplies = row.operands.size() > 2;
    const Event kind = multiplies ? Event::MatrixInstruction : Event::WarpInstruction;
    events.add(kind, times * row.cycles / warps / prior_prices()[kind]);
    if (multiplies) events.add(Event::WarpInstruction, times);
    if (row.formula().is_reduction()) {
      const Expr terms =
          row.formula().tensor.span() * element_count(extents_of(row.formula().reduced));
      element_operations += times * 2 * static_cast<double>(bindings_.value(terms) * warp_size) /
                            static_cast<double>(row.threads());
    }
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const OperandLayout& layout = row.operands[i];
      if (layout.scope == MemoryScope::Registers) continue;
      const auto& [tensor, indices] = call.operands[i].element;
      const int64_t bytes = size_of(tensor.type(), layout.slot_count());
      if (layout.swizzle > 0) continue;  // tensor cores read a tile as they multiply
      const std::vector<int64_t> starts = warp_addresses(tensor, tensor.offset(indices));
      if (layout.scope == MemoryScope::Global) {
        count_sectors(starts, bytes, times, i == 0);
        continue;
      }
      // Lanes are served in turn, as many at a time as would fill the banks.
      const auto together = static_cast<size_t>(shared_banks * word_bytes / bytes);
      std::set<std::set<int64_t>> turns;
      for (size_t first = 0; first < starts.size(); first += together) {
        const size_t lanes = std::min(together, starts.size() - first);
        turns.insert(units_touched(std::span(starts).subspan(first, lanes), bytes, word_bytes));
      }
      for (const auto& words : turns)
        events.add(Event::SharedWavefront, times * wavefronts_for(words));
    }
  }

  void count(const Store& store, double times) {
    std::unordered_set<Expr> seen;
    visit(store.value, [&](const Expr& node) {
      if (!seen.insert(node).second) return;
      if (const auto* load = node.as<Load>()) return count(*load, times, false);
      if (node.as<Constant>() != nullptr || node.as<Variable>() != nullptr) return;
      const auto* unary = node.as<Unary>();
      const auto* binary = node.as<Binary>();
      const bool divides =
          binary != nullptr && (binary->op == BinaryOp::Div || binary->op == BinaryOp::Mod);
      const bool is_index = node.type() == DType::Index;
      if (is_index && !divides) return;
      const double cost = (unary != nullptr && is_slow(unary->op)) || (divides && !is_index) ? 8
                          : is_index                                                         ? 3
                                                                                             : 1;
      events.add(Event::WarpInstruction, cost * times / repeats_of(node));
      if (!is_index && node.type() != DType::Bool) element_operations += times * warp_size;
    });
    if (store.reducer) element_operations += times * warp_size;
    count({store.tensor, store.indices}, times, true);
  }

  /// How many unrolled copies share the value of `expr`, which is then computed once.
  [[nodiscard]] double repeats_of(const Expr& expr) const {
    double repeats = 1;
    for (const For* loop : unrolled_) {
      if (!uses(expr, loop->var))
        repeats *= static_cast<double>(std::max<int64_t>(1, bindings_.value(loop->var.extent())));
    }
    return repeats;
  }

  void count(const Load& element, double times, bool writes) {
    const bool is_shared = kernel_.find_shared(element.tensor) != nullptr;
    const auto buffer = std::ranges::find(kernel_.buffers, element.tensor, &KernelBuffer::tensor);
    if (!is_shared && (buffer == kernel_.buffers.end() || buffer->by_value)) return;
    const Expr offset = element.tensor.offset(element.indices);
    const int64_t size = size_of(element.tensor.type());
    int64_t width = 1;
    for (const For* loop : unrolled_) {
      // The compiler joins neighbouring accesses to shared memory by itself.
      if ((!is_shared && loop->kind != LoopKind::Vectorized) ||
          constant_stride(offset, loop->var) != 1)
        continue;
      width =
          std::clamp<int64_t>(bindings_.value(loop->var.extent()), 1, widest_access_bytes / size);
    }
    times /= repeats_of(offset) * static_cast<double>(width);
    events.add(Event::WarpInstruction, times);
    const std::vector<int64_t> starts = warp_addresses(element.tensor, offset);
    if (!is_shared) return count_sectors(starts, width * size, times, writes);
    events.add(Event::SharedWavefront,
               times * wavefronts_for(units_touched(starts, width * size, word_bytes)));
  }

  void count_sectors(std::span<const int64_t> starts, int64_t bytes, double times, bool writes) {
    events.add(Event::GlobalSector,
               times * static_cast<double>(units_touched(starts, bytes, sector_bytes).size()));
    fetching_ = fetching_ || !writes;
  }

  /// In bytes from the start of `tensor`, for each thread of the first warp.
  std::vector<int64_t> warp_addresses(const Tensor& tensor, const Expr& offset) {
    const SharedTensor* shared = kernel_.find_shared(tensor);
    const int64_t swizzle = shared != nullptr ? shared->swizzle : 0;
    std::vector<int64_t> addresses;
    for (int64_t thread = 0; thread < std::min(warp_size, nest_->count()); ++thread) {
      int64_t rest = thread;
      for (size_t i = nest_->loops.size(); i-- > 0;) {
        const int64_t bound = nest_->loops[i].extent().range().max;
        bindings_.push(nest_->loops[i], Interval::point(rest % bound));
        rest /= bound;
      }
      const int64_t address = bindings_.value(offset) * size_of(tensor.type());
      addresses.push_back(swizzle == 0 ? address : swizzled(address, 1, swizzle).as_int().value());
      for (size_t i = 0; i < nest_->loops.size(); ++i) bindings_.pop();
    }
    return addresses;
  }

  const GpuKernel& kernel_;
  Bindings bindings_;
  std::optional<ThreadNest> nest_;

  /// The loops around a statement, within the innermost that stays rolled.
  std::vector<const For*> unrolled_;
  bool fetching_ = false;
};

Features count_kernel(const GpuKernel& kernel, const Bindings& sizes, const Target& target) {
  const BlockCounter block(kernel, sizes);
  const int64_t blocks = std::max<int64_t>(1, sizes.value(kernel.blocks()));
  const int64_t share = ceil_div(blocks, target.gpu.processors);
  const int64_t threads = round_up(kernel.launched_threads(), warp_size);
  const int64_t resident = std::max<int64_t>(
      1,
      std::min(
          {share, resident_threads / threads, resident_registers / (threads * kernel.registers),
           std::max(target.gpu.shared_bytes, resident_shared_bytes) / (kernel.shared_bytes + 1)}));
  const auto waves = static_cast<double>(ceil_div(share, resident));
  const auto warps = static_cast<double>(resident * ceil_div(threads, warp_size));

  Features features;
  Tally<Event>& events = features.events;
  for (const Event event : {Event::WarpInstruction, Event::MatrixInstruction,
                            Event::SharedWavefront, Event::GlobalSector}) {
    events.set(event, block.events[event] * static_cast<double>(share));
  }
  events.set(Event::IdleIssue,
             events[Event::WarpInstruction] * std::max(0.0, warps_to_keep_busy / warps - 1));
  events.set(Event::BlockBarrier, block.events[Event::BlockBarrier] * waves);
  events.set(Event::MemoryWait, (block.events[Event::MemoryWait] + 1) * waves);
  for (const KernelBuffer& buffer : kernel.buffers) {
    const auto bytes =
        static_cast<double>(size_of(buffer.tensor.type(), sizes.value(buffer.tensor.span())));
    events.add(Event::DeviceLine, bytes / cache_line_bytes / target.gpu.processors);
  }
  events.set(Event::GpuLaunch, 1);

  Tally<Trait>& traits = features.traits;
  traits.set(Trait::ElementOperations, block.element_operations * static_cast<double>(blocks));
  traits.set(Trait::BlocksPerProcessor, static_cast<double>(blocks) / target.gpu.processors);
  traits.set(Trait::ThreadsPerBlock, static_cast<double>(kernel.threads));
  traits.set(Trait::ResidentWarps, warps);
  traits.set(Trait::SharedBytes, static_cast<double>(kernel.shared_bytes));
  traits.set(Trait::Registers, static_cast<double>(kernel.registers));
  return features;
}

}  // namespace

Features count_on_gpu(const std::vector<GpuKernel>& kernels, const Bindings& sizes,
                      const Target& target) {
  Features total;
  double operations = 0;
  double longest = 0;
  for (const GpuKernel& kernel : kernels) {
    const Features own = count_kernel(kernel, sizes, target);
    for (size_t i = 0; i < own.events.values.size(); ++i)
      total.events.values[i] += own.events.values[i];
    operations += own.traits[Trait::ElementOperations];
    if (const double cycles = estimate(own, prior_prices()); cycles > longest) {
      longest = cycles;
      total.traits = own.traits;
    }
  }
  total.traits.set(Trait::ElementOperations, operations);
  return total;
}

}  // namespace hone
