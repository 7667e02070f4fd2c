#include "variant_import.h"

#include <algorithm>

#include "expander.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "operators/control_flow.h"

namespace hone {
namespace {

Substitution solutions_in(const std::vector<Premise>& premises) {
  Substitution solved;
  for (const auto& [check, solution] : premises) {
    if (!solution) continue;
    for (auto& [symbol, value] : solved) {
      value = simplify(substitute(value, {{solution->symbol, solution->value}}));
    }
    solved.emplace(solution->symbol, solution->value);
  }
  return solved;
}

/// One try at a variant, with the premises that it has so far.
class Attempt {
 public:
  Attempt(const OnnxModel& model, const InputExtents& extents, Variants& variants, bool for_gpu)
      : model_(model),
        extents_(extents),
        variants_(variants),
        solved_(solutions_in(variants.recipe().premises)),
        graph_{.symbols = free_symbols()},
        builder_(graph_, variants, for_gpu) {}

  ImportedVariant run(const std::set<std::string>& replaced) && {
    std::vector<GraphOutput> outputs;
    std::optional<std::string> failure;
    try {
      outputs = expand(replaced);
    } catch (const Error& error) {
      failure = error.what();
      if (is_unsupported(error)) variants_.recipe().forks_on_sizes = false;  // they are not why
      keep_only_forks();
      builder_.control().fail_here(*failure);
    }
    return {{builder_.control().finish(outputs), builder_.assumptions().state.input_limits},
            failure,
            solved_};
  }

 private:
  [[nodiscard]] std::vector<Var> free_symbols() const {
    std::vector<Var> symbols;
    for (const ModelSymbol& symbol : extents_.symbols()) {
      if (!solved_.contains(symbol.var)) symbols.push_back(symbol.var);
    }
    return symbols;
  }

  std::vector<GraphOutput> expand(const std::set<std::string>& replaced) {
    learn_premises();
    Tensors inputs;
    for (const OnnxInput& input : model_.inputs) inputs.push_back(tensor_for(input));
    std::map<std::string, Tensor> replacements;
    for (const OnnxInput& input : model_.defaults) {
      const Tensor tensor = tensor_for(input);
      if (replaced.contains(input.name)) replacements.emplace(input.name, tensor);
    }
    std::vector<GraphOutput> outputs;
    for (const Tensor& tensor : expand_graph(model_, inputs, replacements, graph_, builder_)) {
      outputs.push_back(
          {{model_.graph.outputs[outputs.size()], tensor.type(), tensor.shape()}, tensor});
    }
    return outputs;
  }

  void learn_premises() {
    for (const ModelSymbol& symbol : extents_.symbols()) {
      if (!solved_.contains(symbol.var)) keep_within_limits(symbol);
    }
    for (const ModelSymbol& symbol : extents_.symbols()) {
      if (solved_.contains(symbol.var)) keep_within_limits(symbol);
    }
    for (const auto& [check, solution] : variants_.recipe().premises) {
      if (!solution)
        builder_.assumptions().state.knowledge.learn(simplify(substitute(check.holds, solved_)));
    }
  }

  /// An extent that follows from others must still keep to its own range.
  void keep_within_limits(const ModelSymbol& symbol) try {
    graph_.origins.push_back({symbol.var.name(), "input"});
    const Expr extent = substitute(symbol.var, solved_);
    builder_.assumptions().assume_at_most(symbol.limits.min, extent);
    if (symbol.limits.has_max()) builder_.assumptions().assume_at_most(extent, symbol.limits.max);
  } catch (const Refusal&) {
    fail("the model needs {} = {}, which is outside its range", symbol.var,
         substitute(symbol.var, solved_));
  }

  Tensor tensor_for(const OnnxInput& input) try {
    graph_.origins.push_back({input.name, "input"});
    TensorInfo info = extents_.info_of(input);
    for (Expr& extent : info.shape) extent = simplify(substitute(extent, solved_));
    return builder_.input(info);
  } catch (const Refusal& refusal) {
    fail("input '{}': {}", input.name, refusal.what());
  }

  /// A variant that fails has only to send on the inputs that are another's.
  void keep_only_forks() {
    const auto last =
        std::find_if(graph_.controls.rbegin(), graph_.controls.rend(), [](const Control& control) {
          const auto* check = std::get_if<control::Check>(&control.action);
          return check != nullptr && check->otherwise;
        });
    graph_.controls.erase(last.base(), graph_.controls.end());
  }

  const OnnxModel& model_;
  const InputExtents& extents_;
  Variants& variants_;
  Substitution solved_;
  Graph graph_;
  GraphBuilder builder_;
};

}  // namespace

ImportedVariant import_variant(const OnnxModel& model, const InputExtents& extents,
                               const std::set<std::string>& replaced, Variants& variants,
                               bool for_gpu) {
  while (true) {
    try {
      return Attempt(model, extents, variants, for_gpu).run(replaced);
    } catch (const NewPremise&) {  // NOLINT(bugprone-empty-catch): the next attempt has it
    }
  }
}

}  // namespace hone
