// plan_gains DATABASE MODEL.onnx: what each kind of decision on record adds to the untuned model.
// Each kind is taken alone, with default schedules.
#include <map>

#include "contender.h"
#include "hone/core/host.h"
#include "hone/target/names.h"

namespace hone {
namespace {

void report_gains(const char* database, const char* model) {
  const Job job(model,
                {.target = resolve_target("native", available_cores()), .database = database});
  const Job plain = job.with_decisions({});
  Contender untuned(plain, select_defaults(plain, {}));
  const std::vector<Inputs> runs = untuned.usable_inputs();
  const auto print = [&](std::string_view label, const Job& other,
                         const std::vector<Selection>& selections) {
    Contender contender(other, selections);
    const Speedup speedup = speedup_of(contender, untuned, runs);
    fmt::print("  {}: {:.2f} ({:.2f}-{:.2f})\n", label, speedup.median, speedup.low, speedup.high);
  };

  fmt::print("{}\n", model);
  std::map<std::string, PlanDecisions> kinds;
  for (const std::string& name : job.plan().decisions)
    kinds[name.substr(0, name.find(' '))].insert(name);
  if (kinds.size() > 1) kinds["whole plan"] = job.plan().decisions;
  for (const auto& [kind, decisions] : kinds) {
    const Job other = job.with_decisions(decisions);
    print(fmt::format("{}, {}", kind, decisions.size()), other, select_defaults(other, {}));
  }
  print("with the schedules on record", job, select_schedules(job, /*strict=*/true));
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    if (argc != 3) hone::fail("usage: plan_gains DATABASE MODEL.onnx");
    hone::report_gains(argv[1], argv[2]);
    return 0;
  } catch (const hone::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
