#include "onnx/model_files.h"

#include <set>
#include <string>

namespace hone {
namespace {

using Locations = std::set<std::string>;

void add_locations(const onnx::GraphProto& graph, Locations& locations);

void add_locations(const onnx::TensorProto& tensor, Locations& locations) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") locations.insert(entry.value());
  }
}

void add_locations(const onnx::NodeProto& node, Locations& locations) {
  for (const auto& attribute : node.attribute()) {
    add_locations(attribute.t(), locations);
    add_locations(attribute.g(), locations);
  }
}

void add_locations(const onnx::GraphProto& graph, Locations& locations) {
  for (const auto& tensor : graph.initializer()) add_locations(tensor, locations);
  for (const auto& node : graph.node()) add_locations(node, locations);
}

}  // namespace

std::vector<std::filesystem::path> files_of(const onnx::ModelProto& model,
                                            const std::filesystem::path& file) {
  Locations locations;
  add_locations(model.graph(), locations);
  for (const auto& function : model.functions()) {
    for (const auto& node : function.node()) add_locations(node, locations);
  }
  std::vector files{std::filesystem::absolute(file)};
  for (const std::string& location : locations) files.push_back(files[0].parent_path() / location);
  return files;
}

}  // namespace hone
