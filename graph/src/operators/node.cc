#include "operators/node.h"

#include <algorithm>

namespace hone {

bool Node::has_input(size_t position) const {
  return position < inputs_.size() && inputs_[position].has_value();
}

const Tensor& Node::input(size_t position) const {
  require(has_input(position), "its input {} is missing", position);
  read_inputs_.insert(position);
  return *inputs_[position];
}

std::vector<Tensor> Node::inputs(size_t most) const {
  require(inputs_.size() <= most, "it has {} inputs, and takes at most {}", inputs_.size(), most);
  std::vector all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

bool Node::has_output(size_t position) const {
  return position < onnx_.outputs.size() && !onnx_.outputs[position].empty();
}

bool Node::flag(std::string_view name, bool otherwise) const {
  const auto value = get<int64_t>(name, otherwise ? 1 : 0);
  require(value == 0 || value == 1, "its {} must be 0 or 1, got {}", name, value);
  return value == 1;
}

size_t Node::axis(int64_t otherwise, size_t rank) const {
  return checked_axis(get("axis", otherwise), rank);
}

DType Node::type(std::string_view name, DType otherwise) const {
  const auto code = get<int64_t>(name, 0);
  return code == 0 ? otherwise : element_type(static_cast<int>(std::clamp<int64_t>(code, -1, 999)));
}

std::string Node::choice(std::string_view name,
                         std::initializer_list<std::string_view> choices) const {
  auto value = get<std::string>(name, "");
  if (value.empty()) value = *choices.begin();
  if (std::ranges::count(choices, value) == 0) fail<Unsupported>("unknown {} '{}'", name, value);
  return value;
}

const OnnxGraph& Node::subgraph(const std::string& name) const {
  const auto found = onnx_.graphs.find(name);
  require(found != onnx_.graphs.end(), "its subgraph '{}' is missing", name);
  read_attributes_.insert(name);
  return *found->second;
}

void Node::ignore_precision(std::string_view name) const {
  require(is_float(type(name, DType::F32)), "its {} is not a float type", name);
}

void Node::require_all_read() const {
  const auto require_read = [&](const std::string& name) {
    if (!read_attributes_.contains(name))
      fail<Unsupported>("its attribute '{}' is not supported in opset {}", name, opset_);
  };
  for (const auto& [name, value] : onnx_.attributes) require_read(name);
  for (const auto& [name, graph] : onnx_.graphs) require_read(name);
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (has_input(position) && !read_inputs_.contains(position))
      fail<Unsupported>("its input {}, '{}', is not supported in opset {}", position,
                        onnx_.inputs[position], opset_);
  }
}

size_t checked_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(-count <= axis && axis < count, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace hone
