#pragma once
// Checks of what the passes promise each other. Each throws `Bug`.
#include <string_view>
#include <vector>

#include "graph.h"

namespace hone {

/// Every tensor is defined once, before it is read, with the type and shape of its formula. Every
/// variable, in shapes too, is a symbol of the graph or an axis of the stage that uses it.
/// The message names `pass`, which made the graph.
void check_well_formed(const Graph& graph, std::string_view pass);

/// The parts of a kernel that can hold variables.
struct KernelParts {
  std::string name;
  std::vector<Var> symbols;
  std::vector<Tensor> operands;
  std::vector<Stage> stages;
  std::vector<Tensor> results;
};

/// The same holds within each kernel, for its own symbols, and no two kernels share a symbol with
/// each other or with the `model`.
void check_well_formed(const std::vector<KernelParts>& kernels, const std::vector<Var>& model);

/// Its kernels are well formed, its calls fit them, and all else uses only the model's symbols.
void check_well_formed(const Plan& plan);

}  // namespace hone
