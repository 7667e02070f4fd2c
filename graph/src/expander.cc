#include "expander.h"

#include <algorithm>
#include <utility>

#include "operators/views.h"

namespace hone {
namespace {

constexpr size_t max_iterations = max_parts;

/// An error whose message already names its node.
struct NodeError : Error {
  using Error::Error;
};

/// The names that the nodes of one graph see.
class Scope {
 public:
  /// `outer` is null for the model's graph and for a function, which see nothing around them.
  Scope(const Scope* outer, std::string prefix, int64_t opset, const OnnxAttributes* arguments)
      : outer(outer), prefix(std::move(prefix)), opset(opset), arguments(arguments) {}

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

const Tensor& tensor_in(const Value& value, std::string_view role) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) fail<Refusal>("{} is not a tensor", role);
  return *tensor;
}

bool is_absent(const Value& value) { return std::holds_alternative<std::monostate>(value); }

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
  Expander(const OnnxModel& model, Graph& graph, GraphBuilder& builder)
      : model_(model), graph_(graph), builder_(builder) {}

  Values expand(const OnnxGraph& body, const Values& arguments, Scope scope) {
    require(arguments.size() == body.parameters.size(),
            "it passes {} values to a graph of {} inputs", arguments.size(),
            body.parameters.size());
    require(depth_ <= max_nesting, "functions and subgraphs nest more than {} deep", max_nesting);
    if (depth_++ > 0) expanded_ += 1 + std::ssize(body.nodes) + std::ssize(body.initializers);
    require(expanded_ <= max_expanded_nodes, "functions and loops expand to more than {} nodes",
            max_expanded_nodes);
    for (size_t i = 0; i < arguments.size(); ++i) scope.bind(body.parameters[i], arguments[i]);
    for (const SourceConstant& constant : body.initializers) {
      scope.bind(constant.info.name, builder_.source(constant));
    }
    for (const OnnxNode& node : body.nodes) add_node(node, scope);
    Values results;
    for (const std::string& name : body.outputs) results.push_back(scope.look_up(name));
    --depth_;
    return results;
  }

