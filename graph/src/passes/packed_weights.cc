#include <algorithm>

#include "evaluator.h"
#include "formula.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/simplify.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// A formula can double with each step that reads the one before twice. Beyond this, it is stored.
constexpr size_t max_unpacking_nodes = 256;

/// Whether `stage` makes wider elements of 4-bit ones, each by itself, as DequantizeLinear does.
bool unpacks_nibbles(const Stage& stage) {
  return !stage.is_reduction() && !has_fixed_axes(stage) && !is_nibble(stage.tensor.type()) &&
         std::ranges::any_of(stage.inputs(), is_nibble, &Tensor::type);
}

bool is_gathered(const Load& load) { return loads_in(load.tensor(load.indices)).size() > 1; }

bool dequantizes_bytes(const Stage& stage) {
  return !stage.is_reduction() && !has_fixed_axes(stage) && is_float(stage.tensor.type()) &&
         std::ranges::any_of(stage.inputs(), is_byte, &Tensor::type);
}

/// Whether `stage` makes floats of 16-bit floats, or of bytes that have a scale for each block.
bool widens_weights(const Stage& stage) {
  if (!is_elementwise(stage) || stage.tensor.type() != DType::F32) return false;
  const auto* widening = stage.value.as<Cast>();
  if (widening != nullptr && widening->value.as<Load>() != nullptr &&
      is_float(widening->value.type()))
    return bits_of(widening->value.type()) == 16;
  return dequantizes_bytes(stage) && count_divisions(stage.value) > 0;
}

}  // namespace

void widen_weights_in_products(Graph& graph) {
  const std::unordered_set<Tensor> constants = graph.constants();
  std::unordered_map<Tensor, Stage> weights;  // each as a formula of its narrow form
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    const bool is_constant = constants.contains(stage.tensor);
    const bool takes_narrow =
        is_constant ? is_view(stage)
                    : is_gather(stage) || (is_product(stage) && stage.reduced.size() == 1);
    if (is_constant && widens_weights(stage)) weights.emplace(stage.tensor, stage);
    if (!takes_narrow || weights.empty()) continue;
    Stage narrow = stage;
    narrow.value = replace_loads(stage.value, [&](const Load& load) -> std::optional<Expr> {
      const auto weight = weights.find(load.tensor);
      if (weight == weights.end()) return std::nullopt;
      return weight->second.value_at(load.indices);
    });
    if (narrow.value == stage.value || node_count(narrow.value) > max_unpacking_nodes) continue;
    narrow.value = simplify(narrow.value);
    if (is_constant) {
      weights.emplace(stage.tensor, narrow);
    } else {
      stage = narrow;
    }
  }
}

void gather_before_dequantizing(Graph& graph) {
  const std::unordered_set<Tensor> constants = graph.constants();
  std::unordered_map<Tensor, Stage> tables;  // each as a formula of its bytes
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    const bool is_constant = constants.contains(stage.tensor);
    const Expr from_bytes =
        replace_loads(stage.value, [&](const Load& load) -> std::optional<Expr> {
          const auto table = tables.find(load.tensor);
          if (table == tables.end() || !(is_constant || is_gathered(load))) return std::nullopt;
          return table->second.value_at(load.indices);
        });
    if (!is_constant) {
      if (!from_bytes.is(stage.value)) stage.value = simplify(from_bytes);
      continue;
    }
    Stage table = stage;
    table.value = from_bytes;
    if (dequantizes_bytes(table) && node_count(from_bytes) <= max_unpacking_nodes)
      tables.emplace(stage.tensor, std::move(table));
  }
}

void keep_weights_packed(Graph& graph) {
  if (std::ranges::none_of(graph.definitions, unpacks_nibbles, &Definition::stage)) return;
  const std::unordered_set<Tensor> constants = graph.constants();
  std::unordered_map<Tensor, const Stage*> unpackers;
  for (Definition& definition : graph.definitions) {
    Stage& stage = definition.stage;
    const bool is_constant = constants.contains(stage.tensor);
    const bool reads_nibbles_itself = unpacks_nibbles(stage);
    const Expr inlined = replace_loads(stage.value, [&](const Load& load) -> std::optional<Expr> {
      const auto unpacker = unpackers.find(load.tensor);
      if (unpacker == unpackers.end() || !(constants.contains(load.tensor) || is_gather(stage)))
        return std::nullopt;
      return unpacker->second->value_at(load.indices);
    });
    if (!inlined.is(stage.value)) stage.value = simplify(inlined);
    if ((is_constant ? unpacks_nibbles(stage) : reads_nibbles_itself) &&
        node_count(stage.value) <= max_unpacking_nodes) {
      unpackers.emplace(stage.tensor, &stage);
    }
  }
}

}  // namespace hone
