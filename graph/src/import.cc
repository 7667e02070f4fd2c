#include "import.h"

#include "dims.h"
#include "expander.h"
#include "hone/core/fail.h"
#include "onnx/model.h"

namespace hone {
namespace {

constexpr size_t max_symbols = 256;

/// What each named extent of the inputs stands for: a number, a symbol, or a formula in others.
using Extents = std::map<std::string, Expr>;

class Importer {
 public:
  Importer(const OnnxModel& model, const PlanOptions& options) : model_(model), options_(options) {
    for (const OnnxInput& input : model.inputs) {
      for (const auto& dim : input.dims) {
        if (const auto* name = std::get_if<std::string>(&dim)) declare(*name);
      }
    }
    std::vector<std::string> names;
    for (const auto& [name, extent] : extents_) names.push_back(name);
    check_dims(options, names);
  }

  /// Each fresh start has one symbol fewer.
  Graph import() {
    while (true) {
      try {
        return attempt();
      } catch (const DependentSymbol& dependent) {
        eliminate(dependent);
      }
    }
  }

 private:
  void declare(const std::string& name) {
    if (extents_.contains(name)) return;
    const std::optional<Interval> range = flag_for(name, options_);
    if (range && range->is_point()) {
      extents_[name] = range->min;
      return;
    }
    if (symbols_.size() == max_symbols) fail("the model has more than {} symbols", max_symbols);
    symbols_.push_back({Var::symbol(name), range, range.value_or(Interval{.min = 1})});
    extents_[name] = symbols_.back().var;
  }

  void eliminate(const DependentSymbol& dependent) {
    std::erase_if(symbols_,
                  [&](const ModelSymbol& known) { return known.var == dependent.symbol; });
    for (auto& [name, extent] : extents_) {
      extent = simplify(substitute(extent, {{dependent.symbol, dependent.value}}));
    }
  }

  [[nodiscard]] Graph attempt() const {
    Graph graph;
    graph.symbols = symbols_;
    graph.files = model_.files;
    GraphBuilder builder(graph);
    for (const OnnxInput& input : model_.inputs) {
      graph.origins.push_back({input.name, "input"});
      graph.inputs.push_back(tensor_for(input, builder.assumptions()));
    }
    const Tensors outputs = expand_graph(model_, graph.inputs, graph, builder);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& tensor = outputs[i];
      graph.outputs.push_back({{model_.graph.outputs[i], tensor.type(), tensor.shape()}, tensor});
    }
    for (ModelSymbol& symbol : graph.symbols) {
      if (symbol.range) symbol.range = symbol.limits;
    }
    return graph;
  }

  Tensor tensor_for(const OnnxInput& input, Assumptions& assumptions) const try {
    Shape shape;
    for (const auto& dim : input.dims) {
      const auto* fixed = std::get_if<int64_t>(&dim);
      shape.push_back(fixed != nullptr ? *fixed
                                       : extent_for(std::get<std::string>(dim), assumptions));
    }
    check_shape(shape);
    return {input.name, input.type, shape};
  } catch (const Refusal& refusal) {
    fail("input '{}': {}", input.name, refusal.what());
  }

  /// An extent that follows from others must still keep to its own range.
  Expr extent_for(const std::string& name, Assumptions& assumptions) const try {
    const Expr& extent = extents_.at(name);
    const Interval range = flag_for(name, options_).value_or(Interval{.min = 1});
    assumptions.assume_at_most(range.min, extent);
    if (range.has_max()) assumptions.assume_at_most(extent, range.max);
    return extent;
  } catch (const Refusal&) {
    fail<Refusal>("the model needs {} = {}, which is outside its range", name, extents_.at(name));
  }

  const OnnxModel& model_;
  const PlanOptions& options_;
  std::vector<ModelSymbol> symbols_;
  Extents extents_;
};

}  // namespace

Graph import_model(const std::filesystem::path& file, const PlanOptions& options) try {
  const OnnxModel model = read_onnx(file, is_supported);
  return Importer(model, options).import();
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  fail("{}: {}", file.string(), error.what());
}

}  // namespace hone