 private:
  void add_node(const OnnxNode& written, Scope& scope) try {
    const OnnxNode node = resolved(written, scope);
    Values inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? Value() : scope.look_up(name));
    }
    begin(node);
    const Values results = define(node, inputs, scope);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      require(i < results.size(), "its output {}, '{}', is not supported", i, node.outputs[i]);
      scope.bind(node.outputs[i], results[i]);
    }
  } catch (const NodeError&) {
    throw;
  } catch (const Error& error) {
    fail<NodeError>("node '{}{}' ({}): {}", scope.prefix, written.name, written.op, error.what());
  }

  /// The formulas that follow are this node's.
  void begin(const OnnxNode& node) { graph_.origins.push_back({node.name, node.op}); }

  Values define(const OnnxNode& node, const Values& inputs, const Scope& scope) {
    const bool is_call = model_.functions.contains(node.op);
    const Sequence* sequence = inputs.empty() ? nullptr : std::get_if<Sequence>(inputs.data());
    const Operator* op = is_call ? nullptr : find_operator(node.op);
    if (op != nullptr && (sequence == nullptr || node.op != "Identity")) {
      const Tensors results = apply(*op, node, scope.opset, tensors_in(inputs));
      return {results.begin(), results.end()};
    }
    // What has a body passes its inputs on to that, which counts them.
    const bool has_body = is_call || node.op == "If" || node.op == "Loop";
    const Node use(node, scope.opset,
                   tensors_in(has_body ? Values() : inputs, sequence != nullptr ? 1 : 0));
    Values results;
    if (is_call) {
      results = call(node, use, inputs);
    } else if (node.op == "If") {
      results = branch(use, inputs, scope);
    } else if (node.op == "Loop") {
      results = unroll(node, use.subgraph("body"), inputs, scope);
    } else {
      results = {find_sequence_operator(node.op)(use, sequence != nullptr ? *sequence : nullptr,
                                                 builder_)};
    }
    use.require_all_read();
    return results;
  }

  /// Where the operator finds extents that are equal at some sizes only, assumes those sizes and
  /// tries again on inputs that spell the extent alike.
  Tensors apply(const Operator& op, const OnnxNode& node, int64_t opset,
                std::vector<std::optional<Tensor>> inputs) {
    constexpr int max_attempts = 16;
    for (int attempt = 1;; ++attempt) {
      try {
        const Node use(node, opset, inputs);
        Tensors results = op.define(use, builder_);
        use.require_all_read();
        return results;
      } catch (const Mismatch& mismatch) {
        if (attempt == max_attempts) throw;
        const Expr kept = builder_.assumptions().assume_equal(mismatch.a, mismatch.b);
        for (std::optional<Tensor>& input : inputs) {
          if (input) input = respelled(*input, kept == mismatch.a ? mismatch.b : mismatch.a, kept);
        }
      }
    }
  }

  Tensor respelled(const Tensor& x, const Expr& old, const Expr& extent) {
    Shape shape = x.shape();
    std::ranges::replace(shape, simplify(old), extent);
    return shape == x.shape() ? x : builder_.compute(shape, [&](const Indices& i) { return x(i); });
  }

  Values call(const OnnxNode& node, const Node& use, Values inputs) {
    const OnnxFunction& function = model_.functions.at(node.op);
    require(node.graphs.empty(), "a subgraph cannot be passed to a function");
    for (const std::string& name : function.attributes) use.ignore(name);  // its body reads them
    OnnxAttributes arguments = node.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    inputs.resize(std::max(inputs.size(), function.body.parameters.size()));
    return expand(function.body, inputs,
                  Scope(nullptr, node.name + "/", function.opset, &arguments));
  }

  Values expand_within(const Scope& scope, const OnnxGraph& body, const Values& arguments,
                       const std::string& name) {
    return expand(body, arguments, Scope(&scope, name + "/", scope.opset, scope.arguments));
  }

  int64_t fixed_value(const Value& value, std::string_view role) {
    const Expr element = scalar_in(tensor_in(value, role), builder_);
    const std::optional<int64_t> known = element.as_int();
    if (!known) fail<Refusal>("{} is {}; fix its symbols with --dim", role, element);
    return *known;
  }

  Values branch(const Node& node, const Values& inputs, const Scope& scope) {
    require(inputs.size() == 1, "it has {} inputs, and takes 1", inputs.size());
    const bool holds = fixed_value(inputs.front(), "its condition") != 0;
    node.ignore(holds ? "else_branch" : "then_branch");
    return expand_within(scope, node.subgraph(holds ? "then_branch" : "else_branch"), {},
                         node.name());
  }

  Tensor scalar(DType type, int64_t value) {
    return builder_.compute({}, [&](const Indices& /*i*/) { return constant(type, value); });
  }

  /// The body takes (iteration, condition, carried...) and gives (condition, carried..., scans...).
  Values unroll(const OnnxNode& node, const OnnxGraph& body, Values inputs, const Scope& scope) {
    inputs.resize(std::max<size_t>(inputs.size(), 2));
    const int64_t trips =
        is_absent(inputs[0]) ? INT64_MAX : fixed_value(inputs[0], "its trip count");
    if (is_absent(inputs[1])) inputs[1] = scalar(DType::Bool, 1);
    const size_t state = inputs.size() - 1;
    require(body.outputs.size() >= state, "its body has too few outputs");
    std::vector<Tensors> scans(body.outputs.size() - state);
    for (int64_t trip = 0; trip < trips && fixed_value(inputs[1], "its condition") != 0; ++trip) {
      require(std::cmp_less(trip, max_iterations), "it runs more than {} times", max_iterations);
      inputs[0] = scalar(DType::I64, trip);
      const Values results =
          expand_within(scope, body, inputs, fmt::format("{}/{}", node.name, trip));
      begin(node);
      std::copy_n(results.begin(), state, inputs.begin() + 1);
      for (size_t i = 0; i < scans.size(); ++i) {
        scans[i].push_back(tensor_in(results[state + i], "a scan output"));
      }
    }
    Values outputs(inputs.begin() + 2, inputs.end());
    for (const Tensors& scan : scans) {
      require(!scan.empty(), "it never runs, so its scan outputs have no shape");
      outputs.emplace_back(stacked(builder_, scan, 0));
    }
    return outputs;
  }

  const OnnxModel& model_;
  Graph& graph_;
  GraphBuilder& builder_;
  int depth_ = 0;
  int64_t expanded_ = 0;
};

}  // namespace

bool is_supported(const std::string& op) {
  return op == "If" || op == "Loop" || find_sequence_operator(op) != nullptr ||
         find_operator(op) != nullptr;
}

Tensors expand_graph(const OnnxModel& model, const Tensors& inputs, Graph& graph,
                     GraphBuilder& builder) {
  const Values results = Expander(model, graph, builder)
                             .expand(model.graph, {inputs.begin(), inputs.end()},
                                     Scope(nullptr, "", model.opset, nullptr));
  Tensors outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.push_back(tensor_in(results[i], fmt::format("output '{}'", model.graph.outputs[i])));
  }
  return outputs;
}

}  // namespace hone
