#include "onnx/model.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <memory>
#include <set>

#include "graph.h"
#include "hone/core/fail.h"
#include "hone/core/scalar.h"
#include "onnx/external_data.h"
#include "onnx/model_files.h"
#include "onnx/order.h"
#include "onnx/survey.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr int function_defaults_field = 11;

onnx::ModelProto parse(const fs::path& file) {
  std::error_code ignored;  // opening the file tells the cause
  if (fs::is_directory(file, ignored)) fail("this is a folder, not an ONNX model");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail("cannot open the model: {}", std::generic_category().message(errno));
  if (stream.peek() == std::ifstream::traits_type::eof()) fail("the file is empty");
  onnx::ModelProto model;
  // The opsets follow the graph, so a file that is cut between two fields lacks them.
  if (!model.ParseFromIstream(&stream) || !model.has_graph() || model.opset_import().empty()) {
    fail("the file is truncated, or is not an ONNX model");
  }
  return model;
}

template <class Proto>
std::optional<int64_t> default_opset(const Proto& proto) {
  std::optional<int64_t> version;
  for (const auto& opset : proto.opset_import()) {
    if (!is_default_domain(opset.domain())) continue;
    if (opset.version() < oldest_opset || opset.version() > newest_opset) {
      fail("it uses opset {}, and Hone supports opsets {} to {}", opset.version(), oldest_opset,
           newest_opset);
    }
    version = version.value_or(opset.version());
  }
  return version;
}

/// The low `width` bytes of each value. ONNX widens narrow integers, the bits of a half, and each
/// pair of 4-bit elements.
template <class Values>
std::string low_bytes(const Values& values, size_t width) {
  std::string bytes;
  for (const auto& value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
  return bytes;
}

std::string take_bytes(onnx::TensorProto& tensor, DType type) {
  if (tensor.has_raw_data()) return std::move(*tensor.mutable_raw_data());
  const auto width = static_cast<size_t>(size_of(type));
  switch (type) {
    case DType::F32: return low_bytes(tensor.float_data(), width);
    case DType::F64: return low_bytes(tensor.double_data(), width);
    case DType::I64: return low_bytes(tensor.int64_data(), width);
    case DType::U32:
    case DType::U64: return low_bytes(tensor.uint64_data(), width);
    default: return low_bytes(tensor.int32_data(), width);
  }
}

using Filler = std::function<void(std::span<std::byte>)>;

Filler take_contents(onnx::TensorProto& tensor, DType type, int64_t bytes, const fs::path& file) {
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    return std::bind_front(&ExternalData::read, ExternalData(file, entries, bytes));
  }
  const auto contents = std::make_shared<const std::string>(take_bytes(tensor, type));
  if (std::ssize(*contents) != bytes) {
    fail("its shape needs {} bytes, but it has {}", bytes, contents->size());
  }
  return [contents](std::span<std::byte> out) {
    std::ranges::copy(std::as_bytes(std::span(*contents)), out.begin());
  };
}

SourceConstant take_constant(onnx::TensorProto& tensor, const std::string& name,
                             const fs::path& file) try {
  const DType type = element_type(tensor.data_type());
  const std::vector<int64_t> extents(tensor.dims().begin(), tensor.dims().end());
  const Shape shape(extents.begin(), extents.end());
  check_shape(shape);
  const int64_t bytes = byte_size(type, extents);
  static std::atomic<uint64_t> last_identity = 0;
  return {.info = {name, type, shape},
          .read =
              [type, extents, fill = take_contents(tensor, type, bytes, file)] {
                Array array = Array::zeros(type, extents);
                fill(array.bytes);
                return array;
              },
          .identity = ++last_identity};
} catch (const Error& error) {
  fail("tensor '{}': {}", name, error.what());
}

OnnxAttribute take_attribute(onnx::AttributeProto& attribute, const std::string& node,
                             const fs::path& file) {
  using Proto = onnx::AttributeProto;
  switch (attribute.type()) {
    case Proto::INT: return attribute.i();
    case Proto::FLOAT: return double{attribute.f()};
    case Proto::STRING: return attribute.s();
    case Proto::INTS: return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
    case Proto::FLOATS:
      return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    case Proto::STRINGS:
      return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
    case Proto::TENSOR: return take_constant(*attribute.mutable_t(), node, file);
    default: return {};
  }
}

OnnxGraph take_graph(onnx::GraphProto& proto, const fs::path& file);

