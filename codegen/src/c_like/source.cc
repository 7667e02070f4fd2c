#include <fmt/format.h>

#include <algorithm>

#include "expressions.h"
#include "hone/codegen/gpu_source.h"
#include "hone/core/arithmetic.h"
#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"
#include "hone/lower/lanes.h"

namespace hone {
namespace {

template <class... Parts>
std::string spell(std::string_view form, const Parts&... parts) {
  return fmt::format(fmt::runtime(form), parts...);
}

/// Whether several of its elements share a register, when an instruction takes them.
bool is_narrow(const Tensor& tensor) { return size_of(tensor.type()) < word_bytes; }

class KernelWriter {
 public:
  KernelWriter(const GpuKernel& kernel, Prelude& prelude)
      : kernel_(kernel),
        prelude_(prelude),
        dialect_(prelude.dialect()),
        exprs_(prelude, lines_),
        thread_("thread", kernel.threads) {}

  std::string run() {
    const std::string head = spell(dialect_.kernel_qualifiers, kernel_.threads);
    std::vector<std::string> setup;
    const std::string parameters = declare_parameters(setup);
    lines_.braces(fmt::format("{} {}({})", head, kernel_.name, parameters), [&] {
      for (const std::string& line : setup) lines_.add(line);
      declare_shared();
      declare_position();
      write(kernel_.body);
    });
    return lines_.text();
  }

 private:
  std::string declare_parameters(std::vector<std::string>& setup) {
    std::vector<std::string> list;
    // `restrict` on a buffer that is written would let its accesses cross a barrier.
    const auto add_pointer = [&](const std::string& type, const std::string& name, bool written) {
      const std::string element = written ? type : "const " + type;
      const std::string_view no_alias = written ? "" : dialect_.no_alias;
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
    for (const Var& symbol : kernel_.symbols)
      list.push_back(exprs_.type_of(symbol) + " " + exprs_.declare(symbol));
    if (kernel_.checks) add_pointer("int", "status", true);
    return fmt::format("\n    {}", fmt::join(list, ",\n    "));
  }

  void declare_shared() {
    for (const Tensor& tensor : kernel_.shared)
      lines_.add(spell(dialect_.shared_array, declare_array(tensor), widest_access_bytes));
  }

  void declare_registers(const Allocate& allocation) {
    const Tensor& tensor = allocation.tensor;
    const auto takes_words = [&](const Stmt& stmt) {
      const auto holds = [&](const Slice& operand) { return operand.element.tensor == tensor; };
      return stmt.as<Intrinsic>() != nullptr &&
             std::ranges::any_of(stmt.as<Intrinsic>()->operands, holds);
    };
    if (!is_narrow(tensor) || !contains(allocation.body, takes_words))
      return lines_.add(declare_array(tensor) + ";");
    const int64_t elements = tensor.span().range().max;
    const std::string& name = unions_[tensor] = exprs_.declare_pack(tensor);
    lines_.add(fmt::format("union {{ {} lane[{}]; unsigned word[{}]; }} {};",
                           prelude_.memory_type(tensor.type()), elements,
                           ceil_div(size_of(tensor.type(), elements), word_bytes), name));
  }

  std::string declare_array(const Tensor& tensor) {
    return fmt::format("{} {}[{}]", prelude_.memory_type(tensor.type()), exprs_.declare(tensor),
                       std::max<int64_t>(1, tensor.span().range().max));
  }

  void declare_position() {
    const Var block("block", minimum(kernel_.blocks(), INT32_MAX));
    lines_.add(fmt::format("const int {} = {};", exprs_.declare(block), dialect_.block_index));
    lines_.add(fmt::format("const int {} = {};", exprs_.declare(thread_), dialect_.thread_index));
    if (dialect_.hides_thread_tests) lines_.add("const volatile int tested_thread = thread;");
    define(kernel_.grid, unflatten(block, kernel_.grid, extents_of(kernel_.grid)));
  }

  void define(const std::vector<Var>& loops, const Substitution& values) {
    for (const Var& loop : loops) {
      const std::string value = exprs_.write(values.at(loop));
      lines_.add(
          fmt::format("const {} {} = {};", exprs_.type_of(loop), exprs_.declare(loop), value));
    }
  }

  void write(const Stmt& stmt) {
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
            [&](const Intrinsic& call) { write(call); },
            [&](const Barrier&) { lines_.add(dialect_.barrier); },
            [&](const Commit&) { lines_.add(dialect_.commit); },
            [&](const Wait& wait) { lines_.add(spell(dialect_.wait, wait.pending)); },
            [&](const auto&) { for_each_child(stmt, [&](const Stmt& child) { write(child); }); }},
        stmt.node().kind);
  }

  void write_branch(const Expr& condition, const std::function<void()>& then) {
    lines_.braces(fmt::format("if ({})", exprs_.write(condition)), then);
  }

