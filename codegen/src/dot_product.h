#pragma once
// Sums of four byte products in each 32-bit lane: one instruction on many processors.
#include <optional>

#include "hone/ir/stmt.h"
#include "hone/target.h"
#include "operations.h"

namespace hone {

/// for k < terms: vectorized for lane: sums[lane] += i32(row[k]) * i32(columns[lane * 4 + k])
struct DotProduct {
  Var lane;
  Store update;
  Load row, columns;  // where they start
  int64_t terms;
};

/// The dot product that a flattened, tensorized loop computes, if its operands lie as they must.
std::optional<DotProduct> match_dot_product(const For& loop);

/// Four bytes in each 32-bit lane.
struct PackedBytes {
  llvm::Value* lanes;
  bool is_signed;
};

/// `sums` plus the dot product of each lane of `a` and `b`. It is exact: nothing saturates.
llvm::Value* emit_dot_product(Builder& builder, const Target& target, llvm::Value* sums,
                              PackedBytes a, PackedBytes b);

}  // namespace hone
