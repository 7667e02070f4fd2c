#include "kernel_writer.h"

#include <algorithm>

#include "hone/codegen/gpu_source.h"
#include "hone/core/arithmetic.h"
#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"
#include "hone/lower/lanes.h"

namespace hone {
namespace {

int64_t length_of(const Tensor& array) { return std::max<int64_t>(1, array.span().range().max); }

/// The lanes by which `element` moves on: those of the loop, or for packed nibbles, each pair's.
std::pair<Var, Expr> lanes_of(const Expr& element, const Var& lane) {
  const Var pair("pair", ceil_div(lane.extent(), 2));
  const Expr by_pairs = simplify(substitute(element, {{lane, pair * 2 + Var("half", 2)}}));
  const bool takes_pairs = lane.extent() != 1 && uses(by_pairs, pair) &&
                           by_pairs == simplify(substitute(element, {{lane, pair * 2}}));
  return takes_pairs ? std::pair(pair, by_pairs) : std::pair(lane, element);
}

bool is_barrier(const Stmt& stmt) { return stmt.as<Barrier>() != nullptr; }

Stmt without_leading_barrier(const Stmt& stmt) {
  if (is_barrier(stmt)) return {};
  if (stmt.as<Allocate>() == nullptr && stmt.as<Block>() == nullptr) return stmt;
  bool is_first = true;
  return map_children(stmt, [&](const Stmt& child) {
    return std::exchange(is_first, false) ? without_leading_barrier(child) : child;
  });
}

}  // namespace

std::string KernelWriter::run() {
  // Registers can be traded only if the block is known to start with all of them.
  const std::string head = spell(
      dialect_.kernel_qualifiers,
      fmt::format("{}{}", kernel_.launched_threads(), kernel_.trades_registers() ? ", 1" : ""));
  std::vector<std::string> setup;
  const std::string parameters = declare_parameters(setup);
  lines_.braces(fmt::format("{} {}({})", head, kernel_.name, parameters), [&] {
    for (const std::string& line : setup) lines_.add(line);
    declare_shared();
    declare_position();
    if (kernel_.is_early) lines_.add(instructions().start_early);
    write(kernel_.body);
  });
  return lines_.text();
}

std::string KernelWriter::declare_parameters(std::vector<std::string>& setup) {
  std::vector<std::string> list;
  // `restrict` on a buffer that is written would let its accesses cross a barrier. In an early
  // kernel, any could be read before the last kernel has written it.
  const auto add_pointer = [&](const std::string& type, const std::string& name, bool written) {
    const std::string element = written ? type : "const " + type;
    const std::string_view no_alias = written || kernel_.is_early ? "" : dialect_.no_alias;
    list.push_back(spell(dialect_.buffer_parameters, element, name, no_alias));
    if (!dialect_.buffer_pointer.empty())
      setup.push_back(spell(dialect_.buffer_pointer, element, name, no_alias));
  };
  for (const auto& [tensor, written, by_value] : kernel_.buffers) {
    const std::string type = prelude_.memory_type(tensor.type());
    const std::string name = exprs_.declare(tensor, by_value);
    if (by_value) {
      list.push_back(fmt::format("{} {}", type, name));
    } else {
      add_pointer(type, name, written);
    }
  }
  for (size_t i = 0; i < kernel_.maps.size(); ++i) {
    prelude_.define("TensorMap", std::string(instructions().map_type));
    list.push_back(spell(instructions().map_parameter, fmt::format("map{}", i)));
  }
  for (const Var& symbol : kernel_.symbols)
    list.push_back(exprs_.type_of(symbol) + " " + exprs_.declare(symbol));
  if (kernel_.checks) add_pointer("int", "status", true);
  return fmt::format("\n    {}", fmt::join(list, ",\n    "));
}

void KernelWriter::declare_shared() {
  if (kernel_.shared_bytes > 0 && !dialect_.shared_memory.empty())
    lines_.add(dialect_.shared_memory);
  for (const auto& [tensor, swizzle, offset] : kernel_.shared) {
    lines_.add(spell(dialect_.shared_array, prelude_.memory_type(tensor.type()),
                     exprs_.declare(tensor), length_of(tensor), offset));
  }
}

void KernelWriter::declare_registers(const Allocate& allocation) {
  const Tensor& tensor = allocation.tensor;
  const auto takes_words = [&](const Stmt& stmt) {
    const auto holds = [&](const Slice& operand) { return operand.element.tensor == tensor; };
    return stmt.as<Intrinsic>() != nullptr &&
           std::ranges::any_of(stmt.as<Intrinsic>()->operands, holds);
  };
  const int64_t elements = length_of(tensor);
  if (!is_narrow(tensor) || !contains(allocation.body, takes_words))
    return lines_.add(fmt::format("{} {}[{}];", prelude_.memory_type(tensor.type()),
                                  exprs_.declare(tensor), elements));
  const std::string& name = unions_[tensor] = exprs_.declare_pack(tensor);
  lines_.add(fmt::format("union {{ {} lane[{}]; unsigned word[{}]; }} {};",
                         prelude_.memory_type(tensor.type()), elements,
                         ceil_div(size_of(tensor.type(), elements), word_bytes), name));
}

void KernelWriter::declare_position() {
  const Var block("block", minimum(kernel_.blocks(), INT32_MAX));
  lines_.add(fmt::format("const int {} = {};", exprs_.declare(block), dialect_.block_index));
  lines_.add(fmt::format("const int {} = {};", exprs_.declare(thread_), dialect_.thread_index));
  if (dialect_.hides_thread_tests) lines_.add("const volatile int tested_thread = thread;");
  define(kernel_.grid, unflatten(block, kernel_.grid, extents_of(kernel_.grid)));
}

void KernelWriter::define(const std::vector<Var>& loops, const Substitution& values) {
  for (const Var& loop : loops) {
    const std::string value = exprs_.write(values.at(loop));
    lines_.add(fmt::format("const {} {} = {};", exprs_.type_of(loop), exprs_.declare(loop), value));
  }
}

void KernelWriter::write(const Stmt& stmt) {
  std::visit(
      Overloaded{
          [&](const For& loop) { write(loop); }, [&](const Store& store) { write(store); },
          [&](const If& branch) {
            write_branch(branch.condition, [&] { write(branch.then); });
            if (!is_empty(branch.otherwise))
              lines_.braces("else", [&] { write(branch.otherwise); });
          },
          [&](const Allocate& allocation) {
            if (allocation.scope == MemoryScope::Registers) declare_registers(allocation);
            write(allocation.body);
          },
          [&](const Intrinsic& call) { write(call); }, [&](const Block& block) { write(block); },
          [&](const Roles& roles) { write(roles); }, [&](const Turn& turn) { write(turn); },
          [&](const Barrier&) {
            lines_.add(kernel_.rings.empty()
                           ? std::string(dialect_.barrier)
                           : spell(instructions().consumers_barrier, kernel_.threads));
          },
          [&](const Commit& commit) {
            lines_.add(instructions().commit.at(static_cast<size_t>(commit.queue)));
          },
          [&](const Wait& wait) {
            lines_.add(
                spell(instructions().wait.at(static_cast<size_t>(wait.queue)), wait.pending));
          },
          [&](const Fence& fence) {
            lines_.add(fence.scope == MemoryScope::Shared ? instructions().shared_fence
                                                          : instructions().register_fence);
          },
          [&](const auto&) { for_each_child(stmt, [&](const Stmt& child) { write(child); }); }},
      stmt.node().kind);
}

void KernelWriter::write_branch(const Expr& condition, const std::function<void()>& then) {
  lines_.braces(fmt::format("if ({})", exprs_.write(condition)), then);
}

void KernelWriter::write(const Store& store) {
  const std::string target = exprs_.place({store.tensor, store.indices});
  const Expr before = store.tensor(store.indices);
  if (const Binary* term = summed_product(store)) {
    const std::vector<std::string> parts = exprs_.write({term->a, term->b, before});
    return lines_.add(fmt::format("{} = fma({});", target, fmt::join(parts, ", ")));
  }
  const Expr value =
      store.reducer ? binary(combiner(*store.reducer), before, store.value) : store.value;
  lines_.add(fmt::format("{} = {};", target, exprs_.write(value)));
}

void KernelWriter::write(const For& loop) {
  if (loop.kind == LoopKind::GpuThread) return write(ThreadNest(loop));
  if (loop.kind == LoopKind::Serial && write_overlapped_products(loop)) return;
  const auto* store = loop.body.as<Store>();
  if (loop.kind == LoopKind::Vectorized && store != nullptr && can_be_pack(loop.var))
    return write_packed(loop.var, *store);
  Stmt body = loop.body;
  if (dialect_.ends_loops_with_barrier && contains(body, is_barrier)) {
    // These two do the work of one at the start of each iteration.
    write(Barrier{});
    body = sequence({without_leading_barrier(body), Barrier{}});
  }
  write_loop(loop.var, loop.kind != LoopKind::Serial, [&] { write(body); });
}

void KernelWriter::write_loop(const Var& counter, bool unrolled,
                              const std::function<void()>& body) {
  const Expr& extent = counter.extent();
  const Expr end = unrolled ? extent.range().max : extent;
  const std::string limit =
      end.as<Select>() != nullptr ? "(" + exprs_.write(end) + ")" : exprs_.write(end);
  if (unrolled) lines_.add("#pragma unroll");
  lines_.braces(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", exprs_.type_of(counter + 1),
                            exprs_.declare(counter), limit),
                [&] {
                  if (end != extent) return write_branch(counter < extent, body);
                  body();
                });
}

