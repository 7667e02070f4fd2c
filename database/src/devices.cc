#include "hone/database/devices.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace hone {

std::vector<Record> records_on(std::span<const Record> records, const std::string& device) {
  std::vector<Record> kept;
  std::ranges::copy_if(records, std::back_inserter(kept), [&](const Record& record) {
    return record.device == device || record.status == RecordStatus::Wrong;
  });
  return kept;
}

std::vector<std::string> serving_devices(std::span<const Record> records, const Target& target,
                                         const std::string& wanted) {
  std::map<std::string, std::set<std::string_view>> confirmed_on;
  for (const Record& record : records) {
    if (record.is_for(target) && record.status == RecordStatus::Ok) {
      std::set<std::string_view>& hashes = confirmed_on[record.device];
      if (record.is_confirmed()) hashes.insert(record.hash);
    }
  }
  std::vector<std::string> devices;
  devices.reserve(confirmed_on.size());
  for (const auto& [device, hashes] : confirmed_on) devices.push_back(device);
  std::ranges::stable_sort(devices, {}, [&](const std::string& device) {
    const bool comes_first = wanted.empty() ? !device.empty() : device == wanted;
    return std::tuple(!comes_first, !device.empty(), -std::ssize(confirmed_on.at(device)));
  });
  return devices;
}

}  // namespace hone
