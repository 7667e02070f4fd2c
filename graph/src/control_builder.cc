#include "control_builder.h"

#include <algorithm>
#include <set>

#include "formula.h"

namespace hone {

std::vector<Tensor> ControlBuilder::on_host(program::Operation operation,
                                            const std::vector<Tensor>& operands,
                                            const std::vector<Expr>& numbers,
                                            const std::vector<TensorInfo>& results) {
  const std::string& node = graph_.origins.back().name;
  Control control{control::Host{operation, numbers}, operands};
  for (const auto& [name, type, shape] : results) {
    check_shape(shape);
    evaluator_.note_varying(control.results.emplace_back(name, type, shape),
                            fmt::format("the result of node '{}'", node));
  }
  return graph_.controls.emplace_back(std::move(control)).results;
}

ControlBuilder::Found ControlBuilder::find_true(const Tensor& flags) {
  if (const auto known = found_.find(flags); known != found_.end()) return known->second;
  const std::string& node = graph_.origins.back().name;
  const Expr size = element_count(flags.shape());
  const std::vector<Tensor> results = on_host(program::Operation::FindTrue, {flags}, {size},
                                              {{node, DType::I64, {size}}, {node, DType::I64}});
  return found_.emplace(flags, Found{results[0], read_count(results[1], size)}).first->second;
}

Expr ControlBuilder::read_count(const Tensor& scalar, const Expr& most) {
  if (most == 0) return 0;
  Var count = assumptions_.new_symbol("count", {.min = 0});
  graph_.controls.push_back({control::Read{{count}}, {scalar}});
  assumptions_.assume_at_most(count, most);
  return count;
}

void ControlBuilder::let(const Var& symbol, const Expr& value) {
  graph_.controls.push_back({control::Let{symbol, simplify(value)}});
}

Tensor ControlBuilder::variable(DType type, const Shape& shape) {
  const std::string& node = graph_.origins.back().name;
  check_shape(shape);
  Tensor tensor(node, type, shape);
  evaluator_.note_varying(tensor, fmt::format("the result of node '{}'", node));
  graph_.controls.push_back({control::Declare{}, {}, {tensor}});
  return tensor;
}

void ControlBuilder::assign(std::vector<Assignment> assignments) {
  std::erase_if(assignments, [](const Assignment& each) { return each.value == each.variable; });
  for (Assignment& assignment : assignments) {
    const Tensor value = assignment.value;
    if (std::ranges::count(assignments, value, &Assignment::variable) == 0) continue;
    assignment.value = variable(value.type(), value.shape());
    assign({{assignment.value, value}});
  }
  control::Assign action;
  std::vector<Tensor> operands;
  std::ranges::transform(assignments, std::back_inserter(action.kept), &Assignment::kept);
  std::ranges::transform(assignments, std::back_inserter(operands), &Assignment::value);
  std::ranges::transform(assignments, std::back_inserter(operands), &Assignment::variable);
  if (!operands.empty()) graph_.controls.push_back({std::move(action), std::move(operands)});
}

ControlBuilder::Checkpoint ControlBuilder::checkpoint() const {
  return {assumptions_.state, evaluator_.elements, found_, graph_.controls.size()};
}

std::vector<Control> ControlBuilder::rewind(Checkpoint checkpoint) {
  assumptions_.state = std::move(checkpoint.assumptions);
  evaluator_.elements = std::move(checkpoint.elements);
  found_ = std::move(checkpoint.found);
  const auto first = graph_.controls.begin() + static_cast<ptrdiff_t>(checkpoint.controls);
  std::vector<Control> added(std::make_move_iterator(first),
                             std::make_move_iterator(graph_.controls.end()));
  graph_.controls.erase(first, graph_.controls.end());
  return added;
}

void ControlBuilder::build_in(Region& region, const Expr& condition,
                              const std::function<void()>& build) {
  Checkpoint start = checkpoint();
  assumptions_.state.is_in_region = true;
  assumptions_.state.knowledge.learn(condition);
  try {
    build();
  } catch (...) {
    rewind(std::move(start));
    throw;
  }
  std::ranges::move(rewind(std::move(start)), std::back_inserter(region.controls));
}

void ControlBuilder::branch(const Expr& condition, Region if_true, Region if_false) {
  add_with_regions({control::If{condition}}, {std::move(if_true), std::move(if_false)});
}

void ControlBuilder::loop(const Expr& condition, Region body) {
  add_with_regions({control::While{condition}}, {std::move(body)});
}

void ControlBuilder::fail_here(const std::string& message) {
  graph_.controls.push_back({control::Check{boolean(false), message}});
}

void ControlBuilder::add_with_regions(Control control, std::vector<Region> regions) {
  for (Region& region : regions) {
    const Graph& graph = control.regions.emplace_back(cut_out(std::move(region), {}));
    std::ranges::copy(graph.captures, std::back_inserter(control.operands));
  }
  graph_.controls.push_back(std::move(control));
}

Graph ControlBuilder::finish(const std::vector<GraphOutput>& outputs) {
  Graph graph = cut_out({0, std::move(graph_.controls)}, outputs);
  graph.inputs = graph_.inputs;
  graph.used_inputs = graph_.used_inputs;
  graph.captures.clear();
  graph.built_in = graph_.built_in;
  return graph;
}

bool ControlBuilder::is_constant(const Tensor& tensor) {
  const auto is_known = [&](const Tensor& other) {
    return graph_.sources.contains(other) || constants_.contains(other);
  };
  for (; classified_ < graph_.definitions.size(); ++classified_) {
    const Stage& stage = graph_.definitions[classified_].stage;
    if (std::ranges::all_of(stage.inputs(), is_known) && symbols_in({stage}).empty())
      constants_.insert(stage.tensor);
  }
  return is_known(tensor);
}

Graph ControlBuilder::cut_out(Region region, const std::vector<GraphOutput>& outputs) {
  Graph graph{.symbols = graph_.symbols, .controls = std::move(region.controls)};
  std::unordered_set<Tensor> seen;
  for (const Control& control : graph.controls)
    seen.insert(control.results.begin(), control.results.end());
  graph.outputs = operands_as_outputs(graph.controls);
  std::ranges::copy(outputs, std::back_inserter(graph.outputs));

  std::set<size_t> needed;
  std::vector<Tensor> pending;
  std::ranges::transform(graph.outputs, std::back_inserter(pending), &GraphOutput::tensor);
  while (!pending.empty()) {
    const Tensor tensor = pending.back();
    pending.pop_back();
    if (!seen.insert(tensor).second) continue;
    const auto position = positions_.find(tensor);
    if (const auto source = graph_.sources.find(tensor); source != graph_.sources.end()) {
      graph.sources.insert(*source);
    } else if (position != positions_.end() &&
               (position->second >= region.first_definition || is_constant(tensor))) {
      needed.insert(position->second);
      std::ranges::copy(graph_.definitions[position->second].stage.inputs(),
                        std::back_inserter(pending));
    } else {
      graph.captures.push_back(tensor);
    }
  }

  std::unordered_map<size_t, size_t> origins;
  for (const size_t position : needed) {
    Definition& definition = graph.definitions.emplace_back(graph_.definitions[position]);
    const auto [origin, is_new] = origins.emplace(definition.origin, graph.origins.size());
    if (is_new) graph.origins.push_back(graph_.origins[definition.origin]);
    definition.origin = origin->second;
  }
  return graph;
}

}  // namespace hone
