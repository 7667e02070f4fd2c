#include "jobs_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/nesting.h"
#include "hone/core/precision.h"
#include "hone/core/wording.h"
#include "hone/runtime/thread_pool.h"
#include "json_report.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr int jobs_format = 1;

void require_fields_among(const Json& object, const std::vector<std::string>& known) {
  if (!object.is_object()) fail("expected an object, but found {}", object.dump());
  for (const auto& field : object.items()) {
    if (std::ranges::count(known, field.key()) > 0) continue;
    fail("'{}' is not one of the fields {}{}", field.key(), fmt::to_string(fmt::join(known, ", ")),
         did_you_mean(field.key(), known));
  }
}

/// The values of a field that may be one value or a list. An absent one gives `otherwise`.
std::vector<Json> values_of(const Json& entry, const char* field, std::vector<Json> otherwise) {
  const auto found = entry.find(field);
  if (found == entry.end()) return otherwise;
  if (!found->is_array()) return std::vector<Json>(1, *found);
  if (found->empty() && !otherwise.empty()) fail("'{}' is an empty list", field);
  return {found->begin(), found->end()};
}

std::string text_of(const Json& value, const char* field) {
  if (!value.is_string()) fail("'{}' needs text, but has {}", field, value.dump());
  return value.get<std::string>();
}

std::optional<int> threads_of(const Json& value) {
  if (value.is_null()) return std::nullopt;
  if (!value.is_number_integer() || value < 1 || value > ThreadPool::max_threads) {
    fail("'threads' needs a number from 1 to {}, but has {}", ThreadPool::max_threads,
         value.dump());
  }
  return value.get<int>();
}

std::vector<std::string> dims_of(const Json& value) {
  if (!value.is_object()) {
    fail(R"('dims' needs an object such as {{"batch": "1..8"}}, but has {})", value.dump());
  }
  std::vector<std::string> dims;
  for (const auto& dim : value.items()) {
    const Json& size = dim.value();
    std::string text = size.is_string() ? size.get<std::string>() : size.dump();
    if (size.is_array()) text = text.substr(1, text.size() - 2);
    // One number alone would fix the extent.
    if (size.is_array() && size.size() == 1) text += "," + text;
    dims.push_back(dim.key() + "=" + text);
  }
  std::ranges::sort(dims);
  return dims;
}

/// A target or backend may be a file, which like a model is found from the list's own folder.
std::string beside(const fs::path& folder, const std::string& name) {
  return is_json_file(name) ? (folder / name).string() : name;
}

void add_entry(const Json& entry, const fs::path& folder, std::vector<ListedJob>& jobs) {
  require_fields_among(entry, {"model", "target", "threads", "dims", "precision", "offload"});
  if (!entry.contains("model")) fail("'model' is missing");
  std::string name = text_of(entry["model"], "model");
  ModelFlags flags{.model = folder / name};
  if (entry.contains("precision")) {
    flags.precision = text_of(entry["precision"], "precision");
    if (std::ranges::count(precision_names(), flags.precision) == 0)
      fail("'precision' can only be fp16, bf16 or tf32");
    name += " " + flags.precision;
  }
  for (const Json& backend : values_of(entry, "offload", {})) {
    flags.backends.push_back(beside(folder, text_of(backend, "offload")));
    name += " " + text_of(backend, "offload");
  }
  for (const Json& dims : values_of(entry, "dims", std::vector<Json>(1, Json::object()))) {
    flags.dims = dims_of(dims);
    std::string shaped = name;
    for (const std::string& dim : flags.dims) shaped += " " + dim;
    for (const Json& target : values_of(entry, "target", std::vector<Json>(1, "native"))) {
      flags.target = beside(folder, text_of(target, "target"));
      for (const Json& threads : values_of(entry, "threads", std::vector<Json>(1))) {
        flags.threads = threads_of(threads);
        jobs.push_back({shaped, flags});
      }
    }
  }
}

Json parse_list(const std::string& text) {
  if (is_nested_too_deeply(text)) fail("it is nested too deeply");
  const Json list = Json::parse(text);
  if (list.is_object() && list.value("version", Json(jobs_format)) != jobs_format) {
    fail("it has version {}, and this Hone reads version {}", list["version"].dump(), jobs_format);
  }
  require_fields_among(list, {"version", "jobs"});
  if (!list.contains("jobs") || !list["jobs"].is_array() || list["jobs"].empty()) {
    fail(R"(it needs a list such as "jobs": [{{"model": "a.onnx"}}])");
  }
  return list["jobs"];
}

}  // namespace

std::vector<ListedJob> read_jobs_file(const fs::path& file) {
  const std::string text = read_whole_file(file);
  std::string place = file;
  try {
    std::vector<ListedJob> jobs;
    const Json entries = parse_list(text);
    for (size_t i = 0; i < entries.size(); ++i) {
      place = fmt::format("job {} of {}", i + 1, file.string());
      add_entry(entries[i], file.parent_path(), jobs);
    }
    return jobs;
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", place, error.what());
  } catch (const Error& error) {
    fail("cannot read {}: {}", place, error.what());
  }
}

}  // namespace hone
