// candidate_latency MODEL.onnx: how long one core takes to turn a random candidate of the model's
// tasks into a library, as the search does before each measurement.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "hone/core/host.h"
#include "hone/core/median.h"
#include "hone/driver/job.h"
#include "hone/runner/local_runner.h"
#include "hone/search/measurer.h"
#include "hone/space/defaults.h"
#include "hone/target/names.h"

namespace hone {
namespace {

constexpr int draws_per_task = 10;

void report_latency(const char* model) {
  const Job job(model, {.target = resolve_target("native", available_cores())});
  const LocalRunner process;
  RunnerPool runners(process.access());
  const RunnerMeasurer measurer(runners, job.target());

  Random random(0);
  std::vector<double> milliseconds;
  int refused = 0;
  for (const TuningTask& task : job.tasks()) {
    for (int draw = 0; draw < draws_per_task; ++draw) {
      try {
        Schedule schedule(task.workload, {.random = &random});
        built_in_space(schedule, {job.target(), task.sizes});
        const auto start = std::chrono::steady_clock::now();
        const RunnerProgram program = measurer.build(schedule);
        const auto taken = std::chrono::steady_clock::now() - start;
        milliseconds.push_back(std::chrono::duration<double, std::milli>(taken).count());
      } catch (const Refusal&) {
        ++refused;
      }
    }
  }
  if (milliseconds.empty()) fail("the model has no candidate");
  std::ranges::sort(milliseconds);
  fmt::print(
      "{} candidates of {} tasks ({} more were refused), lowered, generated and linked in:\n"
      "median {:.1f} ms, 90th percentile {:.1f} ms, slowest {:.1f} ms\n",
      milliseconds.size(), job.tasks().size(), refused, median(milliseconds),
      milliseconds[milliseconds.size() * 9 / 10], milliseconds.back());
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    if (argc != 2) hone::fail("usage: candidate_latency MODEL.onnx");
    hone::report_latency(argv[1]);
    return 0;
  } catch (const hone::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
