#include "cases.h"

#include <algorithm>
#include <cmath>

#include "hone/ir/interpreter.h"
#include "operand_values.h"

namespace hone {
namespace {

constexpr double flops_of_a_second = 1e11;

/// The value `position` of the way through each range, on a logarithmic scale. The very smallest
/// sizes of a wide range are all overhead, so its scale starts a little above them.
Sizes sizes_at(const std::vector<Interval>& ranges, double position) {
  constexpr int64_t small = 8;
  Sizes sizes;
  for (const Interval& range : ranges) {
    const auto low = static_cast<double>(std::max(range.min, std::min(small, range.max / 16)));
    sizes.push_back(std::llround(low * std::pow(static_cast<double>(range.max) / low, position)));
  }
  return sizes;
}

bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

/// Sizes that no tile divides. They differ where they can, so that a swap of two symbols shows.
Sizes prime_sizes(const std::vector<Interval>& ranges) {
  constexpr int64_t beyond_common_tiles = 67;
  Sizes sizes;
  for (const Interval& range : ranges) {
    int64_t size = std::min(range.max, range.min + beyond_common_tiles);
    while (size > 1 && (!is_prime(size) || std::ranges::count(sizes, size) > 0)) --size;
    sizes.push_back(size);
  }
  return sizes;
}

/// The elements of `tensor`, or 0 if `sizes` leave it no room, as they may for a window.
double elements_of(const Tensor& tensor, const Workload& workload, const Sizes& sizes) {
  double elements = 1;
  for (const Expr& extent : tensor.shape()) {
    elements *= std::max(0.0, static_cast<double>(evaluate(extent, workload.symbols(), sizes)));
  }
  return elements;
}

/// Whether `sizes` leave every operand and stage some elements.
bool fits(const Workload& workload, const Sizes& sizes) {
  const auto has_room = [&](const Tensor& tensor) {
    return elements_of(tensor, workload, sizes) > 0;
  };
  return std::ranges::all_of(workload.operands(), has_room, &Operand::tensor) &&
         std::ranges::all_of(workload.stages(), has_room, &Stage::tensor);
}

/// The most elements of a tensor that grows with the symbols.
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

/// Halves the largest size until a run needs only about a second, and modest memory.
Sizes within_reason(const Workload& workload, Sizes sizes, double most_elements) {
  while (!sizes.empty() && std::ranges::max(sizes) > 1 &&
         (largest_tensor(workload, sizes) > most_elements ||
          workload.flops(sizes) > flops_of_a_second)) {
    Sizes smaller = sizes;
    *std::ranges::max_element(smaller) /= 2;
    if (!fits(workload, smaller)) break;
    sizes = std::move(smaller);
  }
  return sizes;
}

/// The sizes nearest to `wanted` at which the task can be run.
Sizes usable(const TuningTask& task, const Sizes& wanted, double most_elements = 1 << 23) {
  return nearest_sizes(within_reason(task.workload, wanted, most_elements), task.allowed_sizes);
}

RunnerCase make_case(const TuningTask& task, const Sizes& sizes, bool timed) {
  const Workload& workload = task.workload;
  RunnerCase result{
      .symbols = sizes, .operands = describe_operands(workload, sizes), .timed = timed};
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
  if (!is_float(spec.type)) return;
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

Sizes typical_sizes(const TuningTask& task) { return usable(task, sizes_at(task.ranges, 0.5)); }

std::vector<RunnerCase> make_cases(const TuningTask& task) {
  std::vector<RunnerCase> cases;
  const auto add = [&](const Sizes& wanted, bool timed) {
    const Sizes sizes = usable(task, wanted);
    if ((fits(task.workload, sizes) || cases.empty()) &&
        std::ranges::count(cases, sizes, &RunnerCase::symbols) == 0) {
      cases.push_back(make_case(task, sizes, timed));
    }
  };
  for (const double position : {1.0, 0.5, 0.0}) add(sizes_at(task.ranges, position), true);
  Sizes lower_bounds;
  for (const Interval& range : task.ranges) lower_bounds.push_back(range.min);
  for (const Sizes& sizes :
       {Sizes(task.ranges.size(), 1), prime_sizes(task.ranges), lower_bounds}) {
    add(sizes, false);
  }
  return cases;
}

Sizes probe_sizes(const TuningTask& task) { return usable(task, typical_sizes(task), 1 << 17); }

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

double timed_flops(const TuningTask& task) {
  double product = 1;
  double count = 0;
  for (const RunnerCase& one : make_cases(task)) {
    if (!one.timed) continue;
    product *= task.workload.flops(one.symbols);
    ++count;
  }
  return std::pow(product, 1 / count);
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
  if (computes_in(DType::F16)) return {1e-2, 1e-2, flips};
  if (computes_in(DType::F32)) return {1e-4, 1e-4, flips};
  return {1e-10, 1e-10, flips};
}

}  // namespace hone
