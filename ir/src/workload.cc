#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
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

using NameMap = std::map<std::string, std::string>;

/// Whether a schedule can tell `name` from all that Hone makes up.
bool is_speakable(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  const bool looks_canonical = name.size() > 1 &&
                               std::string_view("xtnik").find(name[0]) != std::string::npos &&
                               std::isdigit(name[1]) != 0;
  return !name.empty() && std::ranges::all_of(name, is_plain) && !looks_canonical &&
         !name.ends_with("_initial") && !name.ends_with("_f");
}

/// Axes need differ only from those of their own stage.
NameMap speakable_names(const NameMap& given) {
  const auto in_scope = [](const auto& entry) {
    return entry.first.substr(0, entry.first.find('.') + 1) + entry.second;
  };
  std::map<std::string, int> uses;
  for (const auto& entry : given) ++uses[in_scope(entry)];
  NameMap names = given;
  std::erase_if(names, [&](const auto& entry) {
    return !is_speakable(entry.second) || uses[in_scope(entry)] > 1;
  });
  return names;
}

std::vector<Var> symbols_in(const std::vector<Operand>& operands) {
  std::vector<Var> symbols;
  for (const Operand& operand : operands) {
    for (const Expr& extent : operand.tensor.shape()) {
      std::ranges::copy_if(variables_in(extent), std::back_inserter(symbols), [&](const Var& var) {
        return var.is_symbol() && std::ranges::count(symbols, var) == 0;
      });
    }
  }
  return symbols;
}

/// Copies a workload's parts under canonical names, or under those that `wanted` has for them.
class Renamer {
 public:
  explicit Renamer(NameMap wanted = {}) : wanted_(std::move(wanted)) {}

  Var copy_symbol(const Var& symbol) {
    require(symbol.is_symbol(), "{} is an axis, not a symbol", symbol.name());
    Var renamed = Var::symbol(name_for(fmt::format("n{}", symbols_.size()), symbol.name()));
    require(symbols_.emplace(symbol, renamed).second, "symbol {} is listed twice", symbol.name());
    return renamed;
  }

  Tensor copy_tensor(const Tensor& tensor, const std::string& name) {
    require(tensor.type() != DType::Index, "tensor {} holds indices; cast them", tensor.name());
    Tensor renamed = tensor.alike(name_for(name, tensor.name()), copy_shape(tensor.shape()),
                                  copy_shape(tensor.strides()));
    require(tensors_.emplace(tensor, renamed).second, "tensor {} is defined twice", tensor.name());
    return renamed;
  }

  /// Its tensor has been copied.
  Stage copy_stage(const Stage& stage, size_t position) {
    std::vector<Var> axes = copy_axes(fmt::format("t{}.i", position), stage.axes);
    std::vector<Var> reduced = copy_axes(fmt::format("t{}.k", position), stage.reduced);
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

  /// By the canonical names.
  NameMap given_names;

 private:
  std::string name_for(const std::string& canonical, const std::string& given) {
    given_names[canonical] = given;
    const auto found = wanted_.find(canonical);
    return found != wanted_.end() ? found->second : canonical.substr(canonical.find('.') + 1);
  }

  std::vector<Var> copy_axes(const std::string& prefix, const std::vector<Var>& axes) {
    std::vector<Var> copies;
    copies.reserve(axes.size());
    for (const Var& axis : axes)
      copies.emplace_back(name_for(prefix + std::to_string(copies.size()), axis.name()),
                          copy_expr(axis.extent(), symbols_));
    return copies;
  }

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

  NameMap wanted_;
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

struct Formulas {
  std::vector<Var> symbols;
  std::vector<Operand> operands;
  std::vector<Stage> stages;
  std::vector<Tensor> results;

  [[nodiscard]] Formulas copied_by(Renamer& renamer) const {
    Formulas copy;
    for (const Var& symbol : symbols) copy.symbols.push_back(renamer.copy_symbol(symbol));
    for (const auto& [tensor, layout_free, by_value] : operands) {
      require(tensor.fields().empty(), "operand {} holds tuples; pass each field", tensor.name());
      require(!by_value || tensor.span() == 1, "operand {} is too large to pass by value",
              tensor.name());
      copy.operands.push_back(
          {renamer.copy_tensor(tensor, fmt::format("x{}", copy.operands.size())), layout_free,
           by_value});
    }
    for (size_t i = 0; i < stages.size(); ++i)
      renamer.copy_tensor(stages[i].tensor, fmt::format("t{}", i));
    for (const Stage& stage : stages)
      copy.stages.push_back(renamer.copy_stage(stage, copy.stages.size()));
    for (const Tensor& result : results) {
      const Tensor& renamed = renamer.renamed(result);
      require(std::ranges::count(copy.stages, renamed, &Stage::tensor) == 1,
              "result {} is an operand; it needs a stage that copies it", result.name());
      require(std::ranges::count(copy.results, renamed) == 0, "result {} is listed twice",
              result.name());
      require(result.fields().empty(), "result {} holds tuples; give each field a stage",
              result.name());
      copy.results.push_back(renamed);
    }
    return copy;
  }
};

}  // namespace

struct Workload::Parts : Formulas {
  Parts(Formulas formulas, Names names, std::string text = {}, std::string key = {})
      : Formulas(std::move(formulas)),
        names(std::move(names)),
        text(std::move(text)),
        key(std::move(key)) {}

  Names names;
  std::string text;
  std::string key;
  bool is_named_copy = false;

  mutable std::once_flag naming;
  mutable std::optional<Workload> named;
};

Workload::Workload(const std::vector<Operand>& operands, const std::vector<Stage>& stages,
                   const std::vector<Tensor>& results, const std::vector<Var>& symbols) {
  require(!results.empty(), "a workload needs a result");
  const Formulas given{symbols.empty() ? symbols_in(operands) : symbols, operands,
                       live_stages(stages, results), results};
  verify(given.stages);
  Renamer renamer;
  Formulas copy = given.copied_by(renamer);
  const auto parts =
      std::make_shared<Parts>(std::move(copy), Names{std::move(renamer.given_names)});
  parts_ = parts;
  parts->text = canonical_text(*this);
  parts->key = sha256(parts->text);
}

const Workload::Names& Workload::names() const { return parts_->names; }
bool Workload::is_named_copy() const { return parts_->is_named_copy; }

Workload Workload::with_names(Names names) const {
  return Workload(std::make_shared<Parts>(*parts_, std::move(names), text(), key()));
}

const Workload* Workload::as_named() const {
  std::call_once(parts_->naming, [&] {
    const NameMap wanted = names().are_spoken ? speakable_names(names().given) : NameMap();
    if (wanted.empty()) return;
    Renamer renamer(wanted);
    const auto copy = std::make_shared<Parts>(parts_->copied_by(renamer),
                                              Names{.are_spoken = false}, text(), key());
    copy->is_named_copy = true;
    parts_->named = Workload(copy);
  });
  return parts_->named ? &*parts_->named : nullptr;
}

const std::vector<Var>& Workload::symbols() const { return parts_->symbols; }
const std::vector<Operand>& Workload::operands() const { return parts_->operands; }
const std::vector<Stage>& Workload::stages() const { return parts_->stages; }
const std::vector<Tensor>& Workload::results() const { return parts_->results; }
const std::string& Workload::text() const { return parts_->text; }
const std::string& Workload::key() const { return parts_->key; }

const std::string& Workload::given_name(const std::string& name) const {
  const auto found = names().given.find(name);
  require(found != names().given.end(), "the workload has nothing called {}", name);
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