  void write(const Intrinsic& call) {
    std::vector<std::string> arguments;
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Slice& slice = call.operands[i];
      const OperandLayout& layout = call.instruction->operands[i];
      if (layout.scope != MemoryScope::Registers) {
        arguments.push_back("&" + exprs_.place(slice.at(0)));
        continue;
      }
      const int64_t per_word = word_bytes / size_of(slice.element.tensor.type());
      for (int64_t slot = 0; slot < layout.slot_count(); slot += per_word) {
        const Load first = slice.at(slot);
        arguments.push_back(is_narrow(first.tensor)
                                ? fmt::format("{}.word[{}]", unions_.at(first.tensor),
                                              exprs_.write(simplify(first.indices[0] / per_word)))
                                : exprs_.place(first));
      }
    }
    lines_.add(fmt::format("{}({});", prelude_.instruction(*call.instruction),
                           fmt::join(arguments, ", ")));
  }

  void write(const Store& store) {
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

  void write(const For& loop) {
    if (loop.kind == LoopKind::GpuThread) return write(ThreadNest(loop));
    const auto* store = loop.body.as<Store>();
    if (loop.kind == LoopKind::Vectorized && store != nullptr && can_be_pack(loop.var))
      return write_packed(loop.var, *store);
    write_loop(loop.var, loop.kind != LoopKind::Serial, [&] { write(loop.body); });
  }

  void write_loop(const Var& counter, bool unrolled, const std::function<void()>& body) {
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

  void write(const ThreadNest& nest) {
    const Var thread("thread", nest.count());
    exprs_.alias(thread, thread_);
    const char* tested = dialect_.hides_thread_tests ? "tested_thread" : "thread";
    lines_.braces(
        nest.count() < kernel_.threads ? fmt::format("if ({} < {})", tested, nest.count()) : "",
        [&] {
          define(nest.loops, nest.at(thread));
          Expr inside = boolean(true);
          for (const Var& loop : nest.loops) {
            if (!loop.extent().as_int()) inside = inside && loop < loop.extent();
          }
          if (!inside.as_int()) return write_branch(inside, [&] { write(nest.body); });
          write(nest.body);
        });
  }

  void write_packed(const Var& lane, Store store) {
    const auto type_of = [&](const Tensor& tensor) {
      return prelude_.pack(tensor.type(), lane.extent().range().max);
    };
    const auto in_memory = [&](const Load& start, const char* qualifier) {
      const std::string_view space =
          is_global(start.tensor) ? dialect_.in_global : dialect_.in_shared;
      return fmt::format("*({}{}{}*)&{}", space, qualifier, type_of(start.tensor),
                         exprs_.place(start));
    };
    const auto start_of = [&](const Load& element) {
      return is_private(element.tensor) ? std::nullopt : pack_start(element, lane);
    };
    std::unordered_map<Expr, Expr> packed;
    const std::function<Expr(const Expr&)> load_packs = [&](const Expr& expr) -> Expr {
      // A load within a choice may be out of bounds where it is not chosen.
      if (expr.as<Select>() != nullptr) return expr;
      const auto start = expr.as<Load>() != nullptr ? start_of(*expr.as<Load>()) : std::nullopt;
      if (!start) return map_children(expr, load_packs);
      if (!packed.contains(expr)) {
        const Tensor pack(start->tensor.name() + "_pack", expr.type(), {lane.extent()});
        lines_.add(fmt::format("const {} {} = {};", type_of(pack), exprs_.declare_pack(pack),
                               in_memory(*start, "const ")));
        packed.emplace(expr, pack(lane));
      }
      return packed.at(expr);
    };
    store.value = load_packs(store.value);
    const auto start = store.reducer ? std::nullopt : start_of({store.tensor, store.indices});
    if (!start) return write_loop(lane, true, [&] { write(store); });
    const Tensor pack(store.tensor.name() + "_pack", store.tensor.type(), {lane.extent()});
    const std::string name = exprs_.declare_pack(pack);
    lines_.add(fmt::format("{} {};", type_of(pack), name));
    write_loop(lane, true, [&] { write(Store{pack, {lane}, store.value}); });
    lines_.add(fmt::format("{} = {};", in_memory(*start, ""), name));
  }

  [[nodiscard]] bool is_global(const Tensor& tensor) const {
    return std::ranges::count(kernel_.buffers, tensor, &KernelBuffer::tensor) > 0;
  }
  [[nodiscard]] bool is_private(const Tensor& tensor) const {
    return !is_global(tensor) && !kernel_.is_shared(tensor);
  }

  const GpuKernel& kernel_;
  Prelude& prelude_;
  const Dialect& dialect_;
  Lines lines_;
  ExpressionWriter exprs_;
  Var thread_;
  /// The names of the registers that instructions take as words.
  std::unordered_map<Tensor, std::string> unions_;
};

}  // namespace

std::string gpu_source(const std::vector<GpuKernel>& kernels, const Target& target) {
  Prelude prelude(target.device == DeviceKind::Cuda ? cuda_dialect : opencl_dialect);
  std::string text;
  for (const GpuKernel& kernel : kernels) text += "\n" + KernelWriter(kernel, prelude).run();
  return prelude.text() + text;
}

}  // namespace hone
