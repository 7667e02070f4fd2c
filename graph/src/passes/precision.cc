#include <algorithm>

#include "formula.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// Whether a factor is a tensor, or is made from 4-bit weights as it is read.
bool is_stored_or_unpacked(const Expr& factor) {
  const auto is_packed = [](const Load& load) { return is_nibble(load.tensor.type()); };
  return factor.as<Load>() != nullptr || std::ranges::any_of(loads_in(factor), is_packed);
}

bool multiplies_singles(const Stage& stage) {
  if (!is_product(stage) || stage.tensor.type() != DType::F32) return false;
  const Binary& term = *stage.value.as<Binary>();
  return is_stored_or_unpacked(term.a) && is_stored_or_unpacked(term.b);
}

bool only_moves(const Stage& stage) { return is_view(stage) || is_padding(stage); }

/// The element that a view or a padding moves.
const Load& moved_by(const Stage& stage) {
  const auto* choice = stage.value.as<Select>();
  return *(choice != nullptr ? choice->if_true : stage.value).as<Load>();
}

/// What products read, directly or through views and padding.
std::unordered_set<Tensor> product_operands(const Graph& graph) {
  std::unordered_set<Tensor> operands;
  for (size_t position = graph.definitions.size(); position-- > 0;) {
    const Stage& stage = graph.definitions[position].stage;
    if (multiplies_singles(stage)) {
      const Binary& term = *stage.value.as<Binary>();
      for (const Load* factor : {term.a.as<Load>(), term.b.as<Load>()}) {
        if (factor != nullptr) operands.insert(factor->tensor);
      }
    } else if (operands.contains(stage.tensor) && only_moves(stage)) {
      operands.insert(moved_by(stage).tensor);
    }
  }
  return operands;
}

class OperandRounder {
 public:
  OperandRounder(const Graph& graph, DType type)
      : type_(type), operands_(product_operands(graph)) {}

  void add(Definition definition) {
    const Stage original = definition.stage;
    const size_t origin = definition.origin;
    if (multiplies_singles(original))
      definition.stage.value = on_rounded(*original.value.as<Binary>(), origin);
    definitions_.push_back(definition);
    if (!operands_.contains(original.tensor)) return;

    if (only_moves(original) && !definition.recurrence) {
      Stage moved = original;
      moved.value = rounded_copy_of(moved_by(original), origin);
      if (const auto* choice = original.value.as<Select>()) {
        moved.value = select(choice->condition, moved.value, cast(type_, choice->if_false));
      }
      define_copy(original.tensor, origin, [&](const Indices& i) { return moved.value_at(i); });
    } else {
      round(original.tensor, origin);
    }
    definitions_.back().order = definition.order;
  }

  std::vector<Definition> finish() && { return std::move(definitions_); }

 private:
  Expr on_rounded(const Binary& term, size_t origin) {
    const auto rounded = [&](const Expr& factor) {
      const auto* load = factor.as<Load>();
      return cast(DType::F32,
                  load != nullptr ? rounded_copy_of(*load, origin) : cast(type_, factor));
    };
    const Expr left = rounded(term.a);
    return left * rounded(term.b);
  }

  /// An input or a source is rounded for its first reader.
  Expr rounded_copy_of(const Load& load, size_t origin) {
    if (!copies_.contains(load.tensor)) round(load.tensor, origin);
    return copies_.at(load.tensor)(load.indices);
  }

  void round(const Tensor& tensor, size_t origin) {
    define_copy(tensor, origin, [&](const Indices& i) { return cast(type_, tensor(i)); });
  }

  void define_copy(const Tensor& tensor, size_t origin,
                   const std::function<Expr(const Indices&)>& formula) {
    const Stage copy = compute(tensor.name(), tensor.shape(),
                               [&](const Indices& i) { return simplify(formula(i)); });
    copies_.emplace(tensor, copy.tensor);
    definitions_.push_back({copy, origin});
  }

  DType type_;
  std::unordered_set<Tensor> operands_;
  std::unordered_map<Tensor, Tensor> copies_;
  std::vector<Definition> definitions_;
};

}  // namespace

void round_product_operands(Graph& graph, DType type) {
  keep_needed(graph);
  OperandRounder rounder(graph, type);
  for (Definition& definition : graph.definitions) rounder.add(std::move(definition));
  graph.definitions = std::move(rounder).finish();
  keep_needed(graph);
}

}  // namespace hone
