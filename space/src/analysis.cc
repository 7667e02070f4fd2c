#include "analysis.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hone/ir/interpreter.h"
#include "hone/ir/simplify.h"

namespace hone {

int64_t Sizer::operator()(const Expr& extent) const {
  return std::max<int64_t>(1, evaluate(extent, workload_->symbols(), sizes_));
}

Sizer Sizer::narrowed(const Var& axis, int64_t extent) const {
  Sizer narrower = *this;
  narrower.narrowed_[axis] = extent;
  return narrower;
}

Sizer Sizer::for_all_bands(int64_t size) const {
  Sizer common = *this;
  std::ranges::fill(common.sizes_, size);
  return common;
}

Sizer Sizer::for_one_step(const Group& group) const {
  Sizer narrower = *this;
  for (const Stage* stage : {&group.head, &group.core}) {
    if (stage->scan_axis) narrower.narrowed_[*stage->scan_axis] = 1;
  }
  return narrower;
}

int64_t Sizer::extent(const Var& axis) const {
  const auto found = narrowed_.find(axis);
  return found != narrowed_.end() ? found->second : (*this)(axis.extent());
}

double Sizer::volume(const std::vector<Var>& axes) const {
  double product = 1;
  for (const Var& axis : axes) product *= static_cast<double>(extent(axis));
  return product;
}

double Sizer::iterations(const Stage& stage) const { return volume(iterated_axes(stage)); }

double Sizer::bytes(const Tensor& tensor) const {
  int64_t total = 0;
  for (const DType type : field_types(tensor))
    total += size_of(type, (*this)(element_count(tensor.shape())));
  return static_cast<double>(total);
}

std::optional<int64_t> Sizer::stride(const Load& load, const Var& axis) const {
  const auto step = stride_of(load.tensor.offset(load.indices), axis);
  if (!step || !loads_in(*step).empty() ||
      !std::ranges::all_of(variables_in(*step), &Var::is_symbol)) {
    return std::nullopt;
  }
  return evaluate(*step, workload_->symbols(), sizes_);
}

bool Sizer::gathers(const Load& load, const Var& axis, int64_t lanes) const {
  auto step = stride(load, axis);
  if (!step) {
    const Var vector("vector", ceil_div(axis.extent(), lanes));
    const Var lane("lane", lanes);
    Load within = load;
    for (Expr& index : within.indices) index = substitute(index, {{axis, vector * lanes + lane}});
    step = stride(within, lane);
  }
  return step != 0 && step != 1;
}

int64_t Sizer::lanes(const Stage& stage, const Var& axis) const {
  int64_t widest = 1;
  visit(stage.value, [&](const Expr& node) {
    if (node.type() != DType::Index) widest = std::max(widest, size_of(node.type()));
    for (const DType type : fields_of(node)) widest = std::max(widest, size_of(type));
  });
  const int64_t most = target().vector_bytes() / widest;
  constexpr int64_t least_worth_it = 4;
  const std::vector<Load> loads = loads_in(stage.value);
  for (int64_t lanes = most; lanes >= least_worth_it; lanes /= 2) {
    const auto straddles = [&](const Load& load) {
      return !stride(load, axis) && gathers(load, axis, lanes);
    };
    if (std::ranges::none_of(loads, straddles)) return lanes;
  }
  return most;
}

std::optional<int64_t> dimension_of(const Load& load, const Var& axis) {
  const auto found = std::ranges::find(load.indices, axis);
  const auto users =
      std::ranges::count_if(load.indices, [&](const Expr& index) { return uses(index, axis); });
  if (found == load.indices.end() || users != 1) return std::nullopt;
  return found - load.indices.begin();
}

int64_t sample_by_cost(Schedule& schedule, const std::string& decision,
                       const std::vector<int64_t>& options,
                       const std::function<double(int64_t)>& cost) {
  std::vector<double> weights(options.size());
  std::ranges::transform(options, weights.begin(), cost);
  const auto best = std::ranges::min_element(weights);
  const int64_t preferred = options[best - weights.begin()];
  const double lowest = *best;
  for (double& weight : weights) weight = std::pow(lowest / weight, 6);
  return schedule.sample_category(decision, options, preferred, weights);
}

bool has_guards(const Expr& value) {
  bool found = false;
  visit(value, [&](const Expr& node) {
    const auto* choice = node.as<Select>();
    found = found || (choice != nullptr && loads_in(choice->condition).empty());
  });
  return found;
}

int64_t product_of(const std::vector<int64_t>& factors) {
  return std::accumulate(factors.begin(), factors.end(), int64_t{1}, std::multiplies{});
}

LoopRef loop_of(const Stage& stage, const Var& axis) { return {stage.tensor.name(), axis.name()}; }

std::string decision_of(const Stage& stage, std::string_view what) {
  return stage.tensor.name() + "." + std::string(what);
}

}  // namespace hone
