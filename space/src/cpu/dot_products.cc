#include "dot_products.h"

#include <cmath>

#include "groups.h"
#include "hone/ir/instruction.h"
#include "hone/ir/product.h"
#include "hone/ir/traverse.h"
#include "hone/target/instructions.h"
#include "tiles.h"

namespace hone {
namespace {

int64_t lanes_of(const Instruction& row) { return row.operands[0].slot_count(); }
int64_t terms_of(const Instruction& row) { return row.share_of(row.formula().reduced.back()); }

bool takes_one_row(const Instruction& row) { return row.formula().axes.size() == 1; }

/// Whether the lanes of x1 follow one another, so that a panel may be of any width, and a sum of
/// any length.
bool is_flexible(const Instruction& row) { return row.operands[2].slots.front().dim == 0; }

bool suits(const Instruction& row, int64_t lanes, const Expr& terms) {
  if (!takes_one_row(row)) return false;
  return is_flexible(row) ||
         (lanes % lanes_of(row) == 0 && terms.as_int() && *terms.as_int() % terms_of(row) == 0);
}

double cycles_per_term(const Instruction& row, int64_t lanes) {
  return row.cycles * static_cast<double>(ceil_div(lanes, lanes_of(row))) /
         static_cast<double>(terms_of(row));
}

void keep_quickest(std::optional<DotProduct>& best, const Instruction& row, const Tensor& columns,
                   int64_t lanes) {
  if (!best || cycles_per_term(row, lanes) < cycles_per_term(*best->row, lanes))
    best = {&row, terms_of(row), columns};
}

}  // namespace

Layout DotProduct::layout(int64_t column_dim, int64_t summed_dim, int64_t width) const {
  Layout layout;
  if (!is_flexible(*row) && width > lanes_of(*row)) layout.push_back({column_dim, lanes_of(*row)});
  for (const Digit& digit : row->operands[2].slots)
    layout.push_back({digit.dim == 0 ? column_dim : summed_dim, digit.stride});
  return layout;
}

double cycles_per_term(const Target& target, const Expr& term) {
  double least = HUGE_VAL;
  for (const Instruction* row : instructions_of(target)) {
    if (takes_one_row(*row) && !row->unify(term, Reducer::Sum).empty())
      least = std::min(least, cycles_per_term(*row, target.vector_bytes() / size_of(DType::I32)));
  }
  return least;
}

double cycles_per_term(const Target& target, DType a, DType b) {
  const Var k("k", 2);
  const auto factor = [&](DType type) { return cast(DType::I32, Tensor("x", type, {2})(k)); };
  return cycles_per_term(target, factor(a) * factor(b));
}

void widen_activations(Schedule& schedule, const Sizer& size, const Group& group) {
  // Widening a byte costs about as much as this many of its products save.
  constexpr double least_reuse = 32;
  const std::optional<Product> product = as_product(group.core);
  if (!product || group.core.tensor.type() != DType::I32 || group.core.scan_axis) return;
  const Expr stored = product->stored(0);
  const Expr weight = product->stored(1);
  const Load* rows = stored.as<Load>();
  if (rows == nullptr || weight.as<Load>() == nullptr || size_of(stored.type()) != 1 ||
      !schedule.state().is_layout_free(weight.as<Load>()->tensor) ||
      cycles_per_term(size.target(), DType::I16, weight.type()) >=
          cycles_per_term(size.target(), group.core.value))
    return;
  const double reuse = size.iterations(group.core) / size.bytes(rows->tensor);
  // It decides the layout of the weights, on which all bands of sizes must agree.
  if (schedule.workload().symbols().empty() &&
      !schedule.sample_flag(decision_of(group.head, "widen"), reuse >= least_reuse))
    return;
  const std::string copy = schedule.apply(Widen{group.core.tensor.name(), rows->tensor.name()});
  inline_cheap_inputs(schedule, Stage(schedule.state().stage(copy).stage));
}

std::optional<DotProduct> choose_dot_product(const Sizer& size, const Stage& core,
                                             const Var& vector_axis, const Var& summed,
                                             int64_t lanes) {
  std::optional<DotProduct> best;
  for (const Instruction* row : instructions_of(size.target())) {
    for (const std::vector<Load>& factors : row->unify(core)) {
      if (factors.size() != 2 || !suits(*row, lanes, summed.extent())) continue;
      const Load& shared = factors[0];
      const Load& columns = factors[1];
      if (!depends_on(shared, vector_axis) && size.stride(shared, summed) == 1 &&
          shared.tensor != columns.tensor && is_packable(core, columns, vector_axis) &&
          dimension_of(columns, summed)) {
        keep_quickest(best, *row, columns.tensor, lanes);
      }
    }
  }
  return best;
}

const Instruction* for_two_rows(const Target& target, const DotProduct& dot) {
  const auto same_operand = [](const Operand& a, const Operand& b) {
    return a.tensor.type() == b.tensor.type();
  };
  const auto same_digit = [](const Digit& a, const Digit& b) {
    return a.count == b.count && a.dim == b.dim && a.stride == b.stride;
  };
  for (const Instruction* row : instructions_of(target)) {
    if (std::ranges::equal(row->meaning.operands(), dot.row->meaning.operands(), same_operand) &&
        !takes_one_row(*row) &&
        std::ranges::equal(row->operands[2].slots, dot.row->operands[2].slots, same_digit))
      return row;
  }
  return nullptr;
}

std::optional<DotProduct> block_dot_product(const Target& target, const Tensor& weights,
                                            int64_t terms) {
  const int64_t lanes = target.vector_bytes() / size_of(DType::I32);
  std::optional<DotProduct> best;
  for (const Instruction* row : instructions_of(target)) {
    const std::vector<Operand>& operands = row->meaning.operands();
    if (operands.front().tensor.type() == DType::I8 &&
        operands.back().tensor.type() == weights.type() && suits(*row, lanes, terms))
      keep_quickest(best, *row, weights, lanes);
  }
  return best;
}

}  // namespace hone
