// Stands in for `tune`, whose races would take hours in the emulation. Before `tune compile`, it
// records a schedule for each task: a random one from SCHEDULE_SEED, or for 0, the first that the
// search would try.
#include <unistd.h>

#include <algorithm>

#include "hone/database/writer.h"
#include "hone/driver/job.h"
#include "hone/space/defaults.h"
#include "hone/target/names.h"

namespace hone {
namespace {

Trace some_trace(const Workload& workload, const SpaceContext& context, Random* random) {
  constexpr int most_attempts = 200;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    try {
      Schedule schedule(workload, {favoured_decisions(context.target).at(0), random});
      built_in_space(schedule, context);
      if (can_be_built(schedule, context.target)) return schedule.trace();
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch)
    }
    if (random == nullptr) break;
  }
  return default_trace(workload, context);
}

void record_schedules(const std::vector<std::string>& words, uint64_t seed) {
  const auto value_of = [&](const char* flag) { return *(std::ranges::find(words, flag) + 1); };
  const Target target = resolve_target(value_of("--target"), 1);
  std::filesystem::create_directories(value_of("--db"));
  const Job job(words.at(2), {.target = target, .on_notice = [](const std::string&) {}});
  DatabaseWriter database(value_of("--db"));
  Random random(seed);
  for (size_t position = 0; position < job.plan().tasks.size(); ++position) {
    const Task& task = job.plan().tasks[position];
    for (const Sizes& sizes : job.timed_sizes(position)) {
      const Trace trace = some_trace(task.workload, {target, sizes}, seed == 0 ? nullptr : &random);
      Record record = make_record(task.workload.key(), target, trace);
      record.sizes = sizes;
      record.baseline = Trace().hash();
      record.baseline_ratio = record.seconds = 1e-3;
      record.confirmed = true;
      database.append({record.key, task.name, task.workload.text()}, {{record}});
    }
  }
}

}  // namespace
}  // namespace hone

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments, arguments + count);
  const char* seed = std::getenv("SCHEDULE_SEED");
  if (words.at(1) == "compile")
    hone::record_schedules(words, seed != nullptr ? std::stoull(seed) : 0);
  return execv(TUNE, arguments);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
