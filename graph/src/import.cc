#include "import.h"

#include <algorithm>

#include "hone/core/error.h"
#include "onnx/model.h"
#include "operators/operator.h"

namespace hone {
namespace {

/// The nodes' positions, each after those that it reads from.
std::vector<size_t> dependency_order(const std::vector<OnnxNode>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) producers.emplace(output, i);
  }
  producers.erase("");
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::vector<size_t> order;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& input : nodes[i].inputs) {
      if (!producers.contains(input)) continue;
      readers[producers.at(input)].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) order.push_back(i);
  }
  for (size_t done = 0; done < order.size(); ++done) {
    for (const size_t reader : readers[order[done]]) {
      if (--awaited[reader] == 0) order.push_back(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] > 0) fail("node '{}' depends on a cycle of nodes", nodes[i].name);
  }
  return order;
}

class Importer {
 public:
  Importer(Graph& graph, const PlanOptions& options)
      : graph_(graph), builder_(graph), options_(options) {}

  void import(const OnnxModel& model) {
    for (const OnnxInput& input : model.inputs) add_input(input);
    check_dim_names();
    for (const SourceConstant& constant : model.initializers) {
      bind(constant.info.name, builder_.source(constant));
    }
    for (const size_t position : dependency_order(model.nodes)) {
      add_node(model.nodes[position], model.opset);
    }
    for (const std::string& name : model.outputs) {
      const Tensor& tensor = look_up(name);
      graph_.outputs.push_back({{name, tensor.type(), tensor.shape()}, tensor});
    }
  }

 private:
  void bind(const std::string& name, const Tensor& tensor) {
    if (!tensors_.emplace(name, tensor).second) fail("tensor '{}' is defined twice", name);
  }

  [[nodiscard]] const Tensor& look_up(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) fail("nothing defines tensor '{}'", name);
    return found->second;
  }

  Expr named_extent(const std::string& name) {
    if (const auto known = extents_.find(name); known != extents_.end()) return known->second;
    std::optional<Interval> range;
    if (options_.dims.contains(name)) range = options_.dims.at(name);
    if (range && (range->min < 1 || range->max < range->min)) {
      fail<UsageError>("--dim {} must be at least 1, and a range must not descend", name);
    }
    if (range && range->is_point()) return extents_[name] = range->min;
    graph_.symbols.push_back({Var::symbol(name), range});
    return extents_[name] = graph_.symbols.back().var;
  }

  void check_dim_names() const {
    for (const auto& flag : options_.dims) {
      if (extents_.contains(flag.first)) continue;
      std::string names;
      for (const auto& extent : extents_) names += (names.empty() ? "" : ", ") + extent.first;
      fail<UsageError>("--dim {}: the model has no such symbolic extent; it has {}", flag.first,
                       names.empty() ? "none" : names);
    }
  }

  void add_input(const OnnxInput& input) try {
    Shape shape;
    for (const auto& dim : input.dims) {
      const auto* fixed = std::get_if<int64_t>(&dim);
      shape.push_back(fixed != nullptr ? Expr(*fixed) : named_extent(std::get<std::string>(dim)));
    }
    check_shape(shape);
    graph_.inputs.emplace_back(input.name, input.type, shape);
    bind(input.name, graph_.inputs.back());
  } catch (const Refusal& refusal) {
    fail("input '{}': {}", input.name, refusal.what());
  }

  void add_node(const OnnxNode& onnx, int64_t opset) try {
    const Operator& op = *find_operator(onnx.op);
    require(onnx.inputs.size() <= op.max_inputs, "it has {} inputs, and takes at most {}",
            onnx.inputs.size(), op.max_inputs);
    std::vector<std::optional<Tensor>> inputs;
    for (const std::string& name : onnx.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(look_up(name)));
    }
    graph_.origins.push_back({onnx.name, onnx.op});
    const Tensors results = op.define(Node(onnx, opset, std::move(inputs)), builder_);
    for (size_t i = 0; i < onnx.outputs.size(); ++i) {
      if (onnx.outputs[i].empty()) continue;
      require(i < results.size(), "its output {} is not supported", i);
      bind(onnx.outputs[i], results[i]);
    }
  } catch (const Error& error) {
    fail("node '{}' ({}): {}", onnx.name, onnx.op, error.what());
  }

  Graph& graph_;
  GraphBuilder builder_;
  const PlanOptions& options_;
  std::map<std::string, Expr> extents_;
  std::unordered_map<std::string, Tensor> tensors_;
};

}  // namespace

Graph import_model(const std::filesystem::path& file, const PlanOptions& options) try {
  const auto supported = [](const std::string& op) { return find_operator(op) != nullptr; };
  Graph graph;
  Importer(graph, options).import(read_onnx(file, supported));
  return graph;
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  fail("{}: {}", file.string(), error.what());
}

}  // namespace hone
