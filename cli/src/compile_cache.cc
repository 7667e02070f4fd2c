#include "compile_cache.h"

#include <xxhash.h>

#include <fstream>

#include "hone/codegen/gpu_source.h"
#include "hone/core/files.h"
#include "hone/core/output_file.h"
#include "hone/database/database.h"
#include "hone/database/folder.h"
#include "hone/runtime/device.h"
#include "job_flags.h"
#include "json_report.h"
#include "signals.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

class Digest {
 public:
  Digest() { XXH3_128bits_reset(&state_); }

  void add(std::string_view text) {
    const size_t size = text.size();
    XXH3_128bits_update(&state_, &size, sizeof size);
    XXH3_128bits_update(&state_, text.data(), size);
  }

  /// One that cannot be read counts as empty. Compiling will say what is wrong with it.
  void add_file(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    std::vector<char> piece(size_t{1} << 18);
    do {
      file.read(piece.data(), std::ssize(piece));
      add({piece.data(), static_cast<size_t>(file.gcount())});
    } while (file);
  }

  [[nodiscard]] std::string text() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

 private:
  XXH3_state_t state_{};
};

std::string request_digest(const ModelFlags& flags, const JobOptions& options) {
  const Target& target = options.target;
  Digest digest;
  digest.add(fmt::format("{} {} {} {} {} {}", target.name, target.threads, options.device,
                         flags.precision, fmt::join(flags.dims, "\n"),
                         fmt::join(flags.backends, "\n")));
  if (target.is_gpu()) digest.add(find_gpu(target.device).value_or(DeviceInfo{}).name);
  if (target.device == DeviceKind::Cuda) digest.add(std::to_string(nvrtc_version()));
  for (const auto& [name, array] : options.sample) digest.add(name);
  for (const fs::path& file : options.files) digest.add_file(file);
  digest.add_file("/proc/self/exe");
  digest.add_file(flags.model);
  return digest.text();
}

/// All else that a compilation reads.
struct Sources {
  static Sources of(const Job& job) {
    const std::vector<fs::path>& files = job.plan().files;
    Sources sources{.keys = {job.model_key()}};
    for (const fs::path& file : std::span(files).subspan(1))
      sources.external_data.push_back(file.lexically_relative(files[0].parent_path()));
    for (const Task& task : job.plan().tasks) sources.keys.insert(task.workload.key());
    return sources;
  }

  [[nodiscard]] std::string digest(const ModelFlags& flags, const JobOptions& options) const {
    Digest digest;
    for (const std::string& name : external_data)
      digest.add_file(fs::path(flags.model).parent_path() / name);
    if (options.database) {
      for (const std::string& line : lines_about(*options.database, keys)) digest.add(line);
    }
    return digest.text();
  }

  std::vector<std::string> external_data;
  std::set<std::string> keys;
};

Report use_entry(const fs::path& entry) {
  Json report = Json::parse(read_whole_file(entry / "report.json"));
  report["files"] = {entry / "model.so", entry / "model.weights"};
  return make_report("", report);
}

fs::path unnamed_entry_in(const fs::path& cache) { return cache / ("unnamed-" + unique_name()); }

bool is_damaged(const fs::path& entry) {
  return !Json::accept(std::ifstream(entry / "report.json")) ||
         !Json::accept(std::ifstream(entry / "sources.json"));
}

std::optional<fs::path> find_entry(const fs::path& cache, const std::string& request,
                                   const std::function<std::string(const Sources&)>& digest_of) {
  std::set<std::string> asked;  // Entries that differ only in their records name the same sources.
  for (const fs::directory_entry& found : fs::directory_iterator(cache)) {
    const fs::path& entry = found.path();
    if (!entry.filename().string().starts_with(request)) continue;
    if (is_damaged(entry)) {
      std::error_code is_gone;
      fs::rename(entry, unnamed_entry_in(cache), is_gone);
      continue;
    }
    const Json named = Json::parse(read_whole_file(entry / "sources.json"));
    if (!asked.insert(named.dump()).second) continue;
    fs::path match =
        cache / (request + "-" + digest_of({named.at("external_data"), named.at("keys")}));
    if (!is_damaged(match)) return match;
  }
  return std::nullopt;
}

void write_durably(const fs::path& path, const std::string& text) {
  NewFile file(path);
  file.write(text);
  file.sync();
}

}  // namespace

Report compile_into_cache(const ModelFlags& flags, const fs::path& cache,
                          const WriteLibrary& write) {
  TargetResolver targets;
  const JobOptions options =
      job_options(flags, existing_database(flags.database), &catch_stop_signals(), targets);
  const auto digest_of = [&](const Sources& sources) { return sources.digest(flags, options); };
  const std::string request = request_digest(flags, options);
  if (const std::optional<fs::path> entry = find_entry(cache, request, digest_of))
    return use_entry(*entry);

  const auto start = fs::file_time_type::clock::now();
  const Job job(flags.model, options);
  const Sources sources = Sources::of(job);
  const std::string name = request + "-" + digest_of(sources);
  const fs::path unnamed = unnamed_entry_in(cache);
  make_writable_folder(unnamed);
  write_durably(unnamed / "report.json", write(job, unnamed / "model.so").json);
  write_durably(
      unnamed / "sources.json",
      make_report("", {{"external_data", sources.external_data}, {"keys", sources.keys}}).json);

  // If anything has changed meanwhile, or another process was quicker, this one serves only once.
  const auto is_newer = [&](const fs::path& file) { return last_write_time(file) >= start; };
  if (std::ranges::any_of(job.plan().files, is_newer) ||
      job.with_database(options.database).plan().decisions != job.plan().decisions ||
      request_digest(flags, options) + "-" + digest_of(sources) != name)
    return use_entry(unnamed);
  std::error_code is_taken;
  fs::rename(unnamed, cache / name, is_taken);
  return use_entry(is_taken ? unnamed : cache / name);
}

}  // namespace hone
