#include "import.h"

#include <algorithm>

#include "expander.h"
#include "hone/ir/interval.h"
#include "hone/ir/printer.h"
#include "hone/ir/symbols.h"
#include "variant_import.h"

namespace hone {
namespace {

/// Sends the inputs that fail a check to `variant`, where they would have been refused.
void fall_back_to(int64_t variant, Graph& graph) {
  for (Control& control : graph.controls) {
    auto* check = std::get_if<control::Check>(&control.action);
    if (check != nullptr && !check->otherwise) check->otherwise = variant;
    for (Graph& region : control.regions) fall_back_to(variant, region);
  }
}

void prepend(std::vector<Control> controls, Graph& graph) {
  const std::vector<GraphOutput> operands = operands_as_outputs(controls);
  graph.outputs.insert(graph.outputs.begin(), operands.begin(), operands.end());
  graph.controls.insert(graph.controls.begin(), controls.begin(), controls.end());
}

/// A merged decoder's first step takes an empty cache, whatever the names of its extents say.
control::Agree agreement(const Graph& graph, bool is_only_variant) {
  control::Agree agree;
  for (int64_t i = 0; i < std::ssize(graph.inputs); ++i) {
    if (is_only_variant || graph.used_inputs.contains(graph.inputs[i])) agree.inputs.push_back(i);
  }
  return agree;
}

class Importer {
 public:
  Importer(const OnnxModel& model, const PlanOptions& options)
      : model_(model), extents_(model, options), for_gpu_(options.for_gpu) {}

  ImportedModel import() && {
    if (const std::optional<std::string> failure = import_with({})) throw Error(*failure);
    ImportedModel result{.files = model_.files, .metadata = model_.metadata};
    const size_t first_replacing = imported_.size();
    const std::set<std::string> fixed = import_replaced_defaults();
    result.symbols = symbols();
    // If there is no choice of variants, the inputs' shapes can say what follows from what.
    const Substitution solved = imported_.size() == 1 ? imported_[0].solved : Substitution{};
    std::erase_if(result.symbols,
                  [&](const ModelSymbol& symbol) { return solved.contains(symbol.var); });
    for (const OnnxInput& input : model_.inputs) {
      TensorInfo& info = result.inputs.emplace_back(extents_.info_of(input));
      for (Expr& extent : info.shape) extent = substitute(extent, solved);
    }
    for (size_t i = 0; i < imported_.size(); ++i) {
      Variant& variant = result.variants.emplace_back(std::move(imported_[i].variant));
      prepend({{agreement(variant.graph, imported_.size() == 1)}}, variant.graph);
      if (imported_.size() > 1) prepend(entry_checks(i, variant, result.symbols), variant.graph);
      if (const std::optional<int64_t> general = imported_[i].general)
        fall_back_to(*general, variant.graph);
    }
    offer_defaults(result, first_replacing, fixed);
    return result;
  }

 private:
  /// What importing a variant and all its siblings gave.
  struct Family {
    bool has_success = false;
    std::optional<std::string> failure;
    /// Whether a failure cannot be put down to sizes that no caller need give.
    bool is_broken = false;
    [[nodiscard]] bool is_sound() const { return has_success && !is_broken; }
  };

  Family import_family(const std::set<std::string>& replaced, bool is_general) {
    Family family;
    variants_.recipes.push_back({.is_general = is_general});
    while (imported_.size() < variants_.recipes.size()) {
      variants_.current = imported_.size();
      const ImportedVariant& next =
          imported_.emplace_back(import_variant(model_, extents_, replaced, variants_, for_gpu_));

      family.has_success |= !next.failure;
      if (!next.failure || family.is_broken) continue;
      family.is_broken = !variants_.recipe().forks_on_sizes;
      if (family.is_broken || !family.failure) family.failure = next.failure;
    }
    return family;
  }

  void drop_from(size_t first) {
    imported_.resize(first);

    variants_.recipes.resize(first);
  }

  /// Adds the usual variants, and general ones if those leave inputs out. Returns why it cannot.
  std::optional<std::string> import_with(const std::set<std::string>& replaced) {
    const size_t first = imported_.size();
    variants_.has_preferences = false;
    const Family usual = import_family(replaced, false);
    const size_t first_general = imported_.size();
    if (variants_.has_preferences && import_family(replaced, true).is_sound()) {
      for (size_t i = first; i < first_general; ++i) imported_[i].general = first_general;
    } else if (usual.is_sound()) {
      drop_from(first_general);
    } else {
      drop_from(first);
      return usual.failure;
    }
    for (size_t i = first; i < imported_.size(); ++i) {
      imported_[i].variant.is_rare = first > 0 || (i >= first_general && usual.is_sound());
    }
    return std::nullopt;
  }

