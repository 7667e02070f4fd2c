#include <algorithm>
#include <mutex>

#include "hone/core/fail.h"
#include "hone/core/parallel.h"
#include "hone/database/upkeep.h"
#include "hone/ir/parser.h"
#include "hone/ir/sha256.h"
#include "hone/lower/lower.h"
#include "pool.h"

namespace hone {
namespace {

Workload check_workload(const WorkloadEntry& entry) {
  if (sha256(entry.text) != entry.key) fail("its text has the key {}", sha256(entry.text));
  Workload workload = parse_workload(entry.text);
  if (workload.key() != entry.key) fail("this Hone gives it the key {}", workload.key());
  return workload;
}

void check_trace(const Workload& workload, const Record& record) {
  const Trace trace = parse_trace(record.trace);
  const Schedule schedule = replay(workload, trace);
  // A schedule that is too wasteful to be compiled is still a sound record.
  if (record.status != RecordStatus::DidNotBuild) static_cast<void>(lower_at_any_cost(schedule));
  if (trace.hash() != record.hash) fail("its trace has the hash {}", trace.hash());
}

std::vector<LineFault> check_key(const std::string& key, const Pool::OfKey& lines) {
  std::vector<LineFault> faults;
  std::optional<Workload> workload;
  for (const auto& [entry, original] : lines.workloads) {
    try {
      workload = check_workload(entry);
    } catch (const Error& error) {
      faults.push_back(
          {original.file, original.number, fmt::format("workload {}: {}", key, error.what())});
    }
  }
  if (!workload && !faults.empty()) return faults;

  std::set<std::pair<std::string_view, std::string_view>> sound;  // hashes with their traces
  for (const auto& [record, original] : lines.records) {
    if (sound.contains({record.hash, record.trace})) continue;
    try {
      if (!workload) fail("no line describes the workload");
      check_trace(*workload, record);
      sound.emplace(record.hash, record.trace);
    } catch (const Error& error) {
      faults.push_back({original.file, original.number,
                        fmt::format("schedule {} of {}: {}", record.hash, key, error.what())});
    }
  }
  return faults;
}

}  // namespace

Check check_database(const std::filesystem::path& folder) {
  Check check;
  Pool pool;
  for (const KeyFilter& part : parts_of(record_files(folder))) {
    pool.keys.clear();
    pool.add(read_folder(folder, part));
    std::vector<const std::string*> keys;
    for (const auto& [key, lines] : pool.keys) {
      keys.push_back(&key);
      check.records += std::ssize(lines.records);
    }
    check.workloads += std::ssize(keys);
    std::mutex faults_mutex;
    parallel_for(keys.size(), [&](size_t i) {
      const std::vector<LineFault> faults = check_key(*keys[i], pool.keys.at(*keys[i]));
      const std::scoped_lock lock(faults_mutex);
      std::ranges::copy(faults, std::back_inserter(check.faults));
    });
  }
  std::sort(check.faults.begin(), check.faults.end());
  for (const auto& [fault, text] : pool.unreadable) check.skipped.push_back(fault);
  return check;
}

}  // namespace hone
