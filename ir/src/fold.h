#pragma once
// What each operation gives on values. Constant folding and the interpreter share it.
#include "hone/ir/nodes.h"

namespace hone {

Scalar fold(UnaryOp op, DType type, Scalar a);
/// `type` is that of the operands. A `Checked` index that is out of range throws `Error`.
Scalar fold(BinaryOp op, DType type, Scalar a, Scalar b);
Scalar fold_cast(DType from, DType to, Scalar value);

}  // namespace hone
