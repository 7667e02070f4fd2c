#include <algorithm>

#include "formula.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/simplify.h"
#include "hone/ir/stage.h"
#include "hone/ir/symbols.h"
#include "hone/ir/traverse.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// A cache has a batch or heads, tokens and features. What has fewer is left a plain, dense output.
constexpr size_t least_cache_rank = 3;

/// `select(axis < kept, past[the same element], rest)`, perhaps with `select(axis < end, rest,
/// past[the same element])` for the last.
struct Appending {
  size_t input;
  size_t axis;
  Expr kept, end, rest;
};

std::optional<Appending> as_appending(const Stage& stage, const Graph& graph) {
  const auto* choice = stage.value.as<Select>();
  if (choice == nullptr || !is_elementwise(stage) || stage.axes.size() < least_cache_rank ||
      is_nibble(stage.tensor.type()))
    return std::nullopt;
  const auto* past = choice->if_true.as<Load>();
  const Binary* test = as_binary(choice->condition, BinaryOp::Lt);
  if (past == nullptr || test == nullptr || past->tensor.rank() != stage.axes.size()) return {};
  const auto input = std::ranges::find(graph.inputs, past->tensor);
  const auto axis = std::find(stage.axes.begin(), stage.axes.end(), test->a);
  if (input == graph.inputs.end() || axis == stage.axes.end() || !is_uniform(test->b)) return {};

  const auto dim = static_cast<size_t>(axis - stage.axes.begin());
  const Expr& length = past->tensor.dim(dim);
  Shape shape = stage.tensor.shape();
  Appending appending{static_cast<size_t>(input - graph.inputs.begin()), dim, test->b, shape[dim],
                      choice->if_false};
  bool is_cache = !length.as_int() && (test->b != length || can_prove(length <= shape[dim]));
  if (const auto* rest = choice->if_false.as<Select>()) {
    const Binary* bound = as_binary(rest->condition, BinaryOp::Lt);
    if (bound != nullptr && bound->a == *axis && is_uniform(bound->b) && shape[dim] == length &&
        rest->if_false == choice->if_true && !bound->b.as_int() && !test->b.as_int()) {
      appending.end = bound->b;
      appending.rest = rest->if_true;
      is_cache = true;
    }
  }
  shape[dim] = length;
  if (!is_cache || is_padding(stage) || shape != past->tensor.shape() ||
      choice->if_true != simplify(past->tensor(as_indices(stage.axes))))
    return std::nullopt;
  return appending;
}

/// The update that writes the new part of `whole` into the cache's memory, which it names.
Stage tail_of(const Stage& whole, const Appending& appending, const Tensor& past, Cache& cache) {
  Shape shape = whole.tensor.shape();
  const Expr length = shape[cache.axis];
  shape[cache.axis] = simplify(length + cache.spare);
  const Tensor initial = cache.before.emplace_back(past.name(), past.type(), shape);
  // An update runs in place only if nothing else reads what it starts from, hence a second name.
  const Tensor earlier = cache.before.emplace_back(past.name(), past.type(), shape);

  Stage rest = whole;
  const Expr own = simplify(past(as_indices(whole.axes)));
  rest.value = replace_loads(appending.rest, [&](const Load& load) -> std::optional<Expr> {
    if (load.tensor(load.indices) != own) return std::nullopt;
    return earlier(load.indices);
  });
  Stage tail = update(
      whole.tensor.name(), shape, [&](const Indices& i) { return initial(i); }, Reducer::Last,
      {appending.end - appending.kept},
      [&](Indices i, const Indices& k) {
        i[cache.axis] = appending.kept + k[0];
        return Write{i, rest.value_at(i)};
      });
  tail.value = simplify(tail.value);
  return tail;
}

}  // namespace

void grow_caches_in_place(Graph& graph) {
  const std::unordered_map<Tensor, size_t> positions = graph.positions();
  const auto first = std::ranges::find(graph.outputs, false, &GraphOutput::is_operand);
  std::unordered_map<Tensor, Tensor> grown;
  for (auto output = first; output != graph.outputs.end(); ++output) {
    if (!positions.contains(output->tensor) ||
        std::ranges::count(graph.outputs, output->tensor, &GraphOutput::tensor) > 1)
      continue;
    Definition& definition = graph.definitions[positions.at(output->tensor)];
    const std::optional<Appending> appending = as_appending(definition.stage, graph);
    if (!appending || definition.recurrence) continue;

    const Var spare = graph.symbols.emplace_back(
        symbol_within(fmt::format("spare#{}", graph.symbols.size()), {.min = 0}));
    Cache& cache =
        graph.caches.emplace_back(Cache{static_cast<size_t>(output - first), appending->input,
                                        appending->axis, appending->kept, appending->end, spare});
    definition.stage = tail_of(definition.stage, *appending, graph.inputs[cache.input], cache);
    definition.order = onnx_order(definition.stage.axes.size());
    grown.emplace(output->tensor, definition.stage.tensor);
    output->tensor = definition.stage.tensor;
  }
  if (grown.empty()) return;

  for (Definition& reader : graph.definitions) {
    reader.stage.value =
        replace_loads(reader.stage.value, [&](const Load& load) -> std::optional<Expr> {
          if (!grown.contains(load.tensor)) return std::nullopt;
          return grown.at(load.tensor)(load.indices);
        });
  }
}

}  // namespace hone
