#include <algorithm>
#include <array>
#include <numeric>

#include "hone/core/fail.h"
#include "hone/ir/simplify.h"
#include "patterns.h"

namespace hone {
namespace {

struct Pattern {
  std::string_view name;
  std::optional<LibraryCall> (*match)(const ScheduleState&, const Stage&);
};
constexpr std::array<Pattern, 2> patterns{
    {{"attention", match_attention}, {"product", match_product}}};

Load origin_of(Load element) {
  for (Expr& index : element.indices) {
    Substitution zeros;
    for (const Var& var : variables_in(index)) {
      if (!var.is_symbol()) zeros.emplace(var, 0);
    }
    index = simplify(substitute(index, zeros));
  }
  return element;
}

/// The largest power of two, up to 16, that certainly divides `bytes`.
int64_t alignment_of(const Expr& bytes) {
  int64_t alignment = 16;
  while (simplify(bytes % alignment) != 0) alignment /= 2;
  return alignment;
}

}  // namespace

std::vector<std::string> pattern_names() {
  std::vector<std::string> names;
  names.reserve(patterns.size());
  for (const Pattern& pattern : patterns) names.emplace_back(pattern.name);
  return names;
}

std::optional<LibraryCall> match_pattern(const ScheduleState& state, const std::string& stage,
                                         const std::string& pattern) {
  const auto* found = std::ranges::find(patterns, pattern, &Pattern::name);
  require(found != patterns.end(), "there is no pattern {}", pattern);
  std::optional<LibraryCall> call = found->match(state, state.stage(stage).stage);
  if (!call || !is_strided(call->operands)) return std::nullopt;
  call->settings["PATTERN"] = pattern;
  return call;
}

Invoke describe_call(const LibraryCall& call, const std::string& backend, const Stmt& definition,
                     const std::function<Load(const Load&)>& locate) {
  Invoke invoke{backend, call.settings, {}, call.extents, definition};
  int64_t alignment = 16;
  for (const auto& [element, axes] : call.operands) {
    const Load kept = locate(element);
    const Load& origin = invoke.addresses.emplace_back(origin_of(kept));
    const auto note = [&](const Expr& elements) {
      alignment = std::gcd(alignment, alignment_of(elements * size_of(kept.tensor.type())));
    };
    note(kept.tensor.offset(origin.indices));
    for (const std::optional<Var>& axis : axes) {
      const Expr& stride = invoke.numbers.emplace_back(stride_along(kept, axis).value());
      require(stride == 1 || stride_along(element, axis) != Expr(1),
              "{} is kept in another order than the library expects", element.tensor.name());
      note(axis && stride == 1 ? axis->extent() : stride);
    }
  }
  invoke.settings["ALIGNMENT"] = std::to_string(alignment);
  return invoke;
}

void Offload::apply(ScheduleState& state) const {
  const std::optional<LibraryCall> call = match_pattern(state, stage, pattern);
  require(call.has_value(), "cannot offload stage {}: it does not end a {}", stage, pattern);
  for (const std::string& covered : call->stages) state.require_unplaced(covered, "offload");
  for (const std::string& covered : call->stages) state.stage(covered).offload = *this;
}

}  // namespace hone
