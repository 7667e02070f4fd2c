#include "operators/custom.h"

#include "hone/ir/simplify.h"
#include "read_bounds.h"

namespace hone {
namespace {

Attributes attributes_of(const OnnxNode& written, const Node& node) {
  Attributes attributes;
  for (const auto& entry : written.attributes) {
    std::visit(
        [&](const auto& value) {
          if constexpr (requires { Attribute(value); }) {
            attributes.emplace(entry.first, value);
            node.ignore(entry.first);
          }
        },
        entry.second);
  }
  return attributes;
}

std::string stand_in_name(size_t position) { return fmt::format("input{}", position); }

/// `inputs` in the order of the workload's operands, which may list their stand-ins in any.
Tensors in_order_of(const Workload& workload, const Tensors& inputs) {
  const std::vector<Operand>& operands = workload.operands();
  require(operands.size() == inputs.size(), "it has {} inputs, but its formulas have {} operands",
          inputs.size(), operands.size());
  Tensors ordered = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t source = 0; source < inputs.size(); ++source) {
      if (workload.given_name(operands[i].tensor.name()) == stand_in_name(source))
        ordered[i] = inputs[source];
    }
  }
  return ordered;
}

/// Tensors like `inputs`, with a plain symbol for each extent that is not fixed.
Tensors stand_ins(const Tensors& inputs) {
  std::unordered_map<Expr, Var> symbols;
  Tensors tensors;
  for (const Tensor& input : inputs) {
    Shape shape = input.shape();
    for (Expr& extent : shape) {
      if (!extent.as_int())
        extent = symbols.try_emplace(extent, Var::symbol(to_string(extent))).first->second;
    }
    tensors.push_back(input.alike(stand_in_name(tensors.size()), shape));
  }
  return tensors;
}

/// Copies a workload's stages into a graph.
class Splicer {
 public:
  Splicer(const Workload& workload, const Tensors& inputs, GraphBuilder& graph) : graph_(graph) {
    const std::vector<Operand>& operands = workload.operands();
    for (size_t i = 0; i < inputs.size(); ++i) take_sizes(operands[i].tensor, inputs[i]);
    for (const Var& symbol : workload.symbols()) {
      require(sizes_.contains(symbol), "the symbol {} must be a whole extent of an operand",
              workload.given_name(symbol.name()));
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      require_shape(inputs[i], sized(operands[i].tensor.shape()));
  }

  void add(const Stage& stage) {
    require(!stage.combiner && stage.tensor.fields().empty(),
            "a model's formulas cannot have combiners or tuples");
    const Shape shape = sized(stage.tensor.shape());
    const auto term = [&](const Indices& i, const Indices& k) {
      return copied(stage.value, stage, concat(i, k));
    };
    const auto step = [&](const Indices& i, const Expr& before) {
      return copied(stepping_from(before, stage), stage, i);
    };
    tensors.emplace(stage.tensor,
                    stage.scan_axis ? graph_.scan(shape, position_of(*stage.scan_axis, stage.axes),
                                                  stage.tensor.type(), step)
                                    : graph_.reduce(shape, stage.reducer,
                                                    sized(extents_of(stage.reduced)), term));
  }

  /// The graph's, by the workload's.
  std::unordered_map<Tensor, Tensor> tensors;

 private:
  void take_sizes(const Tensor& operand, const Tensor& input) {
    require(operand.type() == input.type() && operand.rank() == input.rank() && operand.is_dense(),
            "its formulas take {}{}, but '{}' is {}{}", operand.type(), operand.shape(),
            input.name(), input.type(), input.shape());
    tensors.emplace(operand, input);
    for (size_t dim = 0; dim < input.rank(); ++dim) {
      if (const std::optional<Var> symbol = Var::from(operand.dim(dim)))
        sizes_.emplace(*symbol, input.dim(dim));
    }
  }

  [[nodiscard]] Shape sized(Shape shape) const {
    for (Expr& extent : shape) extent = simplify(substitute(extent, sizes_));
    return shape;
  }

  [[nodiscard]] Expr stepping_from(const Expr& before, const Stage& scan) const {
    Indices last = as_indices(scan.axes);
    last[position_of(scan.scan_axis.value(), scan.axes)] = simplify(scan.scan_axis.value() - 1);
    return replace_loads(scan.value, [&](const Load& load) -> std::optional<Expr> {
      if (tensors.contains(load.tensor)) return std::nullopt;
      require(load.tensor == scan.tensor && load.indices == last && !scan.is_reduction(),
              "a scan in a model can read only its own element of the last step");
      return before;
    });
  }

  [[nodiscard]] Expr copied(const Expr& value, const Stage& stage, const Indices& indices) const {
    Substitution values = sizes_;
    const Indices variables = concat(as_indices(stage.axes), as_indices(stage.reduced));
    for (size_t i = 0; i < variables.size(); ++i)
      values.emplace(Var::from(variables[i]).value(), indices[i]);
    return rewrite(substitute(value, values), [&](const Expr& node) {
      const auto* load = node.as<Load>();
      return load != nullptr && tensors.contains(load->tensor)
                 ? tensors.at(load->tensor)(load->indices)
                 : node;
    });
  }

  GraphBuilder& graph_;
  Substitution sizes_;
};

}  // namespace

Tensors define_custom(const CustomOperator& custom, const OnnxNode& written, const Node& node,
                      GraphBuilder& graph) {
  const Tensors inputs = node.inputs();
  const Workload workload = custom(stand_ins(inputs), attributes_of(written, node));
  require_reads_in_bounds(workload);
  Splicer splicer(workload, in_order_of(workload, inputs), graph);
  for (const Stage& stage : workload.stages()) splicer.add(stage);
  Tensors outputs;
  for (const Tensor& result : workload.results()) outputs.push_back(splicer.tensors.at(result));
  return outputs;
}

}  // namespace hone
