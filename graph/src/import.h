#pragma once
#include <filesystem>

#include "graph.h"

namespace hone {

/// The formulas of the model in `file`, as its operators define them.
Graph import_model(const std::filesystem::path& file, const PlanOptions& options);

}  // namespace hone
