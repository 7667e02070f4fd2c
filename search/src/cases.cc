#include "cases.h"

#include <algorithm>
#include <cmath>

#include "hone/ir/interpreter.h"
#include "operand_values.h"

namespace hone {
namespace {

constexpr double flops_of_a_second = 1e11;

/// The elements of `tensor`, or 0 if `sizes` leave it no room, as they may for a window.
double elements_of(const Tensor& tensor, const Workload& workload, const Sizes& sizes) {
  double elements = 1;
  for (const Expr& extent : tensor.shape()) {
    elements *= std::max(0.0, static_cast<double>(evaluate(extent, workload.symbols(), sizes)));
  }
  return elements;
}

RunnerCase make_case(const TuningTask& task, const Sizes& sizes, bool timed) {
  const Workload& workload = task.workload;
  RunnerCase result{.symbols = sizes,
                    .operands = describe_operands(workload, sizes, task.scalars),
                    .timed = timed};
  // Beyond this, the unscheduled loops take many seconds, and a race more than one.
  constexpr double most_flops = 4e9;
  // Below this, too few spots would fall within the part that is run.
  constexpr double least_share = 1.0 / 256;
  if (const double flops = workload.flops(sizes); flops > most_flops) {
    result.spot_checked = true;
    result.share = std::max(most_flops / flops, least_share);
  }
  for (size_t i = 0; i < result.operands.size(); ++i) {
    result.operands[i].cold = task.cold_weights && workload.operands()[i].layout_free;
    result.operands[i].by_value = workload.operands()[i].by_value;
  }
  for (const Tensor& tensor : workload.results()) {
    result.results.push_back({tensor.type(), evaluate(tensor.span(), workload.symbols(), sizes)});
  }
  return result;
}

/// Weights keep their values, and so do the operands that must be positive or valid indices.
void fill_for_probe(OperandSpec& spec, bool is_weight, Filling filling) {
  constexpr double small = 3;
  const bool is_free = spec.low < 0 && 0 < spec.high;
  if (!is_float(spec.type) || spec.low == spec.high) return;
  if (filling == Filling::WholeNumbers) {
    if (is_free) std::tie(spec.low, spec.high) = std::pair(-small, small);
    spec.filling = filling;
  } else if (is_free && !is_weight) {
    spec.filling = filling;
  }
}

bool has_node(const Workload& workload, const std::function<bool(const Expr&)>& matches) {
  bool found = false;
  for (const Stage& stage : workload.stages())
    visit(stage.value, [&](const Expr& node) { found = found || matches(node); });
  return found;
}

/// Whether a result can leap when a float crosses a threshold, as in Greater or Sign. A choice
/// between two varying values, as in LeakyRelu, is taken to be continuous.
bool has_threshold(const Workload& workload) {
  int unexplained = 0;
  const auto orders_floats = [](const Expr& node) {
    const auto* pair = node.as<Binary>();
    return pair != nullptr && (pair->op == BinaryOp::Lt || pair->op == BinaryOp::Le) &&
           is_float(pair->a.type());
  };
  for (const Stage& stage : workload.stages()) {
    visit(stage.value, [&](const Expr& node) {
      if (orders_floats(node)) ++unexplained;
      const auto* choice = node.as<Select>();
      if (choice != nullptr && orders_floats(choice->condition) &&
          choice->if_true.as<Constant>() == nullptr && choice->if_false.as<Constant>() == nullptr) {
        --unexplained;
      }
    });
  }
  return unexplained > 0;
}

/// Only a sum, reordered or fused with a product, can come out differently under another schedule.
bool adds_floats(const Workload& workload) {
  const auto reduces_floats = [](const Stage& stage) {
    return stage.is_reduction() &&
           (stage.reducer == Reducer::Sum || stage.reducer == Reducer::Product) &&
           is_float(stage.tensor.type());
  };
  return std::ranges::any_of(workload.stages(), reduces_floats) ||
         has_node(workload, [](const Expr& node) {
           const auto* operation = node.as<Binary>();
           return operation != nullptr && is_additive(operation->op) && is_float(node.type());
         });
}

double flip_share(const Workload& workload) {
  if (!adds_floats(workload)) return 0;
  if (has_node(workload, rounds_to_whole)) return 1e-3;
  return has_threshold(workload) ? 1e-4 : 0;
}

}  // namespace

double largest_tensor(const Workload& workload, const Sizes& sizes) {
  double largest = 0;
  const auto consider = [&](const Tensor& tensor) {
    if (!element_count(tensor.shape()).as_int())
      largest = std::max(largest, elements_of(tensor, workload, sizes));
  };
  for (const Operand& operand : workload.operands()) consider(operand.tensor);
  for (const Stage& stage : workload.stages()) consider(stage.tensor);
  return largest;
}

bool can_be_timed(const Workload& workload, const Sizes& sizes) {
  constexpr double most_elements = 1 << 23;
  return largest_tensor(workload, sizes) <= most_elements &&
         workload.flops(sizes) <= flops_of_a_second;
}

bool are_within(int64_t factor, const Sizes& a, const Sizes& b) {
  return std::ranges::equal(
      a, b, [&](int64_t x, int64_t y) { return std::max(x, y) <= factor * std::min(x, y); });
}

std::vector<RunnerCase> make_cases(const TuningTask& task) {
  std::vector<RunnerCase> cases{make_case(task, task.sizes, true)};
  for (const Sizes& sizes : task.checked_sizes) {
    if (sizes != task.sizes) cases.push_back(make_case(task, sizes, false));
  }
  return cases;
}

Sizes probe_sizes(const TuningTask& task) {
  constexpr double enough_elements = 1 << 17;
  std::vector<Sizes> choices = task.checked_sizes;
  choices.push_back(task.sizes);
  // The largest within that bound, or else the least beyond it.
  return std::ranges::max(choices, {}, [&](const Sizes& sizes) {
    const double elements = largest_tensor(task.workload, sizes);
    return elements <= enough_elements ? elements : -elements;
  });
}

std::vector<RunnerCase> make_probes(const TuningTask& task) {
  RunnerCase plain = make_case(task, probe_sizes(task), false);
  plain.spot_checked = true;
  std::vector<RunnerCase> probes;
  for (const Filling filling :
       {Filling::Zeros, Filling::WholeNumbers, Filling::Outlier, Filling::NaN}) {
    RunnerCase probe = plain;
    for (size_t i = 0; i < probe.operands.size(); ++i)
      fill_for_probe(probe.operands[i], task.workload.operands()[i].layout_free, filling);
    if (probe == plain) continue;
    // Only a whole run shows what is left unwritten.
    if (probes.empty() && task.workload.flops(probe.symbols) <= flops_of_a_second) probe.share = 1;
    probes.push_back(std::move(probe));
  }
  return probes;
}

Tolerance tolerance_for(const Workload& workload) {
  const auto computes_in = [&](DType type) {
    return std::ranges::count(workload.stages(), type,
                              [](const Stage& stage) { return stage.tensor.type(); }) > 0 ||
           has_node(workload, [&](const Expr& node) {
             return node.type() == type && node.as<Load>() == nullptr;
           });
  };
  const double flips = flip_share(workload);
  // One term dropped from a sum of n shifts it by 1 / sqrt(n) of the RMS, and rounding in another
  // order by about sqrt(n) units in the last place. These lie well between the two.
  if (computes_in(DType::BF16)) return {4e-2, 4e-2, flips};
  if (computes_in(DType::F16) || computes_in(DType::TF32)) return {1e-2, 1e-2, flips};
  if (computes_in(DType::F32)) return {1e-4, 1e-4, flips};
  return {1e-10, 1e-10, flips};
}

}  // namespace hone
