#include "format.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>

#include "hone/core/fail.h"
#include "hone/core/nesting.h"
#include "hone/core/utc.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr std::string_view key_prefix = R"({"key":")";
constexpr auto format_field = "hone_database";
constexpr std::array<std::string_view, 5> status_names = {"ok", "wrong", "crashed", "timed_out",
                                                          "did_not_build"};

/// Replaces bytes that are not UTF-8, which the message of a crash may hold.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The other fields are sorted, but the key comes first, for `leading_key`.
std::string keyed_line(const std::string& key, const Json& fields) {
  return fmt::format("{{\"key\":{},{}\n", dump(key), dump(fields).substr(1));
}

/// Stores infinity and NaN, which JSON lacks, as 0: not measured.
double measured(double value) { return std::isfinite(value) && value > 0 ? value : 0; }

template <class T>
T field(const Json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end()) fail("the field '{}' is missing", name);
  // This looks at each item of a list, or else at the one value.
  const bool has_float =
      std::any_of(found->begin(), found->end(), std::mem_fn(&Json::is_number_float));
  if (has_float && !std::is_floating_point_v<T>) fail("the field '{}' is not whole", name);
  try {
    return found->get<T>();
  } catch (const Json::type_error&) {
    fail("the field '{}' has the wrong type", name);
  }
}

RecordStatus parse_status(const std::string& name) {
  const auto* found = std::ranges::find(status_names, name);
  if (found == status_names.end()) fail("'{}' is not a status", name);
  return static_cast<RecordStatus>(found - status_names.begin());
}

Record parse_record(const Json& line) {
  const auto trace = line.find("trace");
  if (trace == line.end()) fail("the field 'trace' is missing");
  return {.key = field<std::string>(line, "key"),
          .target = field<std::string>(line, "target"),
          .features = field<std::vector<std::string>>(line, "features"),
          .threads = field<int>(line, "threads"),
          .device = line.contains("device") ? field<std::string>(line, "device") : "",
          .trace = dump(*trace),
          .hash = field<std::string>(line, "hash"),
          .status = parse_status(field<std::string>(line, "status")),
          .detail = field<std::string>(line, "detail"),
          .seconds = measured(field<double>(line, "seconds")),
          .runs = field<int64_t>(line, "runs"),
          .sizes = field<std::vector<int64_t>>(line, "sizes"),
          .control = field<std::string>(line, "rival"),
          .control_ratio = measured(field<double>(line, "rival_ratio")),
          .baseline = field<std::string>(line, "anchor"),
          .baseline_ratio = measured(field<double>(line, "anchor_ratio")),
          .confirmed = field<bool>(line, "confirmed"),
          .predicted_ratio = line.contains("predicted_ratio")
                                 ? measured(field<double>(line, "predicted_ratio"))
                                 : 0,
          .machine = field<std::string>(line, "machine"),
          .date = field<std::string>(line, "date"),
          .version = field<std::string>(line, "version")};
}

ModelRace parse_model_race(const Json& line) {
  return {.date = field<std::string>(line, "date"),
          .key = field<std::string>(line, "key"),
          .target = field<std::string>(line, "target"),
          .threads = field<int>(line, "threads"),
          .withheld = field<std::vector<std::string>>(line, "withheld"),
          .schedules = field<std::string>(line, "schedules"),
          .speedup = {field<double>(line, "median"), field<double>(line, "low"),
                      field<double>(line, "high")}};
}

PlanRecord parse_plan(const Json& line) {
  return {.revision = field<int64_t>(line, "revision"),
          .date = field<std::string>(line, "date"),
          .key = field<std::string>(line, "key"),
          .target = field<std::string>(line, "target"),
          .threads = field<int>(line, "threads"),
          .decisions = field<std::set<std::string>>(line, "decisions"),
          .tried = field<std::set<std::string>>(line, "tried"),
          .sizes = field<std::vector<std::vector<int64_t>>>(line, "sizes"),
          .calls = field<std::string>(line, "calls")};
}

