#include "summary_files.h"

#include "hone/core/files.h"
#include "hone/core/nesting.h"
#include "hone/core/output_file.h"
#include "hone/core/overwrite_guard.h"
#include "night_summary.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

void replace_file(const fs::path& path, const std::string& text) {
  PendingFile file(path);
  file.share_with_folder();
  file.write(text);
  file.commit();
}

}  // namespace

SummaryFiles::SummaryFiles(const NightlyFlags& flags, const fs::path& database, Shard shard) {
  const fs::path folder = flags.summary ? fs::absolute(*flags.summary) : database / "nightly";
  std::error_code ignored;
  // Whoever may write to the database may write here tomorrow.
  if (!flags.summary && fs::create_directory(folder, ignored)) {
    fs::permissions(folder, fs::status(database).permissions(), ignored);
  }
  make_writable_folder(folder);
  stem_ = folder / fs::path(flags.jobs).stem();
  if (shard.count > 1) stem_ += fmt::format("-{}-of-{}", shard.index, shard.count);
}

void SummaryFiles::check_replaceable(const std::vector<fs::path>& inputs) const {
  const OverwriteGuard guard(inputs, "give another folder with --summary");
  guard.check_implied(json(), [&](const fs::path&) { return is_summary(read_earlier()); });
  guard.check_implied(markdown(), [](const fs::path& file) {
    constexpr size_t longest_title = 256;
    return is_markdown_summary(read_start_of_file(file, longest_title));
  });
}

Json SummaryFiles::read_earlier() const {
  if (!fs::exists(json())) return {};
  const std::string text = read_whole_file(json());
  if (is_nested_too_deeply(text)) return {};
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

void SummaryFiles::write(const Report& summary) const {
  replace_file(json(), summary.json + "\n");
  replace_file(markdown(), summary.text);
}

}  // namespace hone
