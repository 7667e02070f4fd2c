#include <algorithm>

#include "hone/core/narrow_types.h"
#include "operators/control_flow.h"
#include "operators/views.h"

namespace hone {
namespace {

/// A loop that is known to be this short is written out, so that its iterations fuse.
constexpr int64_t short_loop = 32;
/// A loop is not short if it would come to more nodes than this.
constexpr int64_t most_unrolled_nodes = 10'000;

/// The most nodes that `body` may come to, up to that limit.
int64_t unrolled_nodes(const OnnxGraph& body) {
  int64_t count = 1 + std::ssize(body.nodes);
  for (const OnnxNode& node : body.nodes) {
    for (const auto& [name, inner] : node.graphs)
      count += unrolled_nodes(*inner) * (node.op == "If" ? 1 : short_loop);
  }
  return std::min(count, most_unrolled_nodes);
}

/// What one iteration gives.
struct Iteration {
  Value goes_on;
  Values carried;
  Tensors scanned;
};

/// What Loop and Scan have in common.
struct Loop {
  std::optional<Expr> trips;
  Value goes_on;  // nothing, if only `trips` ends it
  Values carried;
  /// `part` names the iteration's nodes.
  std::function<Iteration(const Expr& trip, const Values& carried, const std::string& part)> step;
};

/// The carried values after the last iteration, and the scanned ones of all, stacked.
struct LoopResults {
  Values carried;
  Tensors scanned;
};

Expr goes_on(const Value& condition, GraphBuilder& graph) {
  return is_absent(condition) ? boolean(true) : condition_in(condition, graph);
}

/// Nothing, unless the loop is known to run from once to `most` times.
std::optional<LoopResults> unrolled(const Loop& loop, int64_t most, GraphBuilder& graph) {
  Iteration last{loop.goes_on, loop.carried};
  std::vector<Tensors> scanned;
  for (int64_t trip = 0;; ++trip) {
    const Expr is_due = loop.trips ? trip < *loop.trips : boolean(true);
    const std::optional<bool> runs =
        graph.assumptions().truth_of(is_due && goes_on(last.goes_on, graph));
    if (!runs || trip == (*runs ? most : 0)) return std::nullopt;
    if (!*runs) break;
    last = loop.step(trip, last.carried, std::to_string(trip));
    scanned.resize(last.scanned.size());
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(last.scanned[i]);
  }
  LoopResults results{last.carried};
  for (const Tensors& parts : scanned) results.scanned.push_back(stacked(graph, parts, 0));
  return results;
}

/// A loop whose iterations are counted while the model runs.
class RunningLoop {
 public:
  /// `changing` says which extents of the carried values differ between iterations.
  RunningLoop(const Loop& loop, std::vector<std::vector<bool>>& changing, GraphBuilder& graph)
      : loop_(loop),
        changing_(changing),
        graph_(graph),
        control_(graph.control()),
        trip_(counter("trip", 0)),
        is_going_(counter("goes_on", select(goes_on(loop.goes_on, graph), 1, 0))) {}

  /// Nothing, if it found another extent that changes, with which it must be built again.
  std::optional<LoopResults> build() {
    start_carried();
    const Expr condition =
        not_equal(is_going_, 0) && (loop_.trips ? trip_ < *loop_.trips : boolean(true));
    ControlBuilder::Region body = control_.new_region();
    Iteration next;
    Expr next_goes_on;
    control_.build_in(body, condition, [&] {
      next = loop_.step(trip_, {carried_.begin(), carried_.end()}, "");
      next_goes_on = goes_on(next.goes_on, graph_);
    });
    if (find_changes(next.carried)) return std::nullopt;

    for (const Tensor& part : next.scanned) scanned_.push_back(stack_for(part));
    control_.build_in(body, boolean(true), [&] { end_iteration(next, next_goes_on); });
    control_.loop(condition, std::move(body));
    return LoopResults{{carried_.begin(), carried_.end()}, scanned_};
  }

 private:
  Var counter(const std::string& name, const Expr& start) {
    Var symbol = graph_.assumptions().new_symbol(name, {.min = 0});
    control_.let(symbol, start);
    return symbol;
  }

  static const Tensor& carried_tensor(const Value& value) {
    require(!std::holds_alternative<Sequence>(value),
            "it carries a sequence, so the number of its iterations must be known when compiling, "
            "and at most {}",
            max_parts);
    return tensor_in(value, "a value that it carries");
  }

