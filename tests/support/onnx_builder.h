#pragma once
// Writes small ONNX models for tests. It spells out the few protobuf fields that it needs, so it
// costs little to compile and checks the importer by a second route.
//
//   OnnxBuilder model;
//   const auto x = model.input("x", DType::F32, {"batch", 8});
//   const auto w = model.constant("w", random_array(DType::F32, {8, 4}, 1));
//   model.output(model.node("Relu", {model.node("MatMul", {x, w})}));
//   model.save(folder / "model.onnx");
#include <bit>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "hone/array.h"
#include "hone/core/overloaded.h"
#include "hone/random.h"

namespace hone {

/// An array with the given elements.
inline Array array_of(DType type, std::vector<int64_t> shape, const std::vector<double>& values) {
  Array array = Array::zeros(type, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, values.at(static_cast<size_t>(i)));
  return array;
}

/// Seeded elements: floats in [-1, 1), and integers across the range of a byte.
inline Array random_array(DType type, std::vector<int64_t> shape, uint64_t seed) {
  Array array = Array::zeros(type, std::move(shape));
  Random random(seed);
  for (int64_t i = 0; i < array.size(); ++i) {
    if (is_float(type)) {
      array.set(i, 2 * random.unit() - 1);
    } else {
      array.set(i, random.between(0, 255) - (is_unsigned(type) ? 0 : 128));
    }
  }
  return array;
}

class OnnxBuilder {
 public:
  /// A fixed extent, or the name of a symbolic one.
  using Dim = std::variant<int64_t, std::string>;
  using Ints = std::vector<int64_t>;
  /// The value of an attribute that is a graph; see `subgraph`.
  struct Subgraph {
    std::string bytes;
  };
  /// In a function, the value that the call gives to the attribute `name`.
  struct Reference {
    std::string name;
  };
  /// Write a list as `Ints{1, 1}` and a float as `0.5F`.
  using Attribute = std::variant<int64_t, float, std::string, Ints, Array, Subgraph, Reference,
                                 std::vector<float>, std::vector<std::string>>;
  using Attributes = std::vector<std::pair<std::string, Attribute>>;
  using Names = std::vector<std::string>;

  explicit OnnxBuilder(int64_t opset = 17) : opset_(opset) {}

  std::string input(const std::string& name, DType type, const std::vector<Dim>& shape) {
    std::string dims;
    for (const Dim& dim : shape) {
      const auto* fixed = std::get_if<int64_t>(&dim);
      dims += text(1, fixed != nullptr ? number(1, *fixed) : text(2, std::get<std::string>(dim)));
    }
    graph_ += text(11, text(1, name) + text(2, text(1, number(1, code(type)) + text(2, dims))));
    return name;
  }

  std::string constant(const std::string& name, const Array& value) {
    graph_ += text(5, text(8, name) + tensor(value));
    return name;
  }

  /// A constant that lies in the file `location`, which the caller writes.
  std::string external_constant(const std::string& name, DType type, const Ints& shape,
                                const std::string& location, int64_t offset = 0) {
    const auto entry = [](const std::string& key, const std::string& value) {
      return text(13, text(1, key) + text(2, value));
    };
    graph_ += text(5, text(8, name) + header(type, shape) + entry("location", location) +
                          entry("offset", std::to_string(offset)) + number(14, 1));
    return name;
  }

  /// Adds a node with one output, and returns that output's name. An empty input is omitted.
  std::string node(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    std::string name = op + "_" + std::to_string(nodes_++);
    named_node(name, op, inputs, {name}, attributes);
    return name;
  }

  void named_node(const std::string& name, const std::string& op, const Names& inputs,
                  const Names& outputs, const Attributes& attributes = {}) {
    std::string fields = text(3, name) + identity(op, 7, 4, 8);
    for (const std::string& input : inputs) fields += text(1, input);
    for (const std::string& output : outputs) fields += text(2, output);
    for (const auto& [key, value] : attributes) fields += text(5, text(1, key) + attribute(value));
    graph_ += text(1, fields);
    function_body_ += text(7, fields);
  }

  [[nodiscard]] Subgraph subgraph() const { return {graph_}; }

