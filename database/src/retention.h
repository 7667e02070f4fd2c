#pragma once
#include <vector>

#include "hone/database/record.h"

namespace hone {

/// Those of one key's records that compaction keeps. What is dropped would decide nothing among any
/// larger set of records either, so a compaction that sees only some of the files is safe.
std::vector<Record> worth_keeping(std::vector<Record> records);

}  // namespace hone
