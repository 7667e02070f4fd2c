#pragma once
#include <onnx/onnx_pb.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace hone {

using FunctionProtos = std::map<std::string, onnx::FunctionProto*>;

bool is_default_domain(const std::string& domain);
/// Its own name, or else its first output's.
std::string name_of(const onnx::NodeProto& node);
/// "Add", or "domain.Name" and perhaps ":overload".
std::string op_of(const onnx::NodeProto& node);

/// The length-delimited fields numbered `number` that the installed schema is too old to know.
std::vector<std::string> newer_fields(const google::protobuf::UnknownFieldSet& fields, int number);

struct Survey {
  /// Those that the model's graph reaches, by the `op_of` their calls.
  FunctionProtos functions;
  /// A message that lists all operators not `supported`; empty if there are none.
  std::string unsupported;
};

/// Throws `Error` for functions that recurse or expand beyond the limits.
Survey survey_operators(onnx::ModelProto& model,
                        const std::function<bool(const std::string& op)>& supported);

}  // namespace hone