OnnxNode take_node(onnx::NodeProto& proto, const fs::path& file) {
  OnnxNode node{name_of(proto),
                op_of(proto),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()}};
  for (auto& attribute : *proto.mutable_attribute()) {
    const std::string& name = attribute.name();
    if (name.starts_with("__")) continue;  // ONNX leaves these names to tools, for their notes
    if (!attribute.ref_attr_name().empty()) {
      node.references[name] = attribute.ref_attr_name();
    } else if (attribute.has_g()) {
      node.graphs[name] = std::make_shared<OnnxGraph>(take_graph(*attribute.mutable_g(), file));
    } else {
      node.attributes[name] = take_attribute(attribute, node.name, file);
    }
  }
  return node;
}

OnnxGraph take_graph(onnx::GraphProto& proto, const fs::path& file) {
  if (proto.sparse_initializer_size() > 0) fail("sparse initializers are not supported");
  OnnxGraph graph;
  std::set<std::string> initialized;
  for (auto& tensor : *proto.mutable_initializer()) {
    graph.initializers.push_back(take_constant(tensor, tensor.name(), file));
    initialized.insert(tensor.name());
  }
  for (const auto& input : proto.input()) {
    if (!initialized.contains(input.name())) graph.parameters.push_back(input.name());
  }
  for (auto& node : *proto.mutable_node()) graph.nodes.push_back(take_node(node, file));
  for (const auto& output : proto.output()) graph.outputs.push_back(output.name());
  order_nodes(graph);
  return graph;
}

void collect_references(const OnnxGraph& graph, std::set<std::string>& names) {
  for (const OnnxNode& node : graph.nodes) {
    for (const auto& [attribute, name] : node.references) names.insert(name);
    for (const auto& [attribute, subgraph] : node.graphs) collect_references(*subgraph, names);
  }
}

OnnxFunction take_function(onnx::FunctionProto& proto, int64_t model_opset,
                           const fs::path& file) try {
  OnnxFunction function{default_opset(proto).value_or(model_opset)};
  for (const std::string& bytes : newer_fields(proto.unknown_fields(), function_defaults_field)) {
    onnx::AttributeProto attribute;
    if (!attribute.ParseFromString(bytes)) fail("the default of an attribute is malformed");
    function.defaults[attribute.name()] = take_attribute(attribute, attribute.name(), file);
    function.attributes.insert(attribute.name());
  }
  OnnxGraph& body = function.body;
  body.parameters.assign(proto.input().begin(), proto.input().end());
  body.outputs.assign(proto.output().begin(), proto.output().end());
  for (auto& node : *proto.mutable_node()) body.nodes.push_back(take_node(node, file));
  order_nodes(body);
  function.attributes.insert(proto.attribute().begin(), proto.attribute().end());
  collect_references(body, function.attributes);
  return function;
} catch (const Error& error) {
  fail("function '{}': {}", proto.name(), error.what());
}

/// Whether an exporter wrote `name` only to say that it does not know an extent.
bool is_placeholder(std::string name) {
  static const std::set<std::string> words = {"any",  "dyn",      "dynamic",   "n/a", "nan",
                                              "none", "null",     "undefined", "unk", "unknown",
                                              "var",  "variable", "-1"};
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return words.contains(name) || name.find_first_not_of("?*-_. ") == std::string::npos;
}

OnnxInput convert_input(const onnx::ValueInfoProto& proto) try {
  if (!proto.type().has_tensor_type()) fail("it is not a tensor");
  const auto& tensor = proto.type().tensor_type();
  if (!tensor.has_shape()) fail("it declares no shape");
  OnnxInput input{proto.name(), element_type(tensor.elem_type())};
  for (const auto& dim : tensor.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      input.dims.emplace_back(dim.dim_value());
    } else if (!is_placeholder(dim.dim_param())) {
      input.dims.emplace_back(dim.dim_param());
    } else {
      const std::string name = fmt::format("{}_{}", input.name, input.dims.size());
      input.dims.emplace_back(name);
      if (!dim.dim_param().empty()) input.placeholders.emplace(name, dim.dim_param());
    }
  }
  return input;
} catch (const Error& error) {
  fail("input '{}': {}", proto.name(), error.what());
}