Line parse_readable_line(std::string_view text) {
  if (is_nested_too_deeply(text)) fail("it is nested too deeply");
  const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!line.is_object()) fail("it is not a whole JSON object");
  if (line.contains(format_field)) return FormatLine{field<int64_t>(line, format_field)};
  const auto kind = field<std::string>(line, "kind");
  if (kind == "record") return parse_record(line);
  if (kind == "race") return parse_model_race(line);
  if (kind == "plan") return parse_plan(line);
  if (kind != "workload") return UnknownLine{};
  return WorkloadEntry{field<std::string>(line, "key"), field<std::string>(line, "name"),
                       field<std::string>(line, "text")};
}

}  // namespace

std::string_view to_string(RecordStatus status) {
  return status_names.at(static_cast<size_t>(status));
}

Record make_record(const std::string& key, const Target& target, const Trace& trace) {
  return {.key = key,
          .target = target.name,
          .features = target.features,
          .threads = target.threads,
          .trace = dump(Json::parse(to_json(trace))),  // as it will be read back
          .hash = trace.hash(),
          .date = utc_now()};
}

std::string to_line(const FormatLine& format) {
  return dump({{format_field, format.version}}) + "\n";
}

std::string to_line(const WorkloadEntry& workload) {
  return keyed_line(workload.key,
                    {{"kind", "workload"}, {"name", workload.name}, {"text", workload.text}});
}

std::string to_line(const Record& record) {
  Json fields = {{"kind", "record"},
                 {"target", record.target},
                 {"features", record.features},
                 {"threads", record.threads},
                 {"trace", Json::parse(record.trace)},
                 {"hash", record.hash},
                 {"status", to_string(record.status)},
                 {"detail", record.detail},
                 {"seconds", measured(record.seconds)},
                 {"runs", record.runs},
                 {"sizes", record.sizes},
                 {"rival", record.control},
                 {"rival_ratio", measured(record.control_ratio)},
                 {"anchor", record.baseline},
                 {"anchor_ratio", measured(record.baseline_ratio)},
                 {"confirmed", record.confirmed},
                 {"machine", record.machine},
                 {"date", record.date},
                 {"version", record.version}};
  if (!record.device.empty()) fields["device"] = record.device;
  if (measured(record.predicted_ratio) > 0) fields["predicted_ratio"] = record.predicted_ratio;
  return keyed_line(record.key, fields);
}

std::string to_line(const ModelRace& race) {
  return keyed_line(race.key, {{"kind", "race"},
                               {"date", race.date},
                               {"target", race.target},
                               {"threads", race.threads},
                               {"withheld", race.withheld},
                               {"schedules", race.schedules},
                               {"median", race.speedup.median},
                               {"low", race.speedup.low},
                               {"high", race.speedup.high}});
}

std::string to_line(const PlanRecord& plan) {
  return keyed_line(plan.key, {{"kind", "plan"},
                               {"revision", plan.revision},
                               {"date", plan.date},
                               {"target", plan.target},
                               {"threads", plan.threads},
                               {"decisions", plan.decisions},
                               {"tried", plan.tried},
                               {"sizes", plan.sizes},
                               {"calls", plan.calls}});
}

Line parse_line(std::string_view text) {
  try {
    return parse_readable_line(text);
  } catch (const Error& error) {
    return UnreadableLine{error.what()};
  }
}

bool is_plainly_record(std::string_view text) {
  return text.find(R"(,"anchor":)") != std::string_view::npos;
}

std::optional<std::string_view> leading_key(std::string_view text) {
  if (!text.starts_with(key_prefix)) return std::nullopt;
  text.remove_prefix(key_prefix.size());
  const size_t end = text.find_first_of("\"\\");
  if (end == std::string_view::npos || text[end] != '"') return std::nullopt;
  return text.substr(0, end);
}

}  // namespace hone
