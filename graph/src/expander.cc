#include "expander.h"

#include <algorithm>
#include <set>
#include <utility>

#include "onnx/order.h"
#include "operators/control_flow.h"
#include "operators/custom.h"
#include "operators/mismatches.h"

namespace hone {
namespace {

constexpr size_t listed_causes = 20;

/// The names that the nodes of one graph see.
class Scope {
 public:
  /// `outer` is null for the model's graph and for a function, which see nothing around them.
  Scope(const Scope* outer, std::string prefix, int64_t opset, const OnnxAttributes* arguments,
        int depth)
      : outer(outer), prefix(std::move(prefix)), opset(opset), arguments(arguments), depth(depth) {}

  void bind(const std::string& name, const Value& value) {
    if (!values_.emplace(name, value).second) fail("tensor '{}' is defined twice", name);
  }

  [[nodiscard]] const Value& look_up(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (outer == nullptr) fail("nothing defines tensor '{}'", name);
    return outer->look_up(name);
  }

  const Scope* const outer;
  const std::string prefix;  // of its nodes' names
  const int64_t opset;
  const OnnxAttributes* const arguments;  // of the function that it lies in
  const int depth;

 private:
  std::unordered_map<std::string, Value> values_;
};

/// `node` as it is in `scope`: with its full name, and values for the attributes that it refers to.
OnnxNode resolved(OnnxNode node, const Scope& scope) {
  node.name = scope.prefix + node.name;
  for (const auto& [name, argument] : node.references) {
    require(scope.arguments != nullptr, "its attribute '{}' is a reference outside a function",
            name);
    const auto given = scope.arguments->find(argument);
    if (given != scope.arguments->end()) node.attributes.insert_or_assign(name, given->second);
  }
  return node;
}

/// The inputs from `first` on. Those before it count as left out.
std::vector<std::optional<Tensor>> tensors_in(const Values& inputs, size_t first = 0) {
  std::vector<std::optional<Tensor>> tensors(inputs.size());
  for (size_t i = first; i < inputs.size(); ++i) {
    if (!is_absent(inputs[i])) tensors[i] = tensor_in(inputs[i], "one of its inputs");
  }
  return tensors;
}

class Expander {
 public:
  Expander(const OnnxModel& model, const std::map<std::string, Tensor>& replaced, Graph& graph,
           GraphBuilder& builder)
      : model_(model),
        replaced_(replaced),
        graph_(graph),
        builder_(builder),
        inputs_(graph.inputs.begin(), graph.inputs.end()) {}

  Values expand(const OnnxGraph& body, const Values& arguments, Scope scope) {
    require(arguments.size() == body.parameters.size(),
            "it passes {} values to a graph of {} inputs", arguments.size(),
            body.parameters.size());
    require(scope.depth <= max_nesting, "functions and subgraphs nest more than {} deep",
            max_nesting);
    if (scope.depth > 0) expanded_ += 1 + std::ssize(body.nodes) + std::ssize(body.initializers);
    require(expanded_ <= max_expanded_nodes, "functions and loops expand to more than {} nodes",
            max_expanded_nodes);
    for (size_t i = 0; i < arguments.size(); ++i) scope.bind(body.parameters[i], arguments[i]);
    for (const SourceConstant& constant : body.initializers) {
      const auto input = scope.depth == 0 ? replaced_.find(constant.info.name) : replaced_.end();
      scope.bind(constant.info.name,
                 input != replaced_.end() ? input->second : builder_.source(constant));
    }
    add_nodes(body.nodes, scope);
    Values results;
    for (const std::string& name : body.outputs) results.push_back(value_of(name, scope));
    return results;
  }

 private:
  /// Leaves out what follows from a node that fails, so as to find the faults of the others too.
  void add_nodes(const std::vector<OnnxNode>& nodes, Scope& scope) {
    std::set<std::string> lost;
    std::vector<std::string> causes;
    bool has_failed = false;
    bool has_unsupported = false;
    for (const OnnxNode& node : nodes) {
      try {
        const auto is_lost = [&](const std::string& name) { return lost.contains(name); };
        if ((model_.functions.contains(node.op) || model_.custom_operators.contains(node.op) ||
             is_supported(node.op)) &&
            (!has_failed || std::ranges::none_of(names_read(node), is_lost))) {
          add_node(node, scope);
          continue;
        }
      } catch (const NodeError& error) {
        if (*error.what() != '\0') causes.emplace_back(error.what());
        has_unsupported |= error.is_unsupported;
      }
      has_failed = true;
      lost.insert(node.outputs.begin(), node.outputs.end());
      lost.erase("");
      if (causes.size() == listed_causes || expanded_ > max_expanded_nodes) break;
    }
    if (has_failed) throw NodeError(fmt::to_string(fmt::join(causes, "\n")), has_unsupported);
  }

