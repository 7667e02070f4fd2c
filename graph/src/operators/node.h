#pragma once
#include <initializer_list>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "hone/core/fail.h"
#include "onnx/model.h"

namespace hone {

/// A node asks for what Hone cannot do at any size, so no branch or variant excuses it.
struct Unsupported : Error {
  using Error::Error;
};

/// One use of an operator. It notes which attributes and inputs the operator reads, since one that
/// is passed over could change the node's meaning: see `require_all_read`.
class Node {
 public:
  Node(const OnnxNode& onnx, int64_t opset, std::vector<std::optional<Tensor>> inputs)
      : onnx_(onnx), opset_(opset), inputs_(std::move(inputs)) {}

  [[nodiscard]] const std::string& name() const { return onnx_.name; }
  [[nodiscard]] int64_t opset() const { return opset_; }
  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  /// Asking does not count as reading the input.
  [[nodiscard]] bool has_input(size_t position) const;
  [[nodiscard]] const Tensor& input(size_t position) const;
  /// All of them, of which there must be from one to `most`.
  [[nodiscard]] std::vector<Tensor> inputs(size_t most = SIZE_MAX) const;
  [[nodiscard]] size_t output_count() const { return onnx_.outputs.size(); }
  [[nodiscard]] bool has_output(size_t position) const;

  /// The attribute, if the node has it.
  template <class Value>
  [[nodiscard]] const Value* find(std::string_view name) const {
    const auto found = onnx_.attributes.find(name);
    if (found == onnx_.attributes.end()) return nullptr;
    read_attributes_.emplace(name);
    const auto* value = std::get_if<Value>(&found->second);
    require(value != nullptr, "its attribute '{}' has the wrong type", name);
    return value;
  }
  template <class Value>
  [[nodiscard]] Value get(std::string_view name, const Value& otherwise) const {
    const auto* value = find<Value>(name);
    return value != nullptr ? *value : otherwise;
  }
  /// An attribute that must be 0 or 1.
  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const;
  /// The attribute `axis`, counted from the front.
  [[nodiscard]] size_t axis(int64_t otherwise, size_t rank) const;
  /// An attribute that names an element type.
  [[nodiscard]] DType type(std::string_view name, DType otherwise) const;
  /// An attribute that must be one of `choices`, the first of which is its default.
  [[nodiscard]] std::string choice(std::string_view name,
                                   std::initializer_list<std::string_view> choices) const;
  [[nodiscard]] const OnnxGraph& subgraph(const std::string& name) const;

  /// Accepts an attribute, or an input, that is known to have no effect on this node.
  void ignore(std::string_view name) const { read_attributes_.emplace(name); }
  void ignore_input(size_t position) const { read_inputs_.insert(position); }
  /// Accepts an attribute that names a float type to compute in, which is always the widened one.
  void ignore_precision(std::string_view name) const;

  /// Refuses the node, by the name of an attribute or an input that was neither read nor ignored.
  void require_all_read() const;

 private:
  const OnnxNode& onnx_;
  int64_t opset_;
  std::vector<std::optional<Tensor>> inputs_;
  mutable std::set<std::string> read_attributes_;
  mutable std::set<size_t> read_inputs_;
};

/// `axis` counted from the front, where a negative one counts from the end.
size_t checked_axis(int64_t axis, size_t rank);

}  // namespace hone
