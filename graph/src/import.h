#pragma once
#include <filesystem>
#include <vector>

#include "graph.h"
#include "knowledge.h"

namespace hone {

/// See `Variants`.
struct Variant {
  Graph graph;
  /// Those of the inputs' extents, which its first controls check.
  Limits limits;
  /// Whether it is only for inputs that hardly ever come.
  bool is_rare = false;
};

struct ImportedModel {
  struct Default {
    TensorInfo info;
    SourceConstant value;
    Var flag;
  };

  std::vector<ModelSymbol> symbols;
  std::vector<TensorInfo> inputs;
  std::vector<Default> defaults;
  /// A run starts with the first. One that could not be imported has no outputs, and only fails.
  std::vector<Variant> variants;
  std::vector<std::filesystem::path> files;  // as in `Plan`
  ModelMetadata metadata;
};

/// The formulas of the model in `file`, as its operators define them.
ImportedModel import_model(const std::filesystem::path& file, const PlanOptions& options);

}  // namespace hone