void KernelWriter::write(const ThreadNest& nest) {
  const Var thread("thread", nest.count());
  exprs_.alias(thread, thread_);
  const char* tested = dialect_.hides_thread_tests ? "tested_thread" : "thread";
  lines_.braces(
      nest.count() < kernel_.threads ? fmt::format("if ({} < {})", tested, nest.count()) : "", [&] {
        define(nest.loops, nest.at(thread));
        Expr inside = boolean(true);
        for (const Var& loop : nest.loops) {
          if (!loop.extent().as_int()) inside = inside && loop < loop.extent();
        }
        if (!inside.as_int()) return write_branch(inside, [&] { write(nest.body); });
        write(nest.body);
      });
}

void KernelWriter::write_packed(const Var& lane, Store store) {
  const auto pack_of = [](const Load& start, const Var& lanes) {
    return Tensor(start.tensor.name() + "_pack", start.tensor.type(), {lanes.extent()});
  };
  const auto type_of = [&](const Tensor& pack) {
    return prelude_.pack(pack.type(), length_of(pack));
  };
  const auto in_memory = [&](const Load& start, const Tensor& pack, const char* qualifier) {
    const std::string_view space =
        is_global(start.tensor) ? dialect_.in_global : dialect_.in_shared;
    return fmt::format("*({}{}{}*)&{}", space, qualifier, type_of(pack), exprs_.place(start));
  };
  const auto start_of = [&](const Load& element, const Var& lanes) {
    return is_private(element.tensor) ? std::nullopt : pack_start(element, lanes);
  };
  std::unordered_map<Expr, Expr> packed;
  const std::function<Expr(const Expr&)> load_packs = [&](const Expr& expr) -> Expr {
    // A load within a choice may be out of bounds where it is not chosen.
    if (expr.as<Select>() != nullptr) return expr;
    if (expr.as<Load>() == nullptr) return map_children(expr, load_packs);
    const auto [lanes, element] = lanes_of(expr, lane);
    const auto start = start_of(*element.as<Load>(), lanes);
    if (!start) return map_children(expr, load_packs);
    if (!packed.contains(expr)) {
      const Tensor pack = pack_of(*start, lanes);
      lines_.add(fmt::format("const {} {} = {};", type_of(pack), exprs_.declare_pack(pack),
                             in_memory(*start, pack, "const ")));
      packed.emplace(expr, pack(lanes == lane ? Expr(lane) : lane / 2));
    }
    return packed.at(expr);
  };
  store.value = load_packs(store.value);
  const auto start = store.reducer ? std::nullopt : start_of({store.tensor, store.indices}, lane);
  if (!start) return write_loop(lane, true, [&] { write(store); });
  const Tensor pack = pack_of(*start, lane);
  const std::string name = exprs_.declare_pack(pack);
  lines_.add(fmt::format("{} {};", type_of(pack), name));
  write_loop(lane, true, [&] { write(Store{pack, {lane}, store.value}); });
  lines_.add(fmt::format("{} = {};", in_memory(*start, pack, ""), name));
}

bool KernelWriter::is_global(const Tensor& tensor) const {
  return std::ranges::count(kernel_.buffers, tensor, &KernelBuffer::tensor) > 0;
}
bool KernelWriter::is_private(const Tensor& tensor) const {
  return !is_global(tensor) && kernel_.find_shared(tensor) == nullptr;
}

std::string gpu_source(const std::vector<GpuKernel>& kernels, const Target& target) {
  Prelude prelude(target.device == DeviceKind::Cuda ? cuda_dialect : opencl_dialect);
  std::string text;
  for (const GpuKernel& kernel : kernels) text += "\n" + KernelWriter(kernel, prelude).run();
  return prelude.text() + text;
}

}  // namespace hone
