#include "hone/database/writer.h"

#include "format.h"
#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/core/utc.h"

namespace hone {
namespace {

Record stamped(Record record) {
  if (record.machine.empty()) record.machine = host_name();
  if (record.date.empty()) record.date = utc_now();
  if (record.version.empty()) record.version = HONE_VERSION;
  return record;
}

}  // namespace

DatabaseWriter::DatabaseWriter(std::filesystem::path folder) : folder_(std::move(folder)) {
  make_writable_folder(folder_);
}

void DatabaseWriter::append(const WorkloadEntry& workload, std::span<const Record> records) {
  if (records.empty()) return;
  std::string lines;
  for (const Record& record : records) {
    ensure(record.key == workload.key, "a record of {} was filed under {}", record.key,
           workload.key);
    lines += to_line(stamped(record));
  }
  append_lines(&workload, lines);
}

void DatabaseWriter::append(const ModelRace& race) { append_lines(nullptr, to_line(race)); }

void DatabaseWriter::append(const PlanRecord& plan) { append_lines(nullptr, to_line(plan)); }

void DatabaseWriter::append_lines(const WorkloadEntry* workload, const std::string& lines) {
  // Writing again is safe, since readers drop duplicate lines.
  constexpr int most_attempts = 100;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    if (try_append(workload, lines)) return;
    file_.reset();
  }
  fail("cannot write to {}: new files there keep disappearing", folder_.string());
}

bool DatabaseWriter::try_append(const WorkloadEntry* workload, const std::string& record_lines) {
  std::string lines;
  if (!file_) {
    file_.emplace(folder_ / fmt::format("{}-{}.jsonl", utc_now("%Y%m%d"), unique_name()));
    file_->share_with_folder();
    described_keys_.clear();
    lines = to_line(FormatLine{});
  }
  if (workload != nullptr && described_keys_.insert(workload->key).second)
    lines += to_line(*workload);
  try {
    file_->write(lines + record_lines);
    file_->sync();
  } catch (const Error&) {
    if (!file_->has_its_name()) return false;
    // The file may now end in a torn line, which would spoil the next one too.
    file_.reset();
    throw;
  }
  return file_->has_its_name();
}

}  // namespace hone
