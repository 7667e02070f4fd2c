#include <algorithm>
#include <map>
#include <unordered_set>

#include "hone/core/fail.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/printer.h"
#include "hone/ir/sha256.h"
#include "hone/ir/simplify.h"
#include "hone/ir/stage.h"
#include "hone/ir/verifier.h"

namespace hone {
namespace {

/// Copies a workload's parts under canonical names.
class Renamer {
 public:
  Var copy_symbol(const Var& symbol) {
    require(symbol.is_symbol(), "{} is an axis, not a symbol", symbol.name());
    Var renamed = Var::symbol(fmt::format("n{}", symbols_.size()));
    require(symbols_.emplace(symbol, renamed).second, "symbol {} is listed twice", symbol.name());
    return renamed;
  }

  Tensor copy_tensor(const Tensor& tensor, std::string name) {
    require(tensor.type() != DType::Index, "tensor {} holds indices; cast them", tensor.name());
    Tensor renamed =
        tensor.alike(std::move(name), copy_shape(tensor.shape()), copy_shape(tensor.strides()));
    require(tensors_.emplace(tensor, renamed).second, "tensor {} is defined twice", tensor.name());
    return renamed;
  }

  /// Its tensor has been copied.
  [[nodiscard]] Stage copy_stage(const Stage& stage) const {
    std::vector<Var> axes = make_axes("i", copy_shape(extents_of(stage.axes)));
    std::vector<Var> reduced = make_axes("k", copy_shape(extents_of(stage.reduced)));
    Substitution scope = symbols_;
    for (size_t i = 0; i < axes.size(); ++i) scope.emplace(stage.axes[i], axes[i]);
    for (size_t k = 0; k < reduced.size(); ++k) scope.emplace(stage.reduced[k], reduced[k]);
    Stage copy{
        renamed(stage.tensor), axes,          reduced, stage.reducer, copy_expr(stage.value, scope),
        stage.term_by_term,    stage.combiner};
    require(extents_of(axes) == copy.tensor.shape(), "stage {} has axes over {} but shape {}",
            stage.tensor.name(), extents_of(stage.axes), stage.tensor.shape());
    if (stage.scan_axis) copy.scan_axis = Var::from(scope.at(*stage.scan_axis));
    if (element_count(extents_of(reduced)) == 0) {
      copy.value = is_update(copy) ? copy.value.as<Update>()->initial : identity(copy);
      copy.reduced.clear();
    }
    if (!copy.is_reduction()) {
      copy.reducer = Reducer::Sum;
      copy.combiner.reset();
    }
    return copy;
  }

  [[nodiscard]] const Tensor& renamed(const Tensor& tensor) const {
    const auto found = tensors_.find(tensor);
    require(found != tensors_.end(), "tensor {} is neither an operand nor an earlier stage",
            tensor.name());
    return found->second;
  }

  /// By the new names.
  [[nodiscard]] std::map<std::string, std::string> given_names() const {
    std::map<std::string, std::string> names;
    for (const auto& [given, renamed] : tensors_) names[renamed.name()] = given.name();
    for (const auto& [given, renamed] : symbols_) names[to_string(renamed)] = to_string(given);
    return names;
  }

 private:
  [[nodiscard]] Expr copy_expr(const Expr& expr, const Substitution& scope) const {
    return simplify(rewrite(expr, [&](const Expr& node) {
      if (const auto* load = node.as<Load>()) return renamed(load->tensor)(load->indices);
      const auto var = Var::from(node);
      if (!var) return node;
      require(scope.contains(*var), "variable {} is used but not defined", var->name());
      return scope.at(*var);
    }));
  }

  [[nodiscard]] Shape copy_shape(Shape shape) const {
    for (Expr& extent : shape) extent = copy_expr(extent, symbols_);
    return shape;
  }

