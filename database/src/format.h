#pragma once
// The lines of a database file. docs/database.md describes them.
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "hone/database/record.h"

namespace hone {

/// Raise it only if an older Hone would misread a file. It ignores new fields and kinds of line.
inline constexpr int64_t database_format = 1;

/// The first line of a file.
struct FormatLine {
  int64_t version = database_format;
};
/// A kind of line that a later Hone added.
struct UnknownLine {};
struct UnreadableLine {
  std::string reason;
};

using Line = std::variant<FormatLine, WorkloadEntry, Record, ModelRace, PlanRecord, UnknownLine,
                          UnreadableLine>;

/// Each ends with a newline.
std::string to_line(const FormatLine& format);
std::string to_line(const WorkloadEntry& workload);
std::string to_line(const Record& record);
std::string to_line(const ModelRace& race);
std::string to_line(const PlanRecord& plan);

Line parse_line(std::string_view text);

/// The key of a line that starts with it, as those written here do, without parsing the rest.
std::optional<std::string_view> leading_key(std::string_view text);
/// Whether a line is a record as written here, without parsing it.
bool is_plainly_record(std::string_view text);

}  // namespace hone