  void add_node(const OnnxNode& written, Scope& scope) try {
    const OnnxNode node = resolved(written, scope);
    Values inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? Value() : value_of(name, scope));
    }
    begin(node);
    const Values results = define(node, inputs, scope);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size())
        fail<Unsupported>("its output {}, '{}', is not supported", i, node.outputs[i]);
      scope.bind(node.outputs[i], results[i]);
    }
  } catch (const NodeError&) {
    throw;
  } catch (const Error& error) {
    throw NodeError(
        fmt::format("node '{}{}' ({}): {}", scope.prefix, written.name, written.op, error.what()),
        is_unsupported(error));
  }

  const Value& value_of(const std::string& name, const Scope& scope) {
    const Value& value = scope.look_up(name);
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && inputs_.contains(*tensor)) graph_.used_inputs.insert(*tensor);
    return value;
  }

  /// The formulas that follow are this node's.
  void begin(const OnnxNode& node) { graph_.origins.push_back({node.name, node.op}); }

  Values define(const OnnxNode& node, const Values& inputs, const Scope& scope) {
    if (const auto custom = model_.custom_operators.find(node.op);
        custom != model_.custom_operators.end()) {
      const auto own = std::bind_front(define_custom, std::cref(custom->second), std::cref(node));
      const Tensors results = apply(own, node, scope.opset, tensors_in(inputs), builder_);
      return {results.begin(), results.end()};
    }
    const bool is_call = model_.functions.contains(node.op);
    const Sequence* sequence = inputs.empty() ? nullptr : std::get_if<Sequence>(inputs.data());
    const Operator* op = is_call ? nullptr : find_operator(node.op);
    if (op != nullptr && (sequence == nullptr || node.op != "Identity")) {
      const Tensors results = apply(op->define, node, scope.opset, tensors_in(inputs), builder_);
      return {results.begin(), results.end()};
    }
    // What has a body passes its inputs on to that, which counts them.
    const ControlOperator control = find_control_operator(node.op);
    const bool has_body = is_call || control != nullptr;
    const Node use(node, scope.opset,
                   tensors_in(has_body ? Values() : inputs, sequence != nullptr ? 1 : 0));
    Values results;
    if (is_call) {
      results = call(node, use, inputs, scope.depth + 1);
    } else if (control != nullptr) {
      results = control(
          use, inputs,
          std::bind_front(&Expander::expand_within, this, std::cref(node), std::cref(scope)),
          builder_);
    } else {
      results = {find_sequence_operator(node.op)(use, sequence != nullptr ? *sequence : nullptr,
                                                 builder_)};
    }
    use.require_all_read();
    return results;
  }

  Values call(const OnnxNode& node, const Node& use, Values inputs, int depth) {
    const OnnxFunction& function = model_.functions.at(node.op);
    require(node.graphs.empty(), "a subgraph cannot be passed to a function");
    for (const std::string& name : function.attributes) use.ignore(name);  // its body reads them
    OnnxAttributes arguments = node.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    inputs.resize(std::max(inputs.size(), function.body.parameters.size()));
    return expand(function.body, inputs,
                  Scope(nullptr, node.name + "/", function.opset, &arguments, depth));
  }

  Values expand_within(const OnnxNode& node, const Scope& scope, const OnnxGraph& body,
                       const Values& arguments, const std::string& part) {
    const std::string prefix = node.name + "/" + (part.empty() ? "" : part + "/");
    Values results = expand(body, arguments,
                            Scope(&scope, prefix, scope.opset, scope.arguments, scope.depth + 1));
    begin(node);
    return results;
  }

  const OnnxModel& model_;
  const std::map<std::string, Tensor>& replaced_;
  Graph& graph_;
  GraphBuilder& builder_;

  std::unordered_set<Tensor> inputs_;
  int64_t expanded_ = 0;
};

}  // namespace

bool is_supported(const std::string& op) {
  return find_control_operator(op) != nullptr || find_sequence_operator(op) != nullptr ||
         find_operator(op) != nullptr;
}

Tensors expand_graph(const OnnxModel& model, const Tensors& inputs,
                     const std::map<std::string, Tensor>& replaced, Graph& graph,
                     GraphBuilder& builder) {
  const Values results = Expander(model, replaced, graph, builder)
                             .expand(model.graph, {inputs.begin(), inputs.end()},
                                     Scope(nullptr, "", model.opset, nullptr, 0));
  Tensors outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.push_back(tensor_in(results[i], fmt::format("output '{}'", model.graph.outputs[i])));
  }
  return outputs;
}

}  // namespace hone
