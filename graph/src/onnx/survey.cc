#include "onnx/survey.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "onnx/model.h"

namespace hone {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr size_t listed_nodes = 5;  // for each unsupported operator
constexpr int node_overload_field = 8;
constexpr int function_overload_field = 13;

std::string qualified(const std::string& domain, const std::string& name,
                      const std::vector<std::string>& overloads) {
  std::string text = is_default_domain(domain) ? name : domain + "." + name;
  if (!overloads.empty() && !overloads.back().empty()) text += ":" + overloads.back();
  return text;
}

class Surveyor {
 public:
  Surveyor(onnx::ModelProto& model, const std::function<bool(const std::string&)>& supported)
      : supported_(supported) {
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      const std::string op =
          qualified(function.domain(), function.name(),
                    newer_fields(function.unknown_fields(), function_overload_field));
      if (!defined_.emplace(op, &function).second) fail("function '{}' is defined twice", op);
    }
    walk(model.graph().node(), 0);
  }

  [[nodiscard]] const FunctionProtos& reached() const { return reached_; }

  [[nodiscard]] std::string unsupported() const {
    if (unsupported_.empty()) return "";
    std::string list;
    for (const auto& [op, nodes] : unsupported_) {
      list += "\n  " + op + ":";
      for (size_t i = 0; i < std::min(nodes.size(), listed_nodes); ++i) {
        list += (i == 0 ? " " : ", ") + nodes[i];
      }
      if (nodes.size() > listed_nodes) {
        list += fmt::format(" and {} more", nodes.size() - listed_nodes);
      }
    }
    return "unsupported operators, with their nodes:" + list;
  }

 private:
  /// Returns how many nodes these expand to, at least.
  int64_t walk(const Nodes& nodes, int depth) {
    if (depth > max_nesting) fail("functions and subgraphs nest more than {} deep", max_nesting);
    int64_t count = 0;
    for (const onnx::NodeProto& node : nodes) {
      const std::string op = op_of(node);
      ++count;
      if (defined_.contains(op)) {
        count += walk_function(op, depth + 1);
      } else if (!supported_(op)) {
        unsupported_[op].push_back(name_of(node));
      }
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) walk(attribute.g().node(), depth + 1);
      }
    }
    return count;
  }

  int64_t walk_function(const std::string& op, int depth) {
    if (const auto known = sizes_.find(op); known != sizes_.end()) return known->second;
    if (!reached_.emplace(op, defined_.at(op)).second) fail("function '{}' is recursive", op);
    const int64_t size = walk(defined_.at(op)->node(), depth);
    if (size > max_expanded_nodes) {
      fail("function '{}' expands to more than {} nodes", op, max_expanded_nodes);
    }
    return sizes_[op] = size;
  }

  const std::function<bool(const std::string&)>& supported_;
  FunctionProtos defined_;
  FunctionProtos reached_;
  std::map<std::string, int64_t> sizes_;  // of the functions that have been walked to their end
  std::map<std::string, std::vector<std::string>> unsupported_;
};

}  // namespace

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string name_of(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::string op_of(const onnx::NodeProto& node) {
  return qualified(node.domain(), node.op_type(),
                   newer_fields(node.unknown_fields(), node_overload_field));
}

std::vector<std::string> newer_fields(const google::protobuf::UnknownFieldSet& fields, int number) {
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      values.push_back(field.length_delimited());
    }
  }
  return values;
}

Survey survey_operators(onnx::ModelProto& model,
                        const std::function<bool(const std::string&)>& supported) {
  const Surveyor surveyor(model, supported);
  return {surveyor.reached(), surveyor.unsupported()};
}

}  // namespace hone
