#include "input_extents.h"

#include <algorithm>

#include "dims.h"
#include "hone/core/fail.h"
#include "hone/ir/symbols.h"

namespace hone {

InputExtents::InputExtents(const OnnxModel& model, const PlanOptions& options) {
  std::set<std::string> names;
  for (const auto* inputs : {&model.inputs, &model.defaults}) {
    for (const OnnxInput& input : *inputs) {
      for (const auto& dim : input.dims) {
        const auto* name = std::get_if<std::string>(&dim);
        if (name == nullptr) continue;
        // A flag for a placeholder is for all the extents that have it.
        const auto placeholder = input.placeholders.find(*name);
        const std::string& written =
            placeholder == input.placeholders.end() ? *name : placeholder->second;
        names.insert({*name, written});
        declare(*name, flag_for(options.dims.contains(*name) ? *name : written, options));
      }
    }
  }
  check_dims(options, {names.begin(), names.end()});
}

void InputExtents::declare(const std::string& name, const std::optional<Interval>& flag) {
  constexpr size_t max_symbols = 256;
  if (extents_.contains(name)) return;
  if (flag && flag->is_point()) {
    extents_[name] = flag->min;
    return;
  }
  if (symbols_.size() == max_symbols) fail("the model has more than {} symbols", max_symbols);
  const Interval limits = flag.value_or(Interval{.min = 0});
  // Formulas are simplified by the symbol's own range, so keys do not depend on more of the flag.
  const Var symbol = symbol_within(name, {.min = std::clamp<int64_t>(limits.min, 0, 1)});
  extents_[name] = symbols_.emplace_back(ModelSymbol{symbol, flag, limits}).var;
}

TensorInfo InputExtents::info_of(const OnnxInput& input) const {
  TensorInfo info{input.name, input.type};
  for (const auto& dim : input.dims) {
    const auto* fixed = std::get_if<int64_t>(&dim);
    info.shape.push_back(fixed != nullptr ? *fixed : extents_.at(std::get<std::string>(dim)));
  }
  return info;
}

}  // namespace hone
