#include "pool.h"

namespace hone {

void Pool::add(FolderContents contents) {
  for (auto& entry : contents) {
    for (auto& [content, text, number] : std::exchange(entry.second.lines, {})) {
      Original original{std::move(text), entry.first, number};
      if (auto* record = std::get_if<Record>(&content)) {
        auto& records = keys[record->key].records;
        records.emplace(std::move(*record), std::move(original));
      } else if (const auto* workload = std::get_if<WorkloadEntry>(&content)) {
        keys[workload->key].workloads.emplace(*workload, std::move(original));
      } else if (const auto* fault = std::get_if<UnreadableLine>(&content)) {
        unreadable.emplace(LineFault{entry.first, number, fault->reason}, std::move(original.text));
      } else {
        unknown.insert(std::move(original.text));
      }
    }
  }
}

void WholeFile::add_line(std::string_view text) {
  constexpr size_t block = size_t{1} << 20;
  if (!file_) file_.emplace(path_).share_with_folder();
  buffer_.append(text).push_back('\n');
  if (buffer_.size() >= block) file_->write(std::exchange(buffer_, {}));
}

void WholeFile::commit() {
  if (!file_) return;
  file_->write(buffer_);
  file_->commit();
}

}  // namespace hone
