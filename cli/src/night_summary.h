#pragma once
// What a nightly run tells people and scripts.
#include <string>
#include <vector>

#include "hone/driver/nightly.h"
#include "jobs_file.h"
#include "json_report.h"

namespace hone {

/// `earlier` is the last run's summary, or null. Changes are counted from the last run that was not
/// interrupted, so a requeued job reports the whole night.
Json summarise_night(const std::vector<ListedJob>& jobs, const Night& night, Shard shard,
                     const Json& earlier);

std::string to_markdown(const Json& summary);

/// Whether these are what `summarise_night` and `to_markdown` make, whatever happened that night.
bool is_summary(const Json& json);
bool is_markdown_summary(std::string_view start_of_text);

}  // namespace hone