/// transformers' exporter calls both a mask's length and its cache's "past_sequence + sequence",
/// though they differ. So such a name ties only inputs of one rank, and operators tie the rest.
void separate_sums(std::vector<OnnxInput>& inputs) {
  std::map<std::string, std::map<size_t, std::string>> names_by_rank;
  for (OnnxInput& input : inputs) {
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      auto* name = std::get_if<std::string>(&input.dims[axis]);
      if (name == nullptr || name->find('+') == std::string::npos) continue;
      auto& names = names_by_rank[*name];
      const std::string own = names.empty() ? *name : fmt::format("{}_{}", input.name, axis);
      const std::string& chosen = names.emplace(input.dims.size(), own).first->second;
      if (chosen != *name) input.placeholders.emplace(chosen, *name);
      *name = chosen;
    }
  }
}

/// An extent may differ from the default's where the model leaves it open.
OnnxInput convert_default(const onnx::ValueInfoProto& proto, const TensorInfo& value) {
  const auto& declared = proto.type().tensor_type().shape().dim();
  OnnxInput input{value.name, value.type};
  for (int dim = 0; dim < std::ssize(value.shape); ++dim) {
    if (dim < declared.size() &&
        (!declared[dim].has_dim_value() || declared[dim].dim_value() < 0)) {
      input.dims.emplace_back(fmt::format("{}_{}", input.name, dim));
    } else {
      input.dims.emplace_back(value.shape[dim].as_int().value_or(0));
    }
  }
  return input;
}

void take_inputs(const onnx::ModelProto& proto, OnnxModel& model) {
  const std::set parameters(model.graph.parameters.begin(), model.graph.parameters.end());
  std::map<std::string, const TensorInfo*> initialized;
  for (const SourceConstant& constant : model.graph.initializers) {
    initialized.emplace(constant.info.name, &constant.info);
  }
  for (const auto& input : proto.graph().input()) {
    if (parameters.contains(input.name())) {
      model.inputs.push_back(convert_input(input));
    } else if (proto.ir_version() >= 4) {  // before that, every initializer had to be listed
      model.defaults.push_back(convert_default(input, *initialized.at(input.name())));
    }
  }
}

}  // namespace

DType element_type(int code) {
  using Proto = onnx::TensorProto;
  // These are newer than the oldest ONNX headers that Hone builds with.
  constexpr int uint4 = 21;
  constexpr int int4 = 22;
  switch (code) {
    case uint4: return DType::U4;
    case int4: return DType::I4;
    case Proto::BOOL: return DType::Bool;
    case Proto::INT8: return DType::I8;
    case Proto::INT16: return DType::I16;
    case Proto::INT32: return DType::I32;
    case Proto::INT64: return DType::I64;
    case Proto::UINT8: return DType::U8;
    case Proto::UINT16: return DType::U16;
    case Proto::UINT32: return DType::U32;
    case Proto::UINT64: return DType::U64;
    case Proto::FLOAT16: return DType::F16;
    case Proto::BFLOAT16: return DType::BF16;
    case Proto::FLOAT: return DType::F32;
    case Proto::DOUBLE: return DType::F64;
    default:
      fail("its element type {} is not supported",
           Proto::DataType_IsValid(code) ? Proto::DataType_Name(code) : std::to_string(code));
  }
}

OnnxModel read_onnx(const fs::path& file,
                    const std::function<bool(const std::string&)>& supported) {
  onnx::ModelProto proto = parse(file);
  onnx::GraphProto& graph = *proto.mutable_graph();
  const auto [functions, unsupported] = survey_operators(proto, supported);
  try {
    if (graph.output_size() == 0) fail("the model has no outputs");
    const std::optional<int64_t> opset = default_opset(proto);
    const auto is_microsofts = [](const auto& import) {
      return import.domain() == "com.microsoft";
    };
    if (!opset && std::ranges::none_of(proto.opset_import(), is_microsofts))
      fail("the model imports no opset of the default domain");

    OnnxModel model{.opset = opset.value_or(newest_opset), .graph = take_graph(graph, file)};
    model.files = files_of(proto, file);
    model.metadata = {proto.producer_name(), proto.domain(), proto.doc_string(),
                      proto.model_version(), graph.name(),   graph.doc_string()};
    for (const auto& entry : proto.metadata_props())
      model.metadata.metadata_props[entry.key()] = entry.value();
    take_inputs(proto, model);
    separate_sums(model.inputs);
    for (const auto& [op, function] : functions) {
      model.functions.emplace(op, take_function(*function, model.opset, file));
    }
    model.unsupported = unsupported;
    return model;
  } catch (const Error& error) {
    if (unsupported.empty()) throw;
    fail("{}\n{}", unsupported, error.what());
  }
}

}  // namespace hone
