#pragma once
// The meaning of the IR, written for clarity. Generated code is tested against it.
#include <span>
#include <vector>

#include "hone/array.h"
#include "hone/ir/stage.h"
#include "hone/ir/stmt.h"

namespace hone {

/// The value of an Index expression that reads no tensor, with `values` for `variables`.
int64_t evaluate(const Expr& index, std::span<const Var> variables = {},
                 std::span<const int64_t> values = {});

/// Zeroed storage for `tensor`: of its shape if it is dense, else flat and as long as its span.
Array allocate(const Tensor& tensor, std::span<const Var> symbols = {},
               std::span<const int64_t> sizes = {});

/// The results of `workload`, straight from its formulas, with `sizes` for its symbols.
/// A failed `Checked` index throws `Error`.
std::vector<Array> interpret(const Workload& workload, const std::vector<Array>& operands,
                             std::span<const int64_t> sizes = {});

/// Runs `nest` on `buffers`. An access out of bounds, or a read of an allocated element that was
/// never written or is still on its way, throws `Bug`.
void interpret(const LoopNest& nest, std::vector<Array>& buffers,
               std::span<const int64_t> sizes = {});

}  // namespace hone
