#include <algorithm>

#include "formula.h"
#include "hone/ir/product.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// A definition that treats each of its columns alike, and apart from the others.
struct ColumnStep {
  size_t position;
  size_t column;            // among its axes
  std::vector<Load> loads;  // those that move along the columns
};

/// A product with weights, and the steps that finish it: the sum of its blocks, or a bias.
using Projection = std::vector<ColumnStep>;

size_t dim_of(const Load& load, const Var& axis) {
  return static_cast<size_t>(std::ranges::find(load.indices, Expr(axis)) - load.indices.begin());
}

template <class Item>
std::vector<Item> replaced(std::vector<Item> items, size_t position, const Item& item) {
  items[position] = item;
  return items;
}

class ProductJoiner {
 public:
  explicit ProductJoiner(Graph& graph) : graph_(graph), constants_(graph.constants()) {
    for (size_t position = 0; position < graph.definitions.size(); ++position) {
      for (const Tensor& input : stage(position).inputs()) readers_[input].push_back(position);
    }
    for (const GraphOutput& output : graph.outputs) outputs_.insert(output.tensor);
  }

  void run(PlanSampler& sampler) {
    std::vector<std::vector<Projection>> families;
    std::unordered_map<Tensor, std::vector<size_t>> families_reading;
    for (size_t position = 0; position < graph_.definitions.size(); ++position) {
      const std::optional<Projection> projection = projection_at(position);
      if (!projection) continue;
      std::vector<size_t>& known = families_reading[varying_input(stage(position))];
      const auto family = std::ranges::find_if(known, [&](size_t one) {
        return std::ranges::equal(families[one].front(), *projection,
                                  std::bind_front(&ProductJoiner::are_alike, this));
      });
      if (family != known.end()) {
        families[*family].push_back(*projection);
      } else {
        known.push_back(families.size());
        families.push_back({*projection});
      }
    }
    for (const std::vector<Projection>& family : families) {
      if (family.size() > 1 && is_wanted(family, sampler)) join(family);
    }
  }

 private:
  bool is_wanted(const std::vector<Projection>& family, PlanSampler& sampler) const {
    std::vector<size_t> products;
    std::vector<size_t> concerned;
    for (const Projection& member : family) {
      products.push_back(member.front().position);
      for (const ColumnStep& step : member) concerned.push_back(step.position);
    }
    // Their readers, directly or through views, will take longer strides.
    const size_t steps = concerned.size();
    for (size_t next = 0; next < concerned.size(); ++next) {
      const Stage& own = stage(concerned[next]);
      const auto readers = readers_.find(own.tensor);
      if (readers == readers_.end() || (next >= steps && !is_view(own))) continue;
      std::ranges::copy(readers->second, std::back_inserter(concerned));
    }
    return graph_.caches.empty()
               ? sampler.takes(Alternative::Kind::Join, graph_, products, concerned)
               : !sampler.takes(Alternative::Kind::Part, graph_, products, concerned);
  }

  [[nodiscard]] const Stage& stage(size_t position) const {
    return graph_.definitions[position].stage;
  }
  [[nodiscard]] const Stage& stage(const ColumnStep& step) const { return stage(step.position); }
  [[nodiscard]] const Var& column(const ColumnStep& step) const {
    return stage(step).axes[step.column];
  }
  [[nodiscard]] Tensor varying_input(const Stage& product) const {
    const std::vector<Tensor> inputs = product.inputs();
    return *std::ranges::find_if(inputs, [&](const Tensor& x) { return !constants_.contains(x); });
  }

  /// Along the columns, it may read only `previous` and constants that are its own.
  [[nodiscard]] std::optional<ColumnStep> as_step(size_t position, size_t column,
                                                  const std::optional<Tensor>& previous) const {
    const Stage& own = stage(position);
    const Var& axis = own.axes[column];
    if (has_fixed_axes(own) || graph_.definitions[position].recurrence || is_gather(own) ||
        outputs_.contains(own.tensor) || !axis.extent().as_int())
      return std::nullopt;
    ColumnStep step{position, column};
    const Expr rest = replace_loads(own.value, [&](const Load& load) -> std::optional<Expr> {
      const size_t dim = dim_of(load, axis);
      if (dim == load.indices.size() || load.tensor.dim(dim) != axis.extent() ||
          (load.tensor != previous && !constants_.contains(load.tensor)) ||
          readers_.at(load.tensor).size() > 1)
        return std::nullopt;
      step.loads.push_back(load);
      return load.tensor(replaced(load.indices, dim, Expr(0)));
    });
    return uses(rest, axis) ? std::nullopt : std::optional(step);
  }

  [[nodiscard]] std::optional<ColumnStep> step_after(const ColumnStep& step) const {
    const Tensor& result = stage(step).tensor;
    const size_t position = readers_.at(result).front();
    const Stage& reader = stage(position);
    const bool continues = sums_blocks(reader, stage(step)) ||
                           (is_elementwise(reader) && reads_as_it_is(reader, result));
    return continues && readers_.at(result).size() == 1 && step.column < reader.axes.size()
               ? as_step(position, step.column, result)
               : std::nullopt;
  }

  static bool reads_as_it_is(const Stage& reader, const Tensor& tensor) {
    return std::ranges::any_of(loads_in(reader.value), [&](const Load& load) {
      return load.tensor == tensor && is_same_element(tensor(load.indices), reader.axes);
    });
  }

