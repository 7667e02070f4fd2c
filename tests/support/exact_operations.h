#pragma once
#include <cmath>
#include <limits>

#include "hone/core/fail.h"
#include "support/run_kernel.h"

namespace hone {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline std::vector<Scalar> awkward_values(DType type) {
  if (is_float(type)) {
    return {0.0, -0.0, 1.0, -2.5, 0.5, 3.5, 300.25, -1e20, infinity, -infinity, std::nan(""),
            // A tie between two bfloat16s, and what only a double can tell from one.
            257.0, 257 + 1e-9, -259 + 1e-9};
  }
  std::vector<Scalar> values{infinity, -infinity};
  for (const int64_t value : {0, 1, -1, 2, 7, -7, 100, -128, 70000}) values.emplace_back(value);
  // Counts of shifts, at the edge of the width.
  for (const int64_t value : {bits_of(type) - 1, bits_of(type)}) values.emplace_back(value);
  // Just beyond a tie between two bfloat16s, by less than a float can tell.
  const int64_t past_tie = (int64_t{257} << std::max(bits_of(type) - 10, 0)) + 1;
  values.insert(values.end(), {past_tie, -past_tie, 2 * (past_tie - 1) - 1});
  return values;
}

/// Each pair of awkward values, through each formula that accepts `type`.
inline std::pair<Workload, Arrays> exact_operations(DType type) {
  const std::vector<Scalar> values = awkward_values(type);
  const int64_t count = std::ssize(values);
  const Tensor a("a", type, {count * count});
  const Tensor b("b", type, {count * count});
  Arrays operands{allocate(a), allocate(b)};
  for (int64_t i = 0; i < count * count; ++i) {
    operands[0].set(i, values[i / count]);
    operands[1].set(i, values[i % count]);
  }

  std::vector<Stage> stages;
  std::vector<Tensor> results;
  const auto add = [&](const std::function<Expr(const Indices&)>& formula) {
    try {
      stages.push_back(compute("t", a.shape(), formula));
      results.push_back(stages.back().tensor);
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): not an operation on this type
    }
  };
  using enum UnaryOp;
  for (const UnaryOp op : {Neg, Abs, Not, Sqrt, Floor, Ceil, Round})
    add([&](const Indices& i) { return unary(op, a(i)); });
  using enum BinaryOp;
  for (const BinaryOp op : {Add, Sub, Mul, Div, Mod, Min, Max, BitAnd, BitOr, BitXor, ShiftLeft,
                            ShiftRight, And, Or, Eq, Ne, Lt, Le}) {
    add([&](const Indices& i) { return binary(op, a(i), b(i)); });
  }
  for (const DType to : {DType::Bool, DType::I4, DType::U4, DType::I8, DType::U8, DType::I32,
                         DType::U64, DType::F16, DType::BF16, DType::F32}) {
    add([&](const Indices& i) { return cast(to, a(i)); });
  }
  add([&](const Indices& i) { return maximum(constant(type, int64_t{0}), a(i)); });
  add([&](const Indices& i) { return cast(DType::I32, (i[0] - 50) / 7 * 10 + (i[0] - 50) % 7); });
  return {Workload({{a}, {b}}, stages, results), operands};
}

inline const auto element_types =
    testing::Values(DType::Bool, DType::I4, DType::U4, DType::I8, DType::U8, DType::I32, DType::I64,
                    DType::U64, DType::F16, DType::BF16, DType::F32, DType::F64);
inline std::string name_of_type(const testing::TestParamInfo<DType>& type) {
  return std::string(to_string(type.param));
}

}  // namespace hone
