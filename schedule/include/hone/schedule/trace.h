#pragma once
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hone/schedule/steps.h"

namespace hone {

/// The value chosen for each sampling decision, by name.
using Decisions = std::map<std::string, int64_t>;

/// A schedule's only stored form: the steps that made it.
struct Trace {
  std::vector<Step> steps;

  [[nodiscard]] std::vector<Sample> samples() const;
  [[nodiscard]] Decisions decisions() const;
  /// The backend that it hands work to, if any.
  [[nodiscard]] std::optional<std::string> backend() const;
  /// 16 hexadecimal digits that identify the schedule. Samples are left out, so traces that reach
  /// the same steps through other decisions have the same hash.
  [[nodiscard]] std::string hash() const;
};

/// One line of JSON, with its format's version.
std::string to_json(const Trace& trace);
/// Throws `Error`, naming the step at fault.
Trace parse_trace(std::string_view json);

/// A line for each step.
std::string to_string(const Trace& trace);
std::string to_string(const Step& step);

}  // namespace hone