  [[nodiscard]] std::optional<Projection> projection_at(size_t position) const {
    const Stage& product = stage(position);
    if (!is_product(product) || constants_.contains(product.tensor)) return std::nullopt;
    std::optional<ColumnStep> step;
    for (size_t axis = 0; axis < product.axes.size(); ++axis) {
      const std::optional<ColumnStep> along = as_step(position, axis, std::nullopt);
      if (along && !along->loads.empty()) step = along;
    }
    Projection projection;
    for (; step; step = step_after(*step)) projection.push_back(*step);
    if (projection.empty()) return std::nullopt;

    // What goes on from the sums element by element, as a gate does, is better kept with them.
    const Stage& last = stage(projection.back());
    const bool has_epilogue = std::ranges::any_of(readers_.at(last.tensor), [&](size_t reader) {
      return sums_blocks(stage(reader), last) || reads_as_it_is(stage(reader), last.tensor);
    });
    return has_epilogue ? std::nullopt : std::optional(projection);
  }

  /// The formula of `step`, with `tensors` in the place of those that it reads along the columns.
  [[nodiscard]] Expr value_with(const ColumnStep& step, const std::vector<Tensor>& tensors) const {
    return replace_loads(stage(step).value, [&](const Load& load) -> std::optional<Expr> {
      for (size_t i = 0; i < tensors.size(); ++i) {
        if (step.loads[i].tensor == load.tensor && step.loads[i].indices == load.indices)
          return tensors[i](load.indices);
      }
      return std::nullopt;
    });
  }

  /// Whether they differ only in how many columns they have, and in the tensors that hold those.
  [[nodiscard]] bool are_alike(const ColumnStep& a, const ColumnStep& b) const {
    const auto shape_of_column = [](const Shape& shape, size_t dim) {
      return replaced(shape, dim, Expr(1));
    };
    const auto are_joinable = [&](const Load& x, const Load& y) {
      return x.tensor.type() == y.tensor.type() &&
             constants_.contains(x.tensor) == constants_.contains(y.tensor) &&
             shape_of_column(x.tensor.shape(), dim_of(x, column(a))) ==
                 shape_of_column(y.tensor.shape(), dim_of(y, column(b)));
    };
    const std::vector<Var> from = all_axes(stage(a));
    const std::vector<Var> to = all_axes(stage(b));
    if (a.column != b.column || stage(a).axes.size() != stage(b).axes.size() ||
        stage(a).reducer != stage(b).reducer ||
        shape_of_column(extents_of(from), a.column) != shape_of_column(extents_of(to), b.column) ||
        !std::ranges::equal(a.loads, b.loads, are_joinable))
      return false;
    std::vector<Tensor> tensors;
    tensors.reserve(b.loads.size());
    for (const Load& load : b.loads) tensors.push_back(load.tensor);
    Substitution renamed;
    for (size_t i = 0; i < from.size(); ++i) renamed.emplace(from[i], to[i]);
    return substitute(value_with(a, tensors), renamed) == stage(b).value;
  }

  void join(const std::vector<Projection>& family) {
    std::vector<int64_t> starts{0};
    for (const Projection& member : family)
      starts.push_back(starts.back() + *column(member.front()).extent().as_int());

    std::optional<Tensor> joined;
    for (size_t n = 0; n < family.front().size(); ++n) {
      const ColumnStep& step = family.front()[n];
      std::vector<Tensor> tensors;
      for (size_t i = 0; i < step.loads.size(); ++i) {
        const bool is_constant = constants_.contains(step.loads[i].tensor);
        tensors.push_back(is_constant ? side_by_side(family, n, i, starts) : joined.value());
      }
      const Var wide(column(step).name(), starts.back());
      Definition whole = graph_.definitions[step.position];
      Stage& own = whole.stage;
      own.value = substitute(value_with(step, tensors), {{column(step), wide}});
      own.axes[step.column] = wide;
      joined = own.tensor = own.tensor.alike(own.tensor.name(), extents_of(own.axes));
      graph_.definitions.push_back(std::move(whole));
    }
    for (size_t member = 0; member < family.size(); ++member) {
      const ColumnStep& last = family[member].back();
      Indices indices = as_indices(stage(last).axes);
      indices[last.column] = indices[last.column] + starts[member];
      Definition& view = graph_.definitions[last.position];
      view = {{view.stage.tensor, view.stage.axes, {}, Reducer::Sum, simplify((*joined)(indices))},
              view.origin};
    }
  }

  /// Defines the constant that holds, for each of `family`, what load `i` of step `n` reads.
  Tensor side_by_side(const std::vector<Projection>& family, size_t n, size_t i,
                      const std::vector<int64_t>& starts) {
    const ColumnStep& step = family.front()[n];
    const Tensor& first = step.loads[i].tensor;
    const size_t dim = dim_of(step.loads[i], column(step));
    const Shape shape = replaced(first.shape(), dim, Expr(starts.back()));
    const Stage all = compute(first.name(), shape, [&](const Indices& at) {
      const auto part = [&](size_t member) {
        return family[member][n].loads[i].tensor(replaced(at, dim, at[dim] - starts[member]));
      };
      Expr value = part(family.size() - 1);
      for (size_t member = family.size() - 1; member-- > 0;)
        value = select(at[dim] < starts[member + 1], part(member), value);
      return simplify(value);
    });
    graph_.definitions.push_back({all, graph_.definitions[step.position].origin});
    return all.tensor;
  }

  Graph& graph_;
  std::unordered_set<Tensor> constants_, outputs_;
  std::unordered_map<Tensor, std::vector<size_t>> readers_;
};

}  // namespace

void join_products(Graph& graph, PlanSampler& sampler) {
  keep_needed(graph);
  ProductJoiner(graph).run(sampler);
  keep_needed(graph);
}

}  // namespace hone
