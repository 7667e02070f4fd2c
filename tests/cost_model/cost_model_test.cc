#include "hone/cost_model.h"

#include <gmock/gmock.h>

#include <cmath>
#include <stdexcept>

#include "hone/cost_model/guarded.h"
#include "hone/random.h"

namespace hone {
namespace {

using testing::ElementsAre;
using Machine = double (*)(const Features&);

Features random_features(double size, Random& random) {
  Features features;
  features.events.set(Event::VectorOperation, size);
  features.events.set(Event::L1Miss, size * random.unit());
  features.events.set(Event::Spill, size * random.unit());
  features.traits.set(Trait::HotAccumulators, static_cast<double>(random.between(1, 24)));
  return features;
}

/// Its prices are far from the priors: misses are dear and spills are free.
double linear_machine(const Features& features) {
  return features.events[Event::VectorOperation] + 4 * features.events[Event::L1Miss];
}

/// No sum of prices describes it.
double quirky_machine(const Features& features) {
  return linear_machine(features) * (features.traits[Trait::HotAccumulators] > 12 ? 3 : 1);
}

/// Four tasks that differ in size and in their unit of time.
void train(CostModel& model, Machine machine) {
  Random random(1);
  std::vector<Observation> observations;
  for (size_t i = 0; i < 400; ++i) {
    const size_t task = i % 4;
    const double size = 1e5 * std::pow(7, task);
    const Features features = random_features(size, random);
    const double noise = 1 + 0.02 * random.unit();
    observations.push_back({task, features, machine(features) * noise / std::pow(50, task)});
  }
  model.learn(observations);
}

/// The share of pairs that `model` orders correctly, in a task that it has not seen.
double pairs_in_order(CostModel& model, Machine machine) {
  Random random(2);
  std::vector<Features> unseen(200);
  for (Features& features : unseen) features = random_features(3e6, random);
  const std::vector<double> times = model.predict(unseen);
  double right = 0;
  for (size_t i = 0; i < unseen.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      right += (times[i] < times[j]) == (machine(unseen[i]) < machine(unseen[j])) ? 1 : 0;
    }
  }
  return right / (200 * 199 / 2.0);
}

TEST(AnalyticModel, FitsItsPricesToRatiosWithinTasks) {
  const auto model = make_analytic_model();
  EXPECT_LT(pairs_in_order(*model, linear_machine), 0.7);
  train(*model, linear_machine);
  EXPECT_GT(pairs_in_order(*model, linear_machine), 0.98);
}

TEST(AnalyticModel, NeverPaysForWork) {
  const auto model = make_analytic_model();
  train(*model, [](const Features& features) -> double {
    return 2 * features.events[Event::VectorOperation] - features.events[Event::Spill];
  });
  Features spilling;
  spilling.events.set(Event::Spill, 1e6);
  const std::vector<double> times = model->predict(std::vector{Features{}, spilling});
  EXPECT_GT(times[0], 0);
  EXPECT_GE(times[1], times[0]);
}

TEST(BoostedModel, LearnsWhatPricesCannotExpress) {
  const auto analytic = make_analytic_model();
  const auto boosted = make_boosted_model();
  train(*analytic, quirky_machine);
  train(*boosted, quirky_machine);
  EXPECT_LT(pairs_in_order(*analytic, quirky_machine), 0.8);
  EXPECT_GT(pairs_in_order(*boosted, quirky_machine), 0.95);
  EXPECT_TRUE(boosted->predict({}).empty());
}

struct ScriptedModel : CostModel {
  explicit ScriptedModel(std::vector<double> answer) : answer(std::move(answer)) {}
  void learn(std::span<const Observation> observations) override {
    if (observations.empty()) throw std::runtime_error("nothing to learn");
    for (const Observation& seen : observations) answer.push_back(seen.time);
  }
  std::vector<double> predict(std::span<const Features> /*candidates*/) override { return answer; }
  std::vector<double> answer;
};

class GuardedModel : public testing::Test {
 protected:
  std::unique_ptr<CostModel> guard(const std::vector<double>& answer) {
    return guarded(std::make_unique<ScriptedModel>(answer),
                   [this](const std::string& reason) { reasons.push_back(reason); });
  }
  std::vector<std::string> reasons;
  std::vector<Features> two{2};
};

TEST_F(GuardedModel, PassesOnOnlyRealTimes) {
  const auto model = guard({});
  std::vector<Observation> observations;
  for (const double time : {3.0, 0.0, -1.0, HUGE_VAL, std::nan(""), 5.0}) {
    observations.push_back({.time = time});
  }
  model->learn(observations);
  EXPECT_THAT(model->predict(two), ElementsAre(3, 5));
  EXPECT_TRUE(reasons.empty());
}

TEST_F(GuardedModel, ReportsAFailureOnceAndThenRanksAllAlike) {
  const auto model = guard({3, 5});
  model->learn({});
  model->learn({});
  EXPECT_THAT(model->predict(two), ElementsAre(1, 1));
  EXPECT_THAT(reasons, ElementsAre("nothing to learn"));
}

TEST_F(GuardedModel, TakesNonsenseForAFailure) {
  EXPECT_THAT(guard({3, std::nan("")})->predict(two), ElementsAre(1, 1));
  EXPECT_THAT(guard({3})->predict(two), ElementsAre(1, 1));
  EXPECT_EQ(reasons.size(), 2);
}

}  // namespace
}  // namespace hone
