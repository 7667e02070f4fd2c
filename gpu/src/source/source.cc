#include "hone/gpu/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"
#include "source/expressions.h"
#include "source/lanes.h"

namespace hone {
namespace {

class KernelWriter {
 public:
  KernelWriter(const GpuKernel& kernel, Prelude& prelude, bool copies_async)
      : kernel_(kernel),
        prelude_(prelude),
        exprs_(prelude, lines_),
        thread_("thread", kernel.threads),
        copies_async_(copies_async) {}

  std::string run() {
    const std::string head =
        prelude_.is_cuda()
            ? fmt::format(R"(extern "C" __global__ void __launch_bounds__({}))", kernel_.threads)
            : fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
                          kernel_.threads);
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

  [[nodiscard]] bool copies_async() const { return copies_async_; }

 private:
  /// OpenCL has no addresses on the host, so a buffer comes as an allocation and an offset.
  std::string declare_parameters(std::vector<std::string>& setup) {
    std::vector<std::string> list;
    // `restrict` on a buffer that is written would let its accesses cross a barrier.
    const auto add_pointer = [&](const std::string& type, const std::string& name, bool written) {
      const std::string pointer = (written ? type : "const " + type) + "*";
      if (prelude_.is_cuda())
        return list.push_back(
            fmt::format("{} {}{}", pointer, written ? "" : "__restrict__ ", name));
      list.push_back(fmt::format("__global char* {0}_memory, long {0}_offset", name));
      setup.push_back(fmt::format("__global {0} {1}{2} = (__global {0})({2}_memory + {2}_offset);",
                                  pointer, written ? "" : "restrict ", name));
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
    for (const Tensor& tensor : kernel_.shared) {
      const std::string array = declare_array(tensor);
      lines_.add(prelude_.is_cuda()
                     ? fmt::format("__shared__ __align__(16) {};", array)
                     : fmt::format("__local {} __attribute__((aligned(16)));", array));
    }
  }

  std::string declare_array(const Tensor& tensor) {
    return fmt::format("{} {}[{}]", prelude_.memory_type(tensor.type()), exprs_.declare(tensor),
                       std::max<int64_t>(1, tensor.span().range().max));
  }

  void declare_position() {
    const Var block("block", minimum(kernel_.blocks(), INT32_MAX));
    const bool is_cuda = prelude_.is_cuda();
    lines_.add(fmt::format("const int {} = {};", exprs_.declare(block),
                           is_cuda ? "blockIdx.x" : "get_group_id(0)"));
    lines_.add(fmt::format("const int {} = {};", exprs_.declare(thread_),
                           is_cuda ? "threadIdx.x" : "get_local_id(0)"));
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
                lines_.braces("else", [&] { diverged([&] { write(branch.otherwise); }); });
            },
            [&](const Allocate& scope) {
              if (!kernel_.is_shared(scope.tensor)) lines_.add(declare_array(scope.tensor) + ";");
              write(scope.body);
            },
            [&](const Barrier&) { write_barrier(); },
            [&](const auto&) { for_each_child(stmt, [&](const Stmt& child) { write(child); }); }},
        stmt.node().kind);
  }

