#pragma once
// An ONNX file as plain values, so that nothing outside this folder needs protobuf.
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "hone/graph/plan.h"

namespace hone {

/// The opsets of the default domain whose meanings Hone knows.
inline constexpr int64_t oldest_opset = 7;
inline constexpr int64_t newest_opset = 29;

/// How deep functions and subgraphs may lie within each other.
inline constexpr int max_nesting = 64;
/// How many nodes the calls of functions and the iterations of loops may add to a model.
inline constexpr int64_t max_expanded_nodes = 100'000;

/// An attribute of a kind that no supported operator takes is a `std::monostate`.
using OnnxAttribute =
    std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                 std::vector<double>, std::vector<std::string>, SourceConstant>;

using OnnxAttributes = std::map<std::string, OnnxAttribute, std::less<>>;

struct OnnxGraph;

struct OnnxNode {
  std::string name;                 // its first output's, if it has none of its own
  std::string op;                   // prefixed by its domain, unless that is the default one
  std::vector<std::string> inputs;  // empty where an optional one is left out, as are outputs
  std::vector<std::string> outputs;
  OnnxAttributes attributes;
  std::map<std::string, std::shared_ptr<const OnnxGraph>> graphs;  // the attributes that are graphs
  /// In a function: attributes that take their values from the call's, and the names of those.
  std::map<std::string, std::string> references;
};

/// The model's graph, the body of a function or a Loop, or a branch of an If.
struct OnnxGraph {
  std::vector<std::string> parameters;  // without those that have an initializer
  std::vector<SourceConstant> initializers;
  std::vector<OnnxNode> nodes;  // in dependency order
  std::vector<std::string> outputs;
  std::vector<std::string> captures;  // the names that it reads but does not define
};

struct OnnxFunction {
  int64_t opset = 0;
  std::set<std::string> attributes;  // those that it declares or refers to
  OnnxAttributes defaults;
  OnnxGraph body;
};

struct OnnxInput {
  std::string name;
  DType type = DType::F32;
  /// Each extent, or the name of its symbol. One with no name, or with a mere placeholder such as
  /// "None", is called INPUT_AXIS.
  std::vector<std::variant<int64_t, std::string>> dims;
  /// The placeholders, by the names that took their places.
  std::map<std::string, std::string> placeholders;
};

struct OnnxModel {
  int64_t opset = 0;
  std::vector<OnnxInput> inputs;  // one for each of the graph's parameters
  /// The graph's initializers that a caller may replace.
  std::vector<OnnxInput> defaults;
  OnnxGraph graph;
  /// Lists the operators that are not supported, if there are any.
  std::string unsupported;
  std::map<std::string, OnnxFunction> functions;  // by the `op` of their calls
  std::vector<std::filesystem::path> files;       // as in `Plan`
  ModelMetadata metadata;
  /// The user's, which come before functions and Hone's own.
  CustomOperators custom_operators;
};

/// The type that ONNX numbers `code`. Fails, with its name, for one that Hone lacks.
DType element_type(int code);

/// Reads `file`, and checks without reading it that its external data is there. If it fails, it
/// first lists the operators that are not `supported`.
OnnxModel read_onnx(const std::filesystem::path& file,
                    const std::function<bool(const std::string& op)>& supported);

}  // namespace hone
