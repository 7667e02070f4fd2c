// Any bytes must be a line of some kind, and a record must survive being written.
#include "format.h"
#include "hone/core/fail.h"
#include "hone/ir/parser.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const hone::Line line = hone::parse_line({data, size});
  static_cast<void>(hone::leading_key({data, size}));
  if (const auto* record = std::get_if<hone::Record>(&line)) {
    hone::ensure(std::get<hone::Record>(hone::parse_line(to_line(*record))) == *record,
                 "a record changed on its way");
  } else if (const auto* workload = std::get_if<hone::WorkloadEntry>(&line)) {
    try {
      static_cast<void>(hone::parse_workload(workload->text));
    } catch (const hone::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
  }
  return 0;
}
