#include <algorithm>
#include <ranges>
#include <utility>

#include "formula.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// All that decides a definition's elements, with its own variables replaced by shared ones.
struct Signature {
  Expr value;
  Shape shape;
  Shape reduced;
  Reducer reducer;

  bool operator==(const Signature&) const = default;
};

struct SignatureHash {
  size_t operator()(const Signature& signature) const { return std::hash<Expr>{}(signature.value); }
};

class Signer {
 public:
  Signature sign(const Stage& stage) {
    Substitution shared;
    for (const auto* axes : {&stage.axes, &stage.reduced}) {
      for (const Var& axis : *axes) {
        if (shared.size() == variables_.size()) variables_.emplace_back("v", Interval::infinity);
        const Var& variable = variables_[shared.size()];
        shared.emplace(axis, variable);
      }
    }
    return {substitute(stage.value, shared), stage.tensor.shape(), extents_of(stage.reduced),
            stage.reducer};
  }

 private:
  std::vector<Var> variables_;
};

}  // namespace

void keep_needed(Graph& graph) {
  struct Visit {
    Tensor tensor;
    bool inputs_done;
  };
  // The parts of a recurrence are visited as one, under the name of its state.
  std::unordered_map<Tensor, Tensor> states;
  std::unordered_map<Tensor, std::vector<Definition>> unvisited;
  for (Definition& definition : graph.definitions) {
    const Tensor state = definition.recurrence.value_or(definition.stage.tensor);
    states.emplace(definition.stage.tensor, state);
    unvisited[state].push_back(std::move(definition));
  }
  std::vector<Definition> needed;
  std::vector<Visit> stack;
  for (size_t i = graph.outputs.size(); i-- > 0;) stack.push_back({graph.outputs[i].tensor, false});
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (!states.contains(visit.tensor)) continue;
    std::vector<Definition>& parts = unvisited.at(states.at(visit.tensor));
    if (visit.inputs_done) {
      std::ranges::move(std::exchange(parts, {}), std::back_inserter(needed));
      continue;
    }
    if (!parts.empty()) stack.push_back({visit.tensor, true});
    for (const Definition& part : parts | std::views::reverse) {
      const std::vector<Tensor> inputs = part.stage.inputs();
      for (const Tensor& input : inputs | std::views::reverse) {
        if (states.contains(input) && states.at(input) != part.recurrence)
          stack.push_back({input, false});
      }
    }
  }
  graph.definitions = std::move(needed);
}

void merge_duplicates(Graph& graph) {
  Signer signer;
  std::unordered_map<Signature, Tensor, SignatureHash> firsts;
  std::unordered_map<Tensor, Tensor> originals;
  const auto original = [&](const Tensor& tensor) {
    const auto found = originals.find(tensor);
    return found == originals.end() ? tensor : found->second;
  };
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    stage.value = replace_loads(
        stage.value, [&](const Load& load) { return original(load.tensor)(load.indices); });
    originals.emplace(stage.tensor, firsts.emplace(signer.sign(stage), stage.tensor).first->second);
  }
  for (GraphOutput& output : graph.outputs) output.tensor = original(output.tensor);
  keep_needed(graph);
}

}  // namespace hone