  void start_carried() {
    std::vector<ControlBuilder::Assignment> assignments;
    for (size_t i = 0; i < loop_.carried.size(); ++i) {
      const Tensor& first = carried_tensor(loop_.carried[i]);
      Shape shape = first.shape();
      changing_[i].resize(shape.size());
      for (size_t dim = 0; dim < shape.size(); ++dim) {
        if (changing_[i][dim]) shape[dim] = counter("size", shape[dim]);
      }
      assignments.push_back({carried_.emplace_back(control_.variable(first.type(), shape)), first});
    }
    control_.assign(std::move(assignments));
  }

  bool find_changes(const Values& next) {
    bool is_found = false;
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Tensor& before = carried_[i];
      const Tensor& after = carried_tensor(next[i]);
      require(after.type() == before.type() && after.rank() == before.rank(),
              "it carries {}{}, which its body turns into {}{}", before.type(), before.shape(),
              after.type(), after.shape());
      for (size_t dim = 0; dim < before.rank(); ++dim) {
        if (changing_[i][dim] || after.dim(dim) == before.dim(dim)) continue;
        changing_[i][dim] = is_found = true;
      }
    }
    return is_found;
  }

  /// Extents that the body computes are taken from the first iteration.
  Tensor stack_for(const Tensor& part) {
    require(!is_nibble(part.type()), "it cannot stack values of 4 bits");
    Shape shape{trip_};
    for (const Expr& extent : part.shape()) {
      const auto is_fixed = [&](const Var& symbol) { return symbol.id() < trip_.id(); };
      shape.push_back(std::ranges::all_of(variables_in(extent), is_fixed) ? extent
                                                                          : counter("size", 0));
    }
    return control_.variable(part.type(), shape);
  }

  void end_iteration(const Iteration& next, const Expr& next_goes_on) {
    Assumptions& assumptions = graph_.assumptions();
    std::vector<ControlBuilder::Assignment> assignments;
    // Each new value is found before any symbol changes.
    std::vector<control::Let> updates = {{is_going_, assumptions.named(select(next_goes_on, 1, 0))},
                                         {trip_, trip_ + 1}};
    const auto update = [&](const Expr& extent, const Expr& value) {
      const auto symbol = Var::from(extent);
      if (symbol && extent != value) updates.push_back({*symbol, assumptions.named(value)});
    };
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Tensor& after = carried_tensor(next.carried[i]);
      assignments.push_back({carried_[i], after});
      for (size_t dim = 0; dim < after.rank(); ++dim) update(carried_[i].dim(dim), after.dim(dim));
    }
    for (size_t i = 0; i < scanned_.size(); ++i) {
      const Tensor& part = next.scanned[i];
      assignments.push_back({scanned_[i], part, trip_ * element_count(part.shape())});
      for (size_t dim = 0; dim < part.rank(); ++dim) {
        const Expr& extent = scanned_[i].dim(dim + 1);
        assumptions.assume(equal(trip_, 0) || equal(extent, part.dim(dim)),
                           "each iteration's scan output to have the same shape");
        update(extent, part.dim(dim));
      }
    }
    control_.assign(std::move(assignments));
    for (const auto& [symbol, value] : updates) control_.let(symbol, value);
  }

  const Loop& loop_;
  std::vector<std::vector<bool>>& changing_;
  GraphBuilder& graph_;
  ControlBuilder& control_;
  Var trip_, is_going_;
  Tensors carried_, scanned_;  // variables
};

/// Tries a short loop written out, then one that runs, and last a long one written out, in which
/// sequences and axes may depend on the iteration.
LoopResults build(const Loop& loop, const OnnxGraph& body, GraphBuilder& graph) {
  ControlBuilder& control = graph.control();
  const ControlBuilder::Checkpoint start = control.checkpoint();
  const int64_t most = std::min(short_loop, most_unrolled_nodes / unrolled_nodes(body));
  const bool may_be_short =
      !loop.trips || !graph.assumptions().knows_at_most(most + 1, *loop.trips);
  if (auto results = may_be_short ? unrolled(loop, most, graph) : std::nullopt)
    return std::move(*results);
  try {
    for (std::vector<std::vector<bool>> changing(loop.carried.size());;) {
      control.rewind(start);
      if (auto results = RunningLoop(loop, changing, graph).build()) return std::move(*results);
    }
  } catch (const Error&) {
    control.rewind(start);
    if (auto results = unrolled(loop, max_parts, graph)) return std::move(*results);
    throw;
  }
}

Tensor scalar(const Expr& value, GraphBuilder& graph) {
  return graph.compute({}, everywhere(value));
}

/// Divides the outputs of a body, from `first` on, into those that are carried and scanned.
Iteration iteration_of(const Values& outputs, size_t first, size_t carried) {
  require(outputs.size() >= first + carried, "its body has too few outputs");
  Iteration iteration;
  for (size_t i = first; i < outputs.size(); ++i) {
    if (i < first + carried) iteration.carried.push_back(outputs[i]);
    if (i >= first + carried) iteration.scanned.push_back(tensor_in(outputs[i], "a scan output"));
  }
  return iteration;
}

