#pragma once
// Requests for fixtures/kernel.cc.
#include "hone/runner/messages.h"
#include "support/fixture_library.h"

namespace hone {

inline RunnerProgram program(const std::string& habit = "") {
  return {patched_library(KERNEL_FIXTURE, "@habit", habit)};
}

inline RunnerCase case_of(int64_t count, bool timed = true) {
  return {{count, 2},
          {{DType::F32, count}, {.type = DType::F32, .elements = count, .cold = true}},
          {{DType::F32, 2 * count}},
          timed};
}

inline RunnerTask task_of(const std::string& reference_habit = "") {
  return {.reference = program(reference_habit).library,
          .threads = 2,
          .cases = {case_of(1001), case_of(7, false)}};
}

}  // namespace hone