  void write_barrier() {
    if (copies_async_) lines_.add(prelude_.finish_copies() + "();");
    lines_.add(prelude_.is_cuda() ? "__syncthreads();"
                                  : "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
  }

  void write_branch(const Expr& condition, const std::function<void()>& then) {
    lines_.braces(fmt::format("if ({})", exprs_.write(condition)), [&] { diverged(then); });
  }

  /// Writes code that some of a warp's threads may skip.
  void diverged(const std::function<void()>& body) {
    const ThreadNest* outside = std::exchange(converged_, nullptr);
    body();
    converged_ = outside;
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
    const int64_t lanes = loop.var.extent().as_int().value_or(0);
    if (loop.kind == LoopKind::Vectorized && lanes <= 16 &&
        std::has_single_bit(static_cast<uint64_t>(lanes))) {
      return write_vector(loop.var, loop.body);
    }
    if (loop.kind == LoopKind::Tensorized && prelude_.is_cuda() && converged_ != nullptr) {
      const auto product = match_warp_product(loop, kernel_, *converged_, thread_);
      if (product && is_private(product->sums[0].tensor)) return write(*product);
    }
    write_loop(loop.var, loop.kind == LoopKind::Unrolled || loop.kind == LoopKind::Vectorized,
               [&] { write(loop.body); });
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
                    if (std::ranges::all_of(variables_in(extent), &Var::is_symbol)) return body();
                    diverged(body);
                  });
  }

  void write(const ThreadNest& nest) {
    const Var thread("thread", nest.count());
    exprs_.alias(thread, thread_);
    lines_.braces(
        nest.count() < kernel_.threads ? fmt::format("if (thread < {})", nest.count()) : "", [&] {
          define(nest.loops, nest.at(thread));
          Expr inside = boolean(true);
          for (const Var& loop : nest.loops) {
            if (!loop.extent().as_int()) inside = inside && loop < loop.extent();
          }
          if (!inside.as_int()) return write_branch(inside, [&] { write(nest.body); });
          converged_ = &nest;
          write(nest.body);
          converged_ = nullptr;
        });
  }

  void write(const WarpProduct& product) {
    const auto load = [&](const char* name, const Var& pair, const Load& element, int matrices) {
      lines_.add(fmt::format("unsigned {}[{}][{}];", name, exprs_.write(pair.extent()), matrices));
      write_loop(pair, true, [&] {
        lines_.add(fmt::format("{}({}[{}], &{});", prelude_.load_matrices(matrices), name,
                               exprs_.write(pair), exprs_.place(element)));
      });
    };
    const auto multiply = [&] {
      std::vector<std::string> sums;
      sums.reserve(product.sums.size());
      for (const Load& sum : product.sums) sums.push_back(exprs_.place(sum));
      lines_.add(fmt::format(
          "{}({}, rows[{}], columns[{}]);",
          prelude_.multiply_matrices(product.rows.tensor.type(), product.columns.tensor.type()),
          fmt::join(sums, ", "), exprs_.write(product.row_pair),
          exprs_.write(product.column_pair)));
    };
    lines_.braces("", [&] {
      load("rows", product.row_pair, product.rows, 4);
      load("columns", product.column_pair, product.columns, 2);
      write_loop(product.row_pair, true, [&] { write_loop(product.column_pair, true, multiply); });
    });
  }

  /// Conditions that the lanes share are tested once, so that what they guard can move in packs.
  void write_vector(const Var& lane, const Stmt& body) {
    const auto* branch = body.as<If>();
    const auto* store = body.as<Store>();
    const auto* choice = store != nullptr ? store->value.as<Select>() : nullptr;
    if (branch != nullptr && is_empty(branch->otherwise)) {
      if (const auto condition = uniform_condition(branch->condition, lane)) {
        return write_branch(*condition, [&] { write_vector(lane, branch->then); });
      }
    }
    if (const auto condition =
            choice != nullptr ? uniform_condition(choice->condition, lane) : std::nullopt) {
      const auto storing = [&](const Expr& value) {
        write_vector(lane, Store{store->tensor, store->indices, value, store->reducer});
      };
      write_branch(*condition, [&] { storing(choice->if_true); });
      return lines_.braces("else", [&] { storing(choice->if_false); });
    }
    if (store == nullptr) return write_loop(lane, true, [&] { write(body); });
    if (!write_async_copy(lane, *store)) write_packed(lane, *store);
  }

  bool write_async_copy(const Var& lane, const Store& store) {
    const int64_t bytes = lane.extent().range().max * size_of(store.tensor.type());
    const auto* source = store.value.as<Load>();
    if (prelude_.capability() < 80 || store.reducer || bytes < 4 || bytes > 16 ||
        source == nullptr || !kernel_.is_shared(store.tensor) || !is_global(source->tensor)) {
      return false;
    }
    const auto to = pack_start({store.tensor, store.indices}, lane);
    const auto from = pack_start(*source, lane);
    if (!to || !from) return false;
    const std::string target = exprs_.place(*to);
    lines_.add(
        fmt::format("{}(&{}, &{});", prelude_.copy_async(bytes), target, exprs_.place(*from)));
    return copies_async_ = true;
  }

  void write_packed(const Var& lane, Store store) {
    const auto type_of = [&](const Tensor& tensor) {
      return prelude_.pack(tensor.type(), lane.extent().range().max);
    };
    const auto in_memory = [&](const Load& start, const char* qualifier) {
      const char* space = prelude_.is_cuda()        ? ""
                          : is_global(start.tensor) ? "__global "
                                                    : "__local ";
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
  Lines lines_;
  ExpressionWriter exprs_;
  Var thread_;
  /// The thread loops around this statement, if all of their threads reach it.
  const ThreadNest* converged_ = nullptr;
  bool copies_async_;
};

std::string kernel_source(const GpuKernel& kernel, Prelude& prelude) {
  KernelWriter first(kernel, prelude, false);
  std::string text = first.run();
  // In a loop, a barrier may have to wait for copies that stand after it.
  return first.copies_async() ? KernelWriter(kernel, prelude, true).run() : text;
}

}  // namespace

std::string gpu_source(const std::vector<GpuKernel>& kernels, const Target& target) {
  Prelude prelude(target);
  std::string text;
  for (const GpuKernel& kernel : kernels) text += "\n" + kernel_source(kernel, prelude);
  return prelude.text() + text;
}

}  // namespace hone