  Substitution symbols_;
  std::unordered_map<Tensor, Tensor> tensors_;
};

std::vector<Stage> live_stages(std::vector<Stage> stages, const std::vector<Tensor>& results) {
  std::unordered_multimap<Tensor, Stage*> unvisited;
  for (Stage& stage : stages) unvisited.emplace(stage.tensor, &stage);
  for (std::vector<Tensor> needed = results; !needed.empty();) {
    const auto found = unvisited.find(needed.back());
    if (found == unvisited.end()) {
      needed.pop_back();
      continue;
    }
    Stage& stage = *unvisited.extract(found).mapped();
    stage.value = simplify(stage.value);
    std::ranges::copy(stage.inputs(), std::back_inserter(needed));
  }
  std::erase_if(stages, [&](const Stage& stage) { return unvisited.contains(stage.tensor); });
  return stages;
}

std::string canonical_text(const Workload& workload) {
  std::string text;
  for (const Var& symbol : workload.symbols()) text += fmt::format("symbol {}\n", symbol.name());
  for (const auto& [tensor, layout_free, by_value] : workload.operands()) {
    text += fmt::format("{} {}{}\n", layout_free ? "constant" : "operand", to_string(tensor),
                        by_value ? " by value" : "");
  }
  for (const Stage& stage : workload.stages()) text += fmt::format("stage {}\n", to_string(stage));
  for (const Tensor& result : workload.results()) text += fmt::format("result {}\n", result.name());
  return text;
}

int count_operations(const Expr& value) {
  if (value.type() == DType::Index || value.type() == DType::Bool) return 0;
  int count = value.as<Unary>() != nullptr || value.as<Binary>() != nullptr ? 1 : 0;
  for_each_child(value, [&](const Expr& child) { count += count_operations(child); });
  return count;
}

}  // namespace

struct Workload::Parts {
  std::vector<Var> symbols;
  std::vector<Operand> operands;
  std::vector<Stage> stages;
  std::vector<Tensor> results;
  std::map<std::string, std::string> given_names;
  std::string text;
  std::string key;
};

Workload::Workload(const std::vector<Operand>& operands, const std::vector<Stage>& stages,
                   const std::vector<Tensor>& results, const std::vector<Var>& symbols) {
  require(!results.empty(), "a workload needs a result");
  const auto parts = std::make_shared<Parts>();
  parts_ = parts;
  Renamer renamer;
  for (const Var& symbol : symbols) parts->symbols.push_back(renamer.copy_symbol(symbol));
  for (const auto& [tensor, layout_free, by_value] : operands) {
    require(tensor.fields().empty(), "operand {} holds tuples; pass each field", tensor.name());
    require(!by_value || tensor.span() == 1, "operand {} is too large to pass by value",
            tensor.name());
    parts->operands.push_back(
        {renamer.copy_tensor(tensor, fmt::format("x{}", parts->operands.size())), layout_free,
         by_value});
  }
  const std::vector<Stage> live = live_stages(stages, results);
  verify(live);
  for (size_t i = 0; i < live.size(); ++i)
    renamer.copy_tensor(live[i].tensor, fmt::format("t{}", i));
  for (const Stage& stage : live) parts->stages.push_back(renamer.copy_stage(stage));
  for (const Tensor& result : results) {
    const Tensor& renamed = renamer.renamed(result);
    require(std::ranges::count(parts->stages, renamed, &Stage::tensor) == 1,
            "result {} is an operand; it needs a stage that copies it", result.name());
    require(std::ranges::count(parts->results, renamed) == 0, "result {} is listed twice",
            result.name());
    require(result.fields().empty(), "result {} holds tuples; give each field a stage",
            result.name());
    parts->results.push_back(renamed);
  }
  parts->given_names = renamer.given_names();
  parts->text = canonical_text(*this);
  parts->key = sha256(parts->text);
}

const std::vector<Var>& Workload::symbols() const { return parts_->symbols; }
const std::vector<Operand>& Workload::operands() const { return parts_->operands; }
const std::vector<Stage>& Workload::stages() const { return parts_->stages; }
const std::vector<Tensor>& Workload::results() const { return parts_->results; }
const std::string& Workload::text() const { return parts_->text; }
const std::string& Workload::key() const { return parts_->key; }

const std::string& Workload::given_name(const std::string& name) const {
  const auto found = parts_->given_names.find(name);
  require(found != parts_->given_names.end(), "the workload has nothing called {}", name);
  return found->second;
}

double Workload::flops(std::span<const int64_t> sizes) const {
  double total = 0;
  for (const Stage& stage : stages()) {
    double operations = count_operations(stage.value) + (stage.is_reduction() ? 1 : 0);
    for (const Var& axis : iterated_axes(stage))
      operations *= static_cast<double>(evaluate(axis.extent(), symbols(), sizes));
    total += operations;
  }
  return total;
}

}  // namespace hone
