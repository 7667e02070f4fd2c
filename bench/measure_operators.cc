// measure_operators FOLDER TARGET THREADS MODEL.onnx...: tunes the heaviest task of each model, for
// the cost model to be trained on. Records go to FOLDER/warm and FOLDER/cold, by turns.
#include <algorithm>
#include <utility>

#include "hone/core/parse_number.h"
#include "hone/driver/job.h"
#include "hone/runner/local_runner.h"
#include "hone/search/tuner.h"
#include "hone/space/neighbours.h"
#include "hone/target/names.h"

namespace hone {
namespace {

constexpr int64_t trials = 42;

/// Half the proposals are what defaults are chosen among, and the others are evolution's.
class NearDefaultsToo final : public Strategy {
 public:
  NearDefaultsToo(const Workload& workload, const SpaceContext& context) {
    Schedule preferred(workload);
    built_in_space_with({})(preferred, context);
    near_ = {preferred.trace().decisions()};
    for (const Schedule& other : neighbours_of(preferred, context))
      near_.push_back(other.trace().decisions());
  }

  std::vector<Candidate> propose(Explorer& explorer, const Leads& leads, size_t count) override {
    if (!near_.empty()) waiting_ = explorer.expand(std::exchange(near_, {}));
    if (rounds_++ % 2 == 1) return evolution_->propose(explorer, leads, count);
    explorer.rank(waiting_);
    return waiting_.empty() ? evolution_->propose(explorer, leads, count) : waiting_;
  }

 private:
  std::vector<Decisions> near_;
  std::vector<Candidate> waiting_;
  std::unique_ptr<Strategy> evolution_ = make_evolution();
  int rounds_ = 0;
};

TuningTask heaviest_task(const char* model, const Target& target) {
  const Job job(model, {.target = target});
  PlanDecisions chains;
  for (const Alternative& alternative : job.plan().alternatives) {
    if (alternative.kind == Alternative::Kind::Chain) chains.insert(alternative.name);
  }
  return std::ranges::max(job.with_decisions(chains).tasks(), {},
                          [](const TuningTask& one) { return one.workload.flops(one.sizes); });
}

void measure(const std::filesystem::path& folder, const Target& target,
             std::span<char* const> models) {
  const LocalRunner process;
  RunnerPool runners(process.access());
  bool cold = false;
  for (const char* model : models) {
    TuningTask task = heaviest_task(model, target);
    task.cold_weights = cold = !cold;
    TuningSetup setup{{.trials = trials}, target};
    setup.make_strategy = [&] {
      return std::make_unique<NearDefaultsToo>(task.workload,
                                               SpaceContext{target, task.sizes, cold});
    };
    setup.on_notice = [](const std::string& notice) { fmt::print(stderr, "{}\n", notice); };
    DatabaseWriter writer(folder / (cold ? "cold" : "warm"));
    RunnerMeasurer measurer(runners, target);
    const TuningSummary summary = tune_tasks({task}, setup, {}, writer, measurer);
    fmt::print(stderr, "{}: {:.2f}x in {:.1f} s, {} failed\n", model, summary.tasks[0].gain,
               summary.elapsed_seconds, summary.failed);
  }
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    if (argc < 5) hone::fail("usage: measure_operators FOLDER TARGET THREADS MODEL.onnx...");
    const int threads = hone::parse_number<int>(argv[3]).value_or(0);
    if (threads < 1) hone::fail("{} is no number of threads", argv[3]);
    hone::measure(argv[1], hone::resolve_target(argv[2], threads), {argv + 4, argv + argc});
    return 0;
  } catch (const hone::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
