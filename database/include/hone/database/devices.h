#pragma once
// One target may stand for several kinds of GPU. Their times and failures do not compare, so each
// kind's records are ranked by themselves. A CPU's records all have the same, empty, device.
#include <span>
#include <string>
#include <vector>

#include "hone/database/record.h"

namespace hone {

/// Those of `records` that were made on `device`, and every wrong result.
std::vector<Record> records_on(std::span<const Record> records, const std::string& device);

/// The devices that have `records` for `target`, in the order in which they serve the device
/// `wanted`: itself; the unnamed one, which may be the same; then the others, by how many schedules
/// were confirmed on each, and by name. If `wanted` is empty, the unnamed one comes last.
std::vector<std::string> serving_devices(std::span<const Record> records, const Target& target,
                                         const std::string& wanted);

}  // namespace hone
