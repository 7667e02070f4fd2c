#include "growth.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

/// The power with which sizes grow when some symbols grow together.
class Growth {
 public:
  explicit Growth(std::span<const Var> growing) : growing_(growing) {}

  [[nodiscard]] int of(const Workload& workload) const {
    int highest = 0;
    for (const Stage& stage : workload.stages()) {
      for (const std::vector<Var>& axes : {stage.axes, iterated_axes(stage)}) {
        int power = 0;
        for (const Var& axis : axes) power += of(axis.extent());
        highest = std::max(highest, power);
      }
    }
    return highest;
  }

  [[nodiscard]] int of(const Stmt& stmt) const {
    int inside = 0;
    for_each_child(stmt, [&](const Stmt& child) { inside = std::max(inside, of(child)); });
    const auto* loop = stmt.as<For>();
    return loop == nullptr ? inside : inside + of(loop->var.extent());
  }

 private:
  /// Read off two sizes beyond any tile, since its formula may hide a bound: n - max(0, n - 7).
  [[nodiscard]] int of(const Expr& extent) const {
    if (extent.range().has_max()) return 0;
    const auto bits_at = [&](long double size) {
      return std::log2(std::max(1.0L, value_of(extent, size)));
    };
    return std::max(0, static_cast<int>(std::lround((bits_at(0x1p30L) - bits_at(0x1p26L)) / 4)));
  }

  /// With the growing symbols at `size`, in the first iteration of every loop. A product of such
  /// sizes would overflow an integer.
  [[nodiscard]] long double value_of(const Expr& expr, long double size) const {
    constexpr long double other_size = 256;
    if (const auto number = expr.as_int()) return static_cast<long double>(*number);
    if (const auto var = Var::from(expr)) {
      if (!var->is_symbol()) return 0;
      return std::ranges::count(growing_, expr) > 0 ? size : other_size;
    }
    if (const auto* choice = expr.as<Select>())
      return std::max(value_of(choice->if_true, size), value_of(choice->if_false, size));
    const auto* node = expr.as<Binary>();
    if (node == nullptr) return 1;
    const long double a = value_of(node->a, size);
    const long double b = value_of(node->b, size);
    switch (node->op) {
      case BinaryOp::Add: return a + b;
      case BinaryOp::Sub: return a - b;
      case BinaryOp::Mul: return a * b;
      case BinaryOp::Div: return b == 0 ? 0 : std::floor(a / b);
      case BinaryOp::Mod: return b == 0 ? 0 : a - b * std::floor(a / b);
      case BinaryOp::Min: return std::min(a, b);
      default: return std::max(a, b);
    }
  }

  std::span<const Var> growing_;
};

}  // namespace

void require_growth_of_formulas(const Workload& workload, const Stmt& loops) {
  const auto check = [&](std::span<const Var> growing) {
    const Growth growth(growing);
    require(growth.of(loops) <= growth.of(workload),
            "the work grows with power {} of {}, and that of the formulas with power {}; compute "
            "the stages that are repeated further out",
            growth.of(loops), Indices(growing.begin(), growing.end()), growth.of(workload));
  };
  for (const Var& symbol : workload.symbols()) check({&symbol, 1});
  if (workload.symbols().size() > 1) check(workload.symbols());
}

}  // namespace hone
