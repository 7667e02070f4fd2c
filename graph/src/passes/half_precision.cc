#include "formula.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

bool multiplies_singles(const Stage& stage) {
  if (!is_product(stage) || stage.tensor.type() != DType::F32) return false;
  const Binary& term = *stage.value.as<Binary>();
  return term.a.as<Load>() != nullptr && term.b.as<Load>() != nullptr;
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
      operands.insert({term.a.as<Load>()->tensor, term.b.as<Load>()->tensor});
    } else if (operands.contains(stage.tensor) && only_moves(stage)) {
      operands.insert(moved_by(stage).tensor);
    }
  }
  return operands;
}

class Halver {
 public:
  explicit Halver(const Graph& graph) : operands_(product_operands(graph)) {}

  void add(Definition definition) {
    const Stage original = definition.stage;
    const size_t origin = definition.origin;
    if (multiplies_singles(original))
      definition.stage.value = on_halves(*original.value.as<Binary>(), origin);
    definitions_.push_back(definition);
    if (!operands_.contains(original.tensor)) return;

    if (only_moves(original) && !definition.recurrence) {
      Stage moved = original;
      moved.value = half_of(moved_by(original), origin);
      if (const auto* choice = original.value.as<Select>()) {
        moved.value = select(choice->condition, moved.value, cast(DType::F16, choice->if_false));
      }
      define_half(original.tensor, origin, [&](const Indices& i) { return moved.value_at(i); });
    } else {
      round(original.tensor, origin);
    }
    definitions_.back().order = definition.order;
  }

  std::vector<Definition> finish() && { return std::move(definitions_); }

 private:
  Expr on_halves(const Binary& term, size_t origin) {
    const Expr left = cast(DType::F32, half_of(*term.a.as<Load>(), origin));
    return left * cast(DType::F32, half_of(*term.b.as<Load>(), origin));
  }

  /// An input or a source is rounded for its first reader.
  Expr half_of(const Load& load, size_t origin) {
    if (!halves_.contains(load.tensor)) round(load.tensor, origin);
    return halves_.at(load.tensor)(load.indices);
  }

  void round(const Tensor& tensor, size_t origin) {
    define_half(tensor, origin, [&](const Indices& i) { return cast(DType::F16, tensor(i)); });
  }

  void define_half(const Tensor& tensor, size_t origin,
                   const std::function<Expr(const Indices&)>& formula) {
    const Stage half = compute(tensor.name(), tensor.shape(),
                               [&](const Indices& i) { return simplify(formula(i)); });
    halves_.emplace(tensor, half.tensor);
    definitions_.push_back({half, origin});
  }

  std::unordered_set<Tensor> operands_;

  std::unordered_map<Tensor, Tensor> halves_;
  std::vector<Definition> definitions_;
};

}  // namespace

void halve_product_operands(Graph& graph) {
  keep_needed(graph);
  Halver halver(graph);
  for (Definition& definition : graph.definitions) halver.add(std::move(definition));
  graph.definitions = std::move(halver).finish();
  keep_needed(graph);
}

}  // namespace hone