  /// Adds the variants for a caller who replaces defaults. Returns those that cannot be replaced,
  /// since they decide an axis or a rank.
  std::set<std::string> import_replaced_defaults() {
    std::set<std::string> all;
    for (const OnnxInput& input : model_.defaults) all.insert(input.name);
    std::set<std::string> weights = all;
    for (const ImportedVariant& each : imported_) {
      for (const SourceConstant& constant : each.variant.graph.built_in)
        weights.erase(constant.info.name);
    }
    if (all.empty() || !import_with(all)) return {};
    if (!weights.empty() && !import_with(weights)) {
      for (const std::string& name : weights) all.erase(name);
    }
    return all;
  }

  /// Their limits are the widest that any variant allows.
  [[nodiscard]] std::vector<ModelSymbol> symbols() const {
    std::vector<ModelSymbol> symbols = extents_.symbols();
    for (ModelSymbol& symbol : symbols) {
      std::optional<Interval> widest;
      for (const auto& [variant, failure, solved, general] : imported_) {
        if (failure) continue;
        const Interval own =
            solved.contains(symbol.var) ? symbol.limits : variant.limits.at(symbol.var);
        widest = hull(widest.value_or(own), own);
      }
      symbol.limits = widest.value_or(symbol.limits);
      if (symbol.range) symbol.range = symbol.limits;
    }
    return symbols;
  }

  /// Checks a variant's premises, and then the limits that are its own.
  [[nodiscard]] std::vector<Control> entry_checks(size_t position, Variant& variant,
                                                  const std::vector<ModelSymbol>& symbols) const {
    std::vector<Control> controls;
    for (const Premise& premise : variants_.recipes[position].premises) {
      std::set<size_t> read;
      for (const Var& symbol : variables_in(premise.check.holds)) {
        const std::optional<size_t> input = variants_.input_of(symbol);
        if (!input || !read.insert(*input).second || *input >= variant.graph.inputs.size())
          continue;
        controls.push_back(
            {control::Read{variants_.value_symbols.at(*input)}, {variant.graph.inputs[*input]}});
      }
      controls.push_back({premise.check});
    }
    for (const auto& [symbol, range, widest] : symbols) {
      const auto own = variant.limits.find(symbol);
      if (own == variant.limits.end()) continue;
      const auto [min, max] = own->second;
      if (min > widest.min)
        controls.push_back(
            {control::Check{min <= symbol, fmt::format("the model needs {} <= {}", min, symbol)}});
      if (max < widest.max)
        controls.push_back(
            {control::Check{symbol <= max, fmt::format("the model needs {} <= {}", symbol, max)}});
    }
    return controls;
  }

  /// Lists the defaults, and makes a run that replaces any go to `first_replacing`.
  void offer_defaults(ImportedModel& result, size_t first_replacing,
                      const std::set<std::string>& fixed) const {
    const Var replaces = symbol_within("replaces", {0, 1});
    std::vector<Control> checks;
    std::map<std::string, const SourceConstant*> values;
    for (const SourceConstant& value : model_.graph.initializers)
      values.emplace(value.info.name, &value);
    for (const OnnxInput& input : model_.defaults) {
      const bool is_fixed = fixed.contains(input.name);
      const Var flag = is_fixed ? symbol_within("replaces " + input.name, {0, 1}) : replaces;
      result.defaults.push_back({extents_.info_of(input), *values.at(input.name), flag});
      if (!is_fixed) continue;
      checks.push_back({control::Check{
          flag < 1,
          fmt::format(
              "input '{}' cannot be replaced, since the model's kernels were made for its default",
              input.name)}});
    }
    if (first_replacing < result.variants.size())
      checks.push_back({control::Check{replaces < 1, "", first_replacing}});
    prepend(std::move(checks), result.variants.front().graph);
  }

  const OnnxModel& model_;
  InputExtents extents_;
  bool for_gpu_;
  Variants variants_;
  std::vector<ImportedVariant> imported_;  // one for each recipe
};

/// The model's unsupported operators, and whatever else is wrong with it.
std::string all_causes(const OnnxModel& model, const std::string& others) {
  return model.unsupported + (model.unsupported.empty() || others.empty() ? "" : "\n") + others;
}

}  // namespace

ImportedModel import_model(const std::filesystem::path& file, const PlanOptions& options) try {
  OnnxModel model = read_onnx(file, [&](const std::string& op) {
    return is_supported(op) || options.operators.contains(op);
  });
  model.custom_operators = options.operators;
  std::string failure;
  try {
    ImportedModel imported = Importer(model, options).import();
    if (model.unsupported.empty()) return imported;
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    failure = error.what();
  }
  throw Error(all_causes(model, failure));
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  fail("{}: {}", file.string(), error.what());
}

}  // namespace hone