/// The axis along which a Scan reads one of its inputs or writes one of its outputs.
struct ScanAxis {
  size_t dim = 0;
  bool is_reversed = false;

  /// `kind` is "input" or "output".
  ScanAxis(const Node& node, const std::string& kind, size_t position, size_t count, size_t rank) {
    const Ints axes = node.get("scan_" + kind + "_axes", Ints(count));
    const Ints directions = node.get("scan_" + kind + "_directions", Ints(count));
    require(axes.size() == count && directions.size() == count,
            "it needs an axis and a direction for each of its {} scan {}s", count, kind);
    dim = checked_axis(axes[position], rank);
    is_reversed = directions[position] != 0;
  }

  [[nodiscard]] Expr place(const Expr& trip, const Expr& trips) const {
    return is_reversed ? trips - 1 - trip : trip;
  }
};

}  // namespace

/// The body takes (iteration, condition, carried...) and gives (condition, carried..., scanned...).
Values define_loop(const Node& node, const Values& inputs, const ExpandBody& expand,
                   GraphBuilder& graph) {
  const OnnxGraph& body = node.subgraph("body");
  Loop loop;
  if (!inputs.empty() && !is_absent(inputs[0])) {
    const Tensor& trips = tensor_in(inputs[0], "its trip count");
    require(trips.type() == DType::I64, "its trip count is {}, not i64", trips.type());
    loop.trips = size_in(trips, graph);
  }
  if (inputs.size() > 1) loop.goes_on = inputs[1];
  if (inputs.size() > 2) loop.carried.assign(inputs.begin() + 2, inputs.end());
  loop.step = [&](const Expr& trip, Values arguments, const std::string& part) {
    arguments.insert(arguments.begin(),
                     {scalar(cast(DType::I64, trip), graph), scalar(boolean(true), graph)});
    const Values outputs = expand(body, arguments, part);
    Iteration iteration = iteration_of(outputs, 1, loop.carried.size());
    iteration.goes_on = outputs.front();
    return iteration;
  };
  auto [outputs, scanned] = build(loop, body, graph);
  outputs.insert(outputs.end(), scanned.begin(), scanned.end());
  return outputs;
}

/// The inputs are (carried..., scanned...), and so are the outputs, and those of the body.
Values define_scan(const Node& node, const Values& inputs, const ExpandBody& expand,
                   GraphBuilder& graph) {
  require(node.opset() >= 9, "it is supported from opset 9");
  const OnnxGraph& body = node.subgraph("body");
  const auto count = node.get<int64_t>("num_scan_inputs", 0);
  require(1 <= count && count <= std::ssize(inputs), "it cannot scan {} of its {} inputs", count,
          inputs.size());
  Loop loop{.carried = {inputs.begin(), inputs.end() - count}};
  std::vector<std::pair<Tensor, ScanAxis>> read;
  Expr trips;
  for (const Value& input : std::span(inputs).last(count)) {
    const Tensor& x = tensor_in(input, "a scan input");
    const ScanAxis axis(node, "input", read.size(), count, x.rank());
    trips =
        read.empty() ? x.dim(axis.dim) : graph.assumptions().assume_equal(trips, x.dim(axis.dim));
    read.emplace_back(x, axis);
  }
  loop.trips = trips;
  loop.step = [&](const Expr& trip, Values arguments, const std::string& part) {
    for (const auto& [x, axis] : read) {
      const size_t dim = axis.dim;
      arguments.emplace_back(
          graph.compute(concat(slice(x.shape(), 0, dim), slice(x.shape(), dim + 1)),
                        [&, x = x, place = axis.place(trip, trips)](Indices i) {
                          i.insert(i.begin() + static_cast<ptrdiff_t>(dim), place);
                          return x(i);
                        }));
    }
    return iteration_of(expand(body, arguments, part), 0, loop.carried.size());
  };

  LoopResults results = build(loop, body, graph);
  for (size_t position = 0; position < results.scanned.size(); ++position) {
    const Tensor& stack = results.scanned[position];
    const ScanAxis axis(node, "output", position, results.scanned.size(), stack.rank());
    Shape shape = slice(stack.shape(), 1);
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis.dim), trips);
    graph.assumptions().assume_equal(stack.dim(0), trips);
    results.carried.emplace_back(graph.compute(shape, [&](const Indices& i) {
      return stack(concat({axis.place(i[axis.dim], trips)},
                          concat(slice(i, 0, axis.dim), slice(i, axis.dim + 1))));
    }));
  }
  return results.carried;
}

}  // namespace hone
