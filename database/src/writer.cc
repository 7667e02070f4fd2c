#include "hone/database/writer.h"

#include <array>
#include <ctime>

#include "format.h"
#include "hone/core/error.h"

namespace hone {
namespace {

std::string utc_now(const char* pattern) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

Record stamped(Record record) {
  if (record.machine.empty()) record.machine = host_name();
  if (record.date.empty()) record.date = utc_now("%Y-%m-%dT%H:%M:%SZ");
  if (record.version.empty()) record.version = HONE_VERSION;
  return record;
}

}  // namespace

DatabaseWriter::DatabaseWriter(std::filesystem::path folder) : folder_(std::move(folder)) {
  make_writable_folder(folder_);
}

void DatabaseWriter::append(const WorkloadEntry& workload, std::span<const Record> records) {
  if (records.empty()) return;
  std::string lines = file_ ? "" : to_line(FormatLine{});
  if (!described_keys_.contains(workload.key)) lines += to_line(workload);
  for (const Record& record : records) {
    ensure(record.key == workload.key, "a record of {} was filed under {}", record.key,
           workload.key);
    lines += to_line(stamped(record));
  }
  if (!file_) file_.emplace(folder_ / fmt::format("{}-{}.jsonl", utc_now("%Y%m%d"), unique_name()));
  try {
    file_->write(lines);
    file_->sync();
  } catch (const Error&) {
    // The file may now end in a torn line, which would spoil the next one too.
    file_.reset();
    described_keys_.clear();
    throw;
  }
  described_keys_.insert(workload.key);
}

}  // namespace hone
