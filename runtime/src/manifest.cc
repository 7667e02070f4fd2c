#include "hone/runtime/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <unordered_map>

#include "hone/core/fail.h"
#include "hone/core/scalar.h"
#include "manifest_checks.h"
#include "program_json.h"

namespace hone {
namespace {

constexpr int format_version = 2;
constexpr int max_json_depth = 512;

}  // namespace

// nlohmann/json finds these by argument-dependent lookup, which skips unnamed namespaces.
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

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Port, name, type, shape)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Argument, space, index, offset, by_value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Call, kernel, label, arguments, symbols)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Default, port, shape, offset, flag)
namespace program {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, computed, arenas, slots, variants)
}  // namespace program
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, target, symbols, inputs, outputs, defaults,
                                   weights_hash, weights_bytes, calls, program, dims, precision,
                                   plan, source_digests, nvrtc_version)

namespace {

/// Version 1 had no program. It checked `conditions`, laid out `arena_slots`, and made each call.
void migrate_version_1(Json& manifest) {
  program::Agree all{std::vector<int64_t>(manifest.at("inputs").size())};
  std::iota(all.inputs.begin(), all.inputs.end(), 0);
  program::Steps steps{all};
  for (const Json& condition : manifest.at("conditions")) {
    steps.emplace_back(program::Check{
        SizeFormula::binary(SizeFormula::Op::Eq, condition.at("left").get<SizeFormula>(),
                            condition.at("right").get<SizeFormula>()),
        condition.at("message").get<std::string>()});
  }
  const auto outputs = manifest.at("outputs").get<std::vector<Manifest::Port>>();
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    steps.emplace_back(program::Deliver{i, outputs[i].shape});
  }
  const auto slots = manifest.at("arena_slots").get<std::vector<SizeFormula>>();
  if (!slots.empty()) steps.emplace_back(program::LayOut{.bytes = slots});
  for (int64_t i = 0; i < std::ssize(manifest.at("calls")); ++i) {
    steps.emplace_back(program::Call{i});
  }
  manifest["program"] = program::Program{{}, 1, std::ssize(slots), {steps}};
  manifest["defaults"] = Json::array();
  manifest["precision"] = manifest.at("half_precision").get<bool>() ? "fp16" : "";
  manifest.emplace("nvrtc_version", 0);
}

bool refuse_deep_nesting(int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
  if (depth > max_json_depth) fail("the manifest is nested more than {} deep", max_json_depth);
  return true;
}

}  // namespace

std::vector<std::string> symbol_names(const Manifest& manifest) {
  std::vector<std::string> names;
  std::ranges::transform(manifest.symbols, std::back_inserter(names), &Manifest::Symbol::name);
  std::ranges::copy(manifest.program.computed, std::back_inserter(names));
  return names;
}

std::optional<std::string> extent_name(const Manifest& manifest, const SizeFormula& extent) {
  if (extent.op != SizeFormula::Op::Symbol || extent.value >= std::ssize(manifest.symbols))
    return std::nullopt;
  return manifest.symbols[extent.value].name;
}

bool depends_on_values(const Manifest& manifest, const Manifest::Port& output) {
  const auto is_computed = [&](int64_t symbol) { return symbol >= std::ssize(manifest.symbols); };
  return std::ranges::any_of(output.shape, [&](const SizeFormula& extent) {
    return std::ranges::any_of(extent.symbols(), is_computed);
  });
}

std::string shape_text(const Manifest& manifest, const Manifest::Port& port) {
  std::vector<std::string> extents;
  extents.reserve(port.shape.size());
  for (const SizeFormula& extent : port.shape) {
    extents.push_back(extent.op == SizeFormula::Op::Constant
                          ? std::to_string(extent.value)
                          : extent_name(manifest, extent).value_or("?"));
  }
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

std::string to_json(const Manifest& manifest) {
  Json json = manifest;

  json["version"] = format_version;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// A model's layers repeat a few formulas thousands of times. Shared, they stay in the processor's
/// cache while the weights stream through it.
static void share_formulas(Manifest& manifest) {
  std::unordered_map<std::string, SizeFormula> known;
  const auto share = [&](SizeFormula& formula) {
    if (!formula.operands.empty())
      formula = known.emplace(Json(formula).dump(), formula).first->second;
  };
  for (Manifest::Call& call : manifest.calls) {
    std::ranges::for_each(call.symbols, share);
    std::ranges::for_each(call.arguments, share, &Manifest::Argument::offset);
  }
  for (program::Steps& steps : manifest.program.variants) {
    for (program::Step& step : steps) {
      if (auto* call = std::get_if<program::Call>(&step)) share(call->when);
    }
  }
}

Manifest parse_manifest(std::string_view json) {
  try {
    Json parsed = Json::parse(json, refuse_deep_nesting);
    const int version = parsed.at("version").get<int>();
    if (version < 1 || version > format_version) {
      fail("the manifest has version {}, but this runtime reads versions 1 to {}", version,
           format_version);
    }
    if (version == 1) migrate_version_1(parsed);
    parsed.emplace("plan", Json::array());
    auto manifest = parsed.get<Manifest>();
    check_references(manifest);
    share_formulas(manifest);
    return manifest;
  } catch (const Json::exception& error) {
    fail("the manifest is malformed: {}", error.what());
  }
}

}  // namespace hone
