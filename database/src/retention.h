#pragma once
#include <vector>

#include "hone/database/record.h"

namespace hone {

/// Those of one key's records that compaction keeps. No further records could make a dropped one
/// matter, so a compaction that sees only some of the files is safe.
std::vector<Record> worth_keeping(std::vector<Record> records);

}  // namespace hone