  /// Defines the operator "local.NAME" as the nodes of `body`. NAME may end in ":overload".
  void function(const std::string& name, const Names& inputs, const Names& outputs,
                const OnnxBuilder& body, const Attributes& defaults = {}) {
    std::string fields = identity("local." + name, 10, 1, 13) + text(9, number(2, body.opset_));
    for (const auto& [key, value] : defaults) fields += text(11, text(1, key) + attribute(value));
    for (const std::string& input : inputs) fields += text(4, input);
    for (const std::string& output : outputs) fields += text(5, output);
    functions_ += text(25, fields + body.function_body_);
  }

  /// Makes a tensor an output of the model, leaving its type and shape to be inferred.
  void output(const std::string& name) { graph_ += text(12, text(1, name)); }

  [[nodiscard]] std::string bytes() const {
    return number(1, 8) + text(7, graph_) + functions_ + text(8, number(2, opset_));
  }

  std::filesystem::path save(std::filesystem::path file) const {  // NOLINT(*-use-nodiscard)
    std::ofstream(file, std::ios::binary) << bytes();
    return file;
  }

 private:
  static std::string varint(uint64_t value) {
    std::string out;
    for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
    return out + static_cast<char>(value);
  }
  static std::string number(uint64_t field, int64_t value) {
    return varint(field * 8) + varint(static_cast<uint64_t>(value));
  }
  static std::string text(uint64_t field, const std::string& value) {
    return varint(field * 8 + 2) + varint(value.size()) + value;
  }
  static std::string real(uint64_t field, float value) {
    std::string out = varint(field * 8 + 5);
    for (unsigned shift = 0; shift < 32; shift += 8) {
      out += static_cast<char>(std::bit_cast<uint32_t>(value) >> shift);
    }
    return out;
  }

  /// The parts of an operator's name, in the fields with the given numbers.
  static std::string identity(const std::string& op, uint64_t domain, uint64_t name,
                              uint64_t overload) {
    const size_t dot = op.rfind('.');
    if (dot == std::string::npos) return text(name, op);
    const size_t colon = op.find(':');
    return text(domain, op.substr(0, dot)) + text(name, op.substr(dot + 1, colon - dot - 1)) +
           (colon == std::string::npos ? "" : text(overload, op.substr(colon + 1)));
  }

  static int64_t code(DType type) {
    // In DType's order. An Index has none.
    static const Ints codes = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 1, 11, 0, 16, 22, 21};
    return codes.at(static_cast<size_t>(type));
  }
  static std::string header(DType type, const Ints& shape) {
    std::string fields = number(2, code(type));
    for (const int64_t extent : shape) fields += number(1, extent);
    return fields;
  }
  static std::string tensor(const Array& value) {
    return header(value.type, value.shape) +
           text(9, {reinterpret_cast<const char*>(value.bytes.data()), value.bytes.size()});
  }
  static std::string attribute(const Attribute& attribute) {
    return std::visit(
        Overloaded{[](float value) { return number(20, 1) + real(2, value); },
                   [](int64_t value) { return number(20, 2) + number(3, value); },
                   [](const std::string& value) { return number(20, 3) + text(4, value); },
                   [](const Array& value) { return number(20, 4) + text(5, tensor(value)); },
                   [](const Subgraph& graph) { return number(20, 5) + text(6, graph.bytes); },
                   [](const Reference& reference) { return text(21, reference.name); },
                   [](const std::vector<float>& values) {
                     std::string fields = number(20, 6);
                     for (const float value : values) fields += real(7, value);
                     return fields;
                   },
                   [](const std::vector<std::string>& values) {
                     std::string fields = number(20, 8);
                     for (const std::string& value : values) fields += text(9, value);
                     return fields;
                   },
                   [](const Ints& values) {
                     std::string fields = number(20, 7);
                     for (const int64_t value : values) fields += number(8, value);
                     return fields;
                   }},
        attribute);
  }

  int64_t opset_;
  int nodes_ = 0;
  std::string graph_;
  std::string function_body_;  // the same nodes, as a function holds them
  std::string functions_;
};

}  // namespace hone
