// custom_cost_model MODEL.onnx: tunes with a cost model, a mutator, a filter and a progress display
// of its own.
#include <hone/compiler.h>

#include <algorithm>
#include <cmath>
#include <iostream>

using namespace hone;

/// Expects a candidate to take as long as the most similar one that has been measured.
class NearestNeighbour final : public CostModel {
 public:
  void learn(std::span<const Observation> observations) override {
    seen_.insert(seen_.end(), observations.begin(), observations.end());
  }

  std::vector<double> predict(std::span<const Features> candidates) override {
    std::vector<double> times;
    for (const Features& candidate : candidates) {
      const auto away = [&](const Observation& other) {
        return distance(candidate, other.features);
      };
      times.push_back(seen_.empty() ? 1 : std::ranges::min_element(seen_, {}, away)->time);
    }
    return times;
  }

 private:
  static double distance(const Features& a, const Features& b) {
    double sum = 0;
    for (const Event event : {Event::VectorOperation, Event::Load, Event::Store, Event::L1Miss}) {
      sum += std::abs(std::log1p(a.events[event]) - std::log1p(b.events[event]));
    }
    return sum;
  }

  std::vector<Observation> seen_;
};

/// Forgets one decision, which is then drawn afresh.
Decisions forget_one(const Trace& parent, Random& random) {
  Decisions decisions = parent.decisions();
  decisions.erase(random.pick(parent.samples()).decision);
  return decisions;
}

int main(int argc, char** argv) try {
  if (argc != 2) throw UsageError("usage: custom_cost_model MODEL.onnx");
  const TuningSummary summary = Compiler(argv[1]).tune({
      .trials = 12,
      .filter = [](const Schedule&,
                   const Features& features) { return features.events[Event::Spill] == 0; },
      .make_strategy = [] { return make_evolution({mutate, forget_one}); },
      .make_cost_model = [] { return std::make_unique<NearestNeighbour>(); },
      .on_progress =
          [](const TuningSummary& so_far) { std::cerr << "\r" << so_far.trials << " of 12 "; },
  });
  std::cout << "measured " << summary.trials << " candidates, of which " << summary.wrong
            << " were wrong\n";
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
