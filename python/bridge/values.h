#pragma once
// The library's values, as they pass between the two processes.
#include "bridge/peer.h"
#include "hone/compiler.h"
#include "hone/ir/parser.h"

// NOLINTBEGIN(readability-identifier-naming): nlohmann/json looks for these names.
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& to, const std::optional<Value>& value) {
    to = value ? json(*value) : json();
  }
  static void from_json(const json& from, std::optional<Value>& value) {
    if (!from.is_null()) value = from.get<Value>();
  }
};

template <class... Kinds>
struct nlohmann::adl_serializer<std::variant<Kinds...>> {
  static void to_json(json& to, const std::variant<Kinds...>& value) {
    std::visit([&](const auto& held) { to = json::array({value.index(), held}); }, value);
  }
  static void from_json(const json& from, std::variant<Kinds...>& value) {
    size_t index = from.at(0);
    ((index-- == 0 ? void(value = from.at(1).get<Kinds>()) : void()), ...);
  }
};

template <>
struct nlohmann::adl_serializer<hone::Workload> {
  static void to_json(json& to, const hone::Workload& workload) {
    to = json::array({workload.text(), workload.names().given, workload.names().are_spoken});
  }
  static hone::Workload from_json(const json& from) {
    return hone::parse_workload(from.at(0).get<std::string>()).with_names({from.at(1), from.at(2)});
  }
};
// NOLINTEND(readability-identifier-naming)

namespace hone {

inline void to_json(nlohmann::json& to, const Trace& trace) { to = to_json(trace); }
inline void from_json(const nlohmann::json& from, Trace& trace) {
  trace = parse_trace(from.get<std::string>());
}

inline void to_json(nlohmann::json& to, const Array& array) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(array.bytes.data());
  to = {array.type, array.shape, nlohmann::json::binary({bytes, bytes + array.bytes.size()})};
}
inline void from_json(const nlohmann::json& from, Array& array) {
  const auto bytes = std::as_bytes(std::span(from.at(2).get_binary()));
  array = {from.at(0), from.at(1), {bytes.begin(), bytes.end()}};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interval, min, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuTraits, capability, processors, threads_per_block,
                                   shared_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, name, architecture, processor, features, threads,
                                   l1_bytes, l2_bytes, l3_bytes, device, gpu)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpaceContext, target, sizes, cold_weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Features, events.values, traits.values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, task, features, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, trace, hash, features, predicted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Leads, fastest, borrowed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskFigures, key, name, uses, flops, seconds, gain, trials,
                                   failed, wrong, exhausted, schedule)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TuningSummary, phase, trials, failed, wrong, elapsed_seconds,
                                   interrupted, tasks, doubted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompiledKernel, from_database, trials, rewritten, backend)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Compilation, files, kernels)
// Their functions stay behind, and are called.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompilerOptions, target, database, threads, dims, precision,
                                   offload, runners, token_file, tuned_sizes)

/// The input of a custom operator. An extent is a number, or the name of a symbol.
struct InputShape {
  std::string name;
  DType type = DType::F32;
  std::vector<std::variant<int64_t, std::string>> extents;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InputShape, name, type, extents)

}  // namespace hone
