#include "pool.h"

#include <utility>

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

}  // namespace hone
