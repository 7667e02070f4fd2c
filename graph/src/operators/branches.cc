#include <algorithm>
#include <array>
#include <utility>

#include "operators/control_flow.h"
#include "operators/views.h"

namespace hone {
namespace {

/// The tensors among `values`, those in sequences included.
Tensors all_tensors(const Values& values) {
  Tensors tensors;
  for (const Value& value : values) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) tensors.push_back(*tensor);
    if (const auto* sequence = std::get_if<Sequence>(&value))
      std::ranges::copy(**sequence, std::back_inserter(tensors));
  }
  return tensors;
}

/// The inverse of `all_tensors`, for values that are arranged like `values`.
Values arranged_like(Values values, const Tensors& tensors) {
  auto next = tensors.begin();
  for (Value& value : values) {
    if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = *next++;
    if (auto* sequence = std::get_if<Sequence>(&value)) {
      const auto first = std::exchange(next, next + std::ssize(**sequence));
      *sequence = std::make_shared<const Tensors>(first, next);
    }
  }
  return values;
}

/// Whether one list of variables could hold either.
bool are_alike(const Values& a, const Values& b) {
  const auto have_one_form = [](const Value& x, const Value& y) {
    const auto have_one_rank = [](const Tensor& p, const Tensor& q) {
      return p.type() == q.type() && p.rank() == q.rank();
    };
    return x.index() == y.index() &&
           std::ranges::equal(all_tensors({x}), all_tensors({y}), have_one_rank);
  };
  return std::ranges::equal(a, b, have_one_form);
}

/// An If whose branch is chosen while the model runs.
class Branching {
 public:
  Branching(Expr condition, GraphBuilder& graph)
      : condition_(std::move(condition)), graph_(graph) {}

  /// Nothing, if the branches' results differ in rank or type.
  std::optional<Values> build(const std::function<Values(bool holds)>& expand_branch) {
    for (const bool holds : {true, false}) expand(holds, expand_branch);
    auto& [if_false, if_true] = branches_;
    if (!if_true.results && !if_false.results) throw Refusal(if_true.failure);
    const Values& results = if_true.results ? *if_true.results : *if_false.results;
    if (!are_alike(results, if_false.results.value_or(results))) return std::nullopt;

    const Tensors first = all_tensors(results);
    const Tensors second = all_tensors(if_false.results.value_or(results));
    Tensors variables;
    for (size_t i = 0; i < first.size(); ++i)
      variables.push_back(variable_for(first[i], second[i]));
    for (Branch& branch : branches_) finish(branch, variables);
    graph_.control().branch(condition_, std::move(if_true.region), std::move(if_false.region));
    return arranged_like(results, variables);
  }

 private:
  struct Branch {
    ControlBuilder::Region region;
    std::optional<Values> results;
    std::string failure;
  };

  void expand(bool holds, const std::function<Values(bool holds)>& expand_branch) {
    Branch& branch = branches_.at(holds ? 1 : 0);
    branch.region = graph_.control().new_region();
    try {
      graph_.control().build_in(branch.region, holds ? condition_ : !condition_,
                                [&] { branch.results = expand_branch(holds); });
    } catch (const Error& error) {
      // A branch on sizes may make no sense at any that the rest of the model allows.
      if (is_unsupported(error) || !graph_.assumptions().is_about_sizes(condition_)) throw;
      branch.failure = error.what();
    }
  }

  /// An extent gets a symbol of its own, unless both branches agree on one that is known outside.
  Tensor variable_for(const Tensor& a, const Tensor& b) {
    Shape shape;
    for (size_t dim = 0; dim < a.rank(); ++dim) {
      const bool is_shared =
          a.dim(dim) == b.dim(dim) && graph_.assumptions().is_in_scope(a.dim(dim));
      shape.push_back(is_shared ? a.dim(dim) : graph_.assumptions().new_symbol("size", {.min = 0}));
      if (!is_shared) own_extents_.insert(shape.back());
    }
    return graph_.control().variable(a.type(), shape);
  }

  void finish(Branch& branch, const Tensors& variables) {
    ControlBuilder& control = graph_.control();
    control.build_in(branch.region, boolean(true), [&] {
      if (!branch.results) return control.fail_here(branch.failure);
      const Tensors results = all_tensors(*branch.results);
      std::vector<ControlBuilder::Assignment> assignments;
      for (size_t i = 0; i < results.size(); ++i) {
        assignments.push_back({variables[i], results[i]});
        for (size_t dim = 0; dim < results[i].rank(); ++dim) {
          const auto symbol = Var::from(variables[i].dim(dim));
          if (symbol && own_extents_.contains(*symbol)) control.let(*symbol, results[i].dim(dim));
        }
      }
      control.assign(std::move(assignments));
    });
  }

  Expr condition_;
  GraphBuilder& graph_;
  std::array<Branch, 2> branches_;  // for false, then for true
  std::unordered_set<Expr> own_extents_;
};

}  // namespace

Expr condition_in(const Value& value, GraphBuilder& graph) {
  const Tensor& flag = tensor_in(value, "its condition");
  require(flag.type() == DType::Bool, "its condition is {}, not bool", flag.type());
  return size_in(flag, graph);
}

Values define_if(const Node& node, const Values& inputs, const ExpandBody& expand,
                 GraphBuilder& graph) {
  require(inputs.size() == 1, "it has {} inputs, and takes 1", inputs.size());
  const OnnxGraph& if_true = node.subgraph("then_branch");
  const OnnxGraph& if_false = node.subgraph("else_branch");
  const auto expand_branch = [&](bool holds) { return expand(holds ? if_true : if_false, {}, ""); };
  const Expr condition = condition_in(inputs.front(), graph);

  std::optional<bool> holds = graph.assumptions().choose(condition, /*is_needed=*/false);
  if (!holds) {
    if (auto results = Branching(condition, graph).build(expand_branch)) return std::move(*results);
    holds = graph.assumptions().choose(condition, /*is_needed=*/true);
  }
  if (!holds) {
    fail<Refusal>(
        "its branches give other ranks or types, which is possible only outside loops and "
        "computed branches, and at most {} times in a model",
        Variants::most_forks);
  }
  return expand_branch(*holds);
}

ControlOperator find_control_operator(std::string_view name) {
  if (name == "If") return define_if;
  if (name == "Loop") return define_loop;
  return name == "Scan" ? define_scan : nullptr;
}

}  // namespace hone
