#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/ir/stage.h"
#include "hone/ir/verifier.h"

namespace hone {
namespace {

void verify_reducer(const Stage& stage) {
  const std::string& name = stage.tensor.name();
  require(
      stage.value.type() == stage.tensor.type() && fields_of(stage.value) == stage.tensor.fields(),
      "stage {} holds {} but computes {}", name, stage.tensor.type(), stage.value.type());
  if (!stage.is_reduction()) return;
  require((stage.reducer == Reducer::Custom) == stage.combiner.has_value(),
          "stage {} must have a combiner if its reducer is Custom, and only then", name);
  require(stage.reducer != Reducer::Last || is_update(stage),
          "stage {} keeps the last term, but is no update", name);
  require(stage.combiner ? have_same_type(stage.combiner->identity(), stage.value)
                         : stage.tensor.fields().empty(),
          "stage {} needs a combiner for the type of its terms", name);
}

void verify_update(const Stage& stage) {
  const std::string& name = stage.tensor.name();
  visit(stage.value, [&](const Expr& node) {
    require(node.as<SameAddress>() == nullptr, "stage {} compares addresses", name);
    require(node.as<Update>() == nullptr || node.is(stage.value),
            "an update must be the whole formula of stage {}", name);
  });
  const auto* update = stage.value.as<Update>();
  if (update == nullptr) return;
  require(stage.is_reduction() && !stage.scan_axis,
          "update {} needs an axis to count its writes, and cannot scan", name);
  for (const Var& axis : stage.reduced) {
    require(!uses(update->initial, axis), "the initial value of update {} uses {}", name, axis);
  }
  for (const Expr& index : update->axes) {
    if (index == 0) continue;  // a unit dimension
    const std::optional<Var> axis = Var::from(index);
    require(axis && std::ranges::count(stage.axes, *axis) == 1 &&
                std::ranges::count(update->axes, index) == 1,
            "update {} computes a position for {}, which is not one more of its axes", name, index);
    const auto moves = [&](const Expr& expr) { return uses(expr, *axis); };
    require(!moves(update->term) && std::ranges::none_of(update->positions, moves),
            "update {} computes the position along {}, so its writes cannot use that axis", name,
            *axis);
  }
}

/// `reader` and `source` take their steps together.
void verify_step(const Stage& reader, const Load& load, const Stage& source, bool is_earlier) {
  const std::string& name = reader.tensor.name();
  const Var& step = reader.scan_axis.value();
  const Expr back =
      simplify(step - load.indices.at(position_of(source.scan_axis.value(), source.axes)));
  require(back == 1 || (back == 0 && is_earlier),
          "scan {} reads {}, which is not at the step before, {} - 1", name,
          load.tensor(load.indices), step);
}

void verify_recurrence(std::span<const Stage> stages) {
  const Stage& first = stages.front();
  for (const Stage& stage : stages) {
    require(stage.scan_axis && std::ranges::count(stage.axes, *stage.scan_axis) == 1 &&
                stage.scan_axis->extent() == first.scan_axis.value().extent(),
            "stage {} takes its steps with scan {}, so it must scan an axis of the same extent",
            stage.tensor.name(), first.tensor.name());
  }
  for (const Stage& stage : stages) {
    for (const Load& load : loads_in(stage.value)) {
      const auto source = std::ranges::find(stages, load.tensor, &Stage::tensor);
      if (source != stages.end()) verify_step(stage, load, *source, &*source < &stage);
    }
  }
}

}  // namespace

void verify(const std::vector<Stage>& stages) {
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    verify_reducer(*stage);
    verify_update(*stage);
    if (stage->scan_axis) continue;
    for (const Load& load : loads_in(stage->value)) {
      require(std::ranges::find(stage, stages.end(), load.tensor, &Stage::tensor) == stages.end(),
              "tensor {} is neither an operand nor an earlier stage", load.tensor.name());
    }
  }
  for (const auto [first, last] : find_recurrences(stages))
    verify_recurrence(std::span(stages).subspan(first, last - first + 1));
}

}  // namespace hone
