#pragma once
// Where the work of a kernel lies.
#include <optional>

#include "hone/ir/sizes.h"
#include "hone/ir/stmt.h"

namespace hone {

/// About how many elements `stmt` stores: each loop is taken to be as long as it first is.
double count_stores(const Stmt& stmt, std::vector<Var> symbols, Sizes sizes);

/// As `RunnerProgram::main_launch`: the kernel's last parallel loop, if nothing follows it.
std::optional<int> main_launch(const LoopNest& nest);

}  // namespace hone
