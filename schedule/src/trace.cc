#include <algorithm>
#include <nlohmann/json.hpp>

#include "hone/core/fail.h"
#include "hone/core/nesting.h"
#include "hone/ir/printer.h"
#include "hone/ir/sha256.h"
#include "hone/schedule.h"
#include "hone/schedule/fields.h"

namespace hone {

using Json = nlohmann::ordered_json;

// nlohmann/json finds these by argument-dependent lookup, which skips an unnamed namespace.
static void to_json(Json& json, const LoopRef& loop) { json = to_string(loop); }
static void from_json(const Json& json, LoopRef& loop) {
  const auto text = json.get<std::string>();
  const size_t dot = text.find('.');
  if (dot == std::string::npos) fail("{} does not name a loop as STAGE.LOOP", json.dump());
  loop = {text.substr(0, dot), text.substr(dot + 1)};
}

static void to_json(Json& json, Tail tail) { json = tail == Tail::Peel ? "peel" : "clamp"; }
static void from_json(const Json& json, Tail& tail) {
  if (json != "peel" && json != "clamp") fail("{} is neither peel nor clamp", json.dump());
  tail = json == "peel" ? Tail::Peel : Tail::Clamp;
}

static void to_json(Json& json, MemoryScope scope) { json = to_string(scope); }
static void from_json(const Json& json, MemoryScope& scope) {
  for (const auto named : {MemoryScope::Global, MemoryScope::Shared, MemoryScope::Registers}) {
    scope = named;
    if (json.get<std::string>() == to_string(named)) return;
  }
  fail("{} is neither shared nor registers", json.dump());
}

static void to_json(Json& json, const PackedDim& packed) { json = {packed.dim, packed.block}; }
static void from_json(const Json& json, PackedDim& packed) { packed = {json.at(0), json.at(1)}; }

namespace {

constexpr int format_version = 1;

Json encode(const Step& step) {
  return std::visit(
      [](const auto& primitive) {
        Json json{{"step", primitive.name}};
        for_each_field(primitive, [&]<class Field>(const std::string& name, const Field& field,
                                                   bool is_required) {
          if (is_required || field != Field()) json[name] = field;
        });
        return json;
      },
      step);
}

/// Steps hold no fractions, and converting a large float to an integer is undefined.
void refuse_floats(const Json& json) {
  if (json.is_number_float()) fail("{} is not written as a whole number", json.dump());
  if (json.is_array()) std::ranges::for_each(json, refuse_floats);
}

template <size_t Index = 0>
Step decode(const Json& json) {
  if constexpr (Index == std::variant_size_v<Step>) {
    fail("there is no primitive {}", json.at("step").dump());
  } else {
    std::variant_alternative_t<Index, Step> step;
    if (json.at("step").get<std::string>() != step.name) return decode<Index + 1>(json);
    for_each_field(step, [&](const std::string& name, auto& field, bool is_required) {
      if (!is_required && !json.contains(name)) return;
      refuse_floats(json.at(name));
      json.at(name).get_to(field);
    });
    return step;
  }
}

}  // namespace

std::vector<Sample> Trace::samples() const {
  std::vector<Sample> found;
  for (const Step& step : steps) {
    if (const auto* sample = std::get_if<Sample>(&step)) found.push_back(*sample);
  }
  return found;
}

Decisions Trace::decisions() const {
  Decisions values;
  for (const Sample& sample : samples()) values[sample.decision] = sample.value;
  return values;
}

std::optional<std::string> Trace::backend() const {
  for (const Step& step : steps) {
    if (const auto* offload = std::get_if<Offload>(&step)) return offload->backend;
  }
  return std::nullopt;
}

std::string Trace::hash() const {
  std::string text;
  for (const Step& step : steps) {
    if (!std::holds_alternative<Sample>(step)) text += encode(step).dump();
  }
  return sha256(text).substr(0, 16);
}

std::string to_json(const Trace& trace) {
  Json steps = Json::array();
  for (const Step& step : trace.steps) steps.push_back(encode(step));
  return Json{{"version", format_version}, {"steps", steps}}.dump();
}

Trace parse_trace(std::string_view json) {
  Trace trace;
  std::string place = "a trace";
  try {
    if (is_nested_too_deeply(json)) fail("it is nested too deeply");
    const Json parsed = Json::parse(json);
    if (parsed.at("version") != format_version) {
      fail("it has format {}, and this Hone reads format {}", parsed.at("version").dump(),
           format_version);
    }
    for (const Json& step : parsed.at("steps").get_ref<const Json::array_t&>()) {
      place = fmt::format("step {} of a trace", trace.steps.size() + 1);
      trace.steps.push_back(decode(step));
    }
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", place, error.what());
  } catch (const Error& error) {
    fail("cannot read {}: {}", place, error.what());
  }
  return trace;
}

std::string to_string(const Step& step) {
  const Json json = encode(step);
  std::string arguments;
  for (const auto& [name, value] : json.items()) {
    if (name == "step" || name == "options") continue;
    arguments += fmt::format("{}{}={}", arguments.empty() ? "" : ", ", name, value.dump());
  }
  std::erase(arguments, '"');
  return fmt::format("{}({})", json.at("step").get<std::string>(), arguments);
}

std::string to_string(const Trace& trace) {
  std::string text;
  for (const Step& step : trace.steps) text += to_string(step) + "\n";
  return text;
}

}  // namespace hone
