#include "hone/runtime/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "hone/core/fail.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;
constexpr int max_json_depth = 256;

// In the order of their enumerations.
constexpr std::array<std::string_view, 9> op_names = {"",  "symbol", "+",   "-",  "*",
                                                      "/", "%",      "min", "max"};
constexpr std::array<std::string_view, 5> space_names = {"none", "input", "output", "weights",
                                                         "arena"};

template <class Enum, size_t Count>
Enum parse_name(const std::array<std::string_view, Count>& names, const Json& json) {
  const auto name = json.get<std::string>();
  const auto found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) fail("the manifest has the unknown word '{}'", name);
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

// nlohmann/json finds these by argument-dependent lookup, which skips unnamed namespaces.

static void to_json(Json& json, const Formula& formula) {
  if (formula.op == Formula::Op::Constant) {
    json = formula.value;
    return;
  }
  json = Json::array({op_names.at(static_cast<size_t>(formula.op))});
  if (formula.op == Formula::Op::Symbol) json.push_back(formula.value);
  for (const Formula& operand : formula.operands) json.push_back(operand);
}

static void from_json(const Json& json, Formula& formula) {
  if (json.is_number_integer()) {
    formula = json.get<int64_t>();
    return;
  }
  const auto op = parse_name<Formula::Op>(op_names, json.at(0));
  formula = op == Formula::Op::Symbol
                ? Formula::symbol(json.at(1).get<int64_t>())
                : Formula::binary(op, json.at(1).get<Formula>(), json.at(2).get<Formula>());
}

static void to_json(Json& json, Manifest::Space space) {
  json = space_names.at(static_cast<size_t>(space));
}

static void from_json(const Json& json, Manifest::Space& space) {
  space = parse_name<Manifest::Space>(space_names, json);
}

static void to_json(Json& json, DType type) { json = to_string(type); }

static void from_json(const Json& json, DType& type) {
  const auto name = json.get<std::string>();
  const auto parsed = parse_dtype(name);
  if (!parsed) fail("the manifest has the unknown element type '{}'", name);
  type = *parsed;
}

static void to_json(Json& json, Architecture architecture) { json = to_string(architecture); }

static void from_json(const Json& json, Architecture& architecture) {
  const std::array names = {to_string(Architecture::X86_64), to_string(Architecture::AArch64)};
  architecture = parse_name<Architecture>(names, json);
}

static void to_json(Json& json, DeviceKind kind) { json = to_string(kind); }

static void from_json(const Json& json, DeviceKind& kind) {
  using enum DeviceKind;
  kind =
      parse_name<DeviceKind>(std::array{to_string(Cpu), to_string(Cuda), to_string(OpenCl)}, json);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Machine, name, architecture, features, threads, device,
                                   capability)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Symbol, name, min, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Condition, left, right, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Port, name, type, shape)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Argument, space, index, offset, by_value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Call, kernel, label, arguments, symbols)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, target, symbols, conditions, inputs, outputs,
                                   arena_slots, weights_hash, weights_bytes, calls, dims,
                                   half_precision, source_digests)

namespace {

void check_index(int64_t index, size_t count, std::string_view what) {
  if (static_cast<size_t>(index) >= count) {
    fail("the manifest refers to {} {}, but has only {}", what, index, count);
  }
}

void check_formula(const Manifest& manifest, const Formula& formula) {
  if (formula.op == Formula::Op::Symbol) {
    check_index(formula.value, manifest.symbols.size(), "symbol");
  }
  for (const Formula& operand : formula.operands) check_formula(manifest, operand);
}

void check_formulas(const Manifest& manifest, const std::vector<Formula>& formulas) {
  for (const Formula& formula : formulas) check_formula(manifest, formula);
}

void check_call(const Manifest& manifest, const Manifest::Call& call) {
  using enum Manifest::Space;
  check_formulas(manifest, call.symbols);
  for (const auto& [space, index, offset, by_value] : call.arguments) {
    check_formula(manifest, offset);
    if (space == Input) check_index(index, manifest.inputs.size(), "input");
    if (space == Output) check_index(index, manifest.outputs.size(), "output");
    if (space == Arena) check_index(index, manifest.arena_slots.size(), "arena slot");
  }
}

void check_symbols_are_bound(const Manifest& manifest) {
  for (int64_t position = 0; position < std::ssize(manifest.symbols); ++position) {
    const auto binds = [&](const Manifest::Port& input) {
      return std::ranges::count(input.shape, Formula::symbol(position)) > 0;
    };
    if (std::ranges::none_of(manifest.inputs, binds)) {
      fail("the manifest's symbol '{}' is no input's extent", manifest.symbols[position].name);
    }
  }
}

void check_references(const Manifest& manifest) {
  check_symbols_are_bound(manifest);
  for (const auto& condition : manifest.conditions) {
    check_formula(manifest, condition.left);
    check_formula(manifest, condition.right);
  }
  for (const auto& input : manifest.inputs) check_formulas(manifest, input.shape);
  for (const auto& output : manifest.outputs) check_formulas(manifest, output.shape);
  check_formulas(manifest, manifest.arena_slots);
  for (const auto& call : manifest.calls) check_call(manifest, call);
}

bool refuse_deep_nesting(int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
  if (depth > max_json_depth) fail("the manifest is nested more than {} deep", max_json_depth);
  return true;
}

}  // namespace

std::string shape_text(const Manifest& manifest, const Manifest::Port& port) {
  std::vector<std::string> extents;
  for (const Formula& extent : port.shape) {
    switch (extent.op) {
      case Formula::Op::Constant: extents.push_back(std::to_string(extent.value)); break;
      case Formula::Op::Symbol: extents.push_back(manifest.symbols[extent.value].name); break;
      default: extents.emplace_back("?");
    }
  }
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

std::string to_json(const Manifest& manifest) {
  Json json = manifest;
  if (manifest.nvrtc_version != 0) json["nvrtc_version"] = manifest.nvrtc_version;
  json["version"] = format_version;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Manifest parse_manifest(std::string_view json) {
  try {
    const Json parsed = Json::parse(json, refuse_deep_nesting);
    if (const int version = parsed.at("version").get<int>(); version != format_version) {
      fail("the manifest has version {}, but this runtime reads version {}", version,
           format_version);
    }
    auto manifest = parsed.get<Manifest>();
    manifest.nvrtc_version = parsed.value("nvrtc_version", 0);
    check_references(manifest);
    return manifest;
  } catch (const Json::exception& error) {
    fail("the manifest is malformed: {}", error.what());
  }
}

}  // namespace hone
