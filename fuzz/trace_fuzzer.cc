// Any bytes must give an `Error`, or a trace that survives being stored.
#include "hone/core/fail.h"
#include "hone/schedule.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  hone::Trace trace;
  try {
    trace = hone::parse_trace({data, size});
  } catch (const hone::Error&) {
    return 0;
  }
  const hone::Trace again = hone::parse_trace(to_json(trace));
  hone::ensure(again.hash() == trace.hash() && to_string(again) == to_string(trace),
               "a trace changed on its way");
  return 0;
}
