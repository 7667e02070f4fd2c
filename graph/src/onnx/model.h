#pragma once
// An ONNX file as plain values, so that nothing else needs protobuf.
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "hone/graph/plan.h"

namespace hone {

/// An attribute of a kind that no supported operator takes is a `std::monostate`.
using OnnxAttribute = std::variant<std::monostate, int64_t, double, std::string,
                                   std::vector<int64_t>, std::vector<double>, SourceConstant>;

struct OnnxNode {
  std::string name;                 // its first output's, if it has none of its own
  std::string op;                   // prefixed by its domain, unless that is the default one
  std::vector<std::string> inputs;  // empty where an optional one is left out, as are outputs
  std::vector<std::string> outputs;
  std::map<std::string, OnnxAttribute, std::less<>> attributes;
};

struct OnnxInput {
  std::string name;
  DType type = DType::F32;
  /// Each extent, or the name of its symbol. An unnamed one is called INPUT_AXIS.
  std::vector<std::variant<int64_t, std::string>> dims;
};

struct OnnxModel {
  int64_t opset = 0;
  std::vector<OnnxInput> inputs;  // without those that have an initializer
  std::vector<SourceConstant> initializers;
  std::vector<OnnxNode> nodes;  // in the file's order
  std::vector<std::string> outputs;
};

/// Reads `file`, and checks without reading it that its external data is there. Operators that are
/// not `supported` are reported together, before any lesser fault.
OnnxModel read_onnx(const std::filesystem::path& file,
                    const std::function<bool(const std::string& op)>& supported);

}  // namespace hone
