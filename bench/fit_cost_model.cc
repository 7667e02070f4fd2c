// fit_cost_model TREES.ubj FOLDER...: trains the cost model on what measure_operators has recorded
// in each folder, and writes its trees. First it says how trees do on what they were not trained
// on.
#include <map>

#include "hone/core/fail.h"
#include "hone/core/output_file.h"
#include "hone/core/parallel.h"
#include "hone/cost_model/training.h"
#include "hone/ir/parser.h"
#include "hone/search/observations.h"
#include "hone/space/neighbours.h"
#include "hone/target/names.h"
#include "rank_correlation.h"

namespace hone {
namespace {

struct Operator {
  /// The folder and the target.
  std::string setting;
  size_t number = 0;
  std::vector<Observation> measured;
  /// What the rules prefer, and then those of its neighbours that were measured.
  std::vector<Observation> near_default;
};

Operator load_operator(const Database& database, const std::string& key, bool cold) {
  const Record& first = database.records(key).front();
  const SpaceContext context{resolve_target(first.target, first.threads), {}, cold};
  Operator loaded{.setting = first.target,
                  .measured = recorded_observations(database, key, "", context, SIZE_MAX)};
  Schedule preferred(parse_workload(database.workloads().at(key).text));
  built_in_space_with({})(preferred, context);
  const auto add_if_measured = [&](const Schedule& schedule) {
    if (std::ranges::count(database.records(key), schedule.trace().hash(), &Record::hash) == 0)
      return;
    const Features features = features_of(schedule, context);
    const auto same = std::ranges::find_if(loaded.measured, [&](const Observation& seen) {
      return seen.features.events.values == features.events.values &&
             seen.features.traits.values == features.traits.values;
    });
    if (same != loaded.measured.end()) loaded.near_default.push_back(*same);
  };
  add_if_measured(preferred);
  if (loaded.near_default.empty()) return loaded;
  std::ranges::for_each(neighbours_of(preferred, context), add_if_measured);
  return loaded;
}

std::vector<Operator> load_operators(std::span<char* const> folders) {
  std::vector<Operator> operators;
  for (const std::filesystem::path folder : folders) {
    for (const bool cold : {false, true}) {
      const Database database = Database::load(folder / (cold ? "cold" : "warm"));
      const std::vector<std::string> keys = database.keys();
      const size_t first = operators.size();
      operators.resize(first + keys.size());
      parallel_for(keys.size(), [&](size_t i) {
        Operator& one = operators[first + i] = load_operator(database, keys[i], cold);
        one.setting = fmt::format("{} on {}", one.setting, folder.filename().string());
        one.number = first + i;
        for (Observation& seen : one.measured) seen.task = one.number;
      });
    }
  }
  std::erase_if(operators, [](const Operator& one) { return one.measured.size() < 10; });
  return operators;
}

std::string train_on(const std::vector<Operator>& operators,
                     const std::function<bool(const Operator&)>& is_left_out) {
  std::vector<Observation> observations;
  for (const Operator& one : operators) {
    if (!is_left_out(one)) std::ranges::copy(one.measured, std::back_inserter(observations));
  }
  return train_correction(observations);
}

std::vector<double> predictions(CostModel& model, const std::vector<Observation>& observations) {
  std::vector<Features> features;
  std::ranges::transform(observations, std::back_inserter(features), &Observation::features);
  return model.predict(features);
}

/// Means over operators.
class Score {
 public:
  void add(CostModel& model, const Operator& one) {
    std::vector<double> times;
    std::ranges::transform(one.measured, std::back_inserter(times), &Observation::time);
    correlations_ += rank_correlation(predictions(model, one.measured), times);
    ++operators_;
    if (one.near_default.empty()) return;
    std::vector<double> expected = predictions(model, one.near_default);
    expected.front() /= gain_over_rules;
    const auto chosen = std::ranges::min_element(expected) - expected.begin();
    gains_.push_back(one.near_default.front().time / one.near_default[chosen].time);
  }

  void print(std::string_view label) const {
    constexpr double noticeable = 1.03;
    const auto add_logarithm = [](double sum, double gain) { return sum + std::log(gain); };
    fmt::print(
        "{}: rank correlation {:.2f}; defaults {:.3f} as fast as the rules', {} faster and {} "
        "slower of {}\n",
        label, correlations_ / operators_,
        std::exp(std::accumulate(gains_.begin(), gains_.end(), 0.0, add_logarithm) /
                 static_cast<double>(gains_.size())),
        std::ranges::count_if(gains_, [](double gain) { return gain > noticeable; }),
        std::ranges::count_if(gains_, [](double gain) { return gain < 1 / noticeable; }),
        gains_.size());
  }

 private:
  double correlations_ = 0;
  double operators_ = 0;
  std::vector<double> gains_;
};

void print_scores(const std::vector<Operator>& operators) {
  constexpr size_t folds = 4;
  std::vector<std::string> trees(folds);
  parallel_for(folds, [&](size_t fold) {
    trees[fold] =
        train_on(operators, [&](const Operator& one) { return one.number % folds == fold; });
  });
  std::map<std::string, Score> scores;
  std::map<std::string, std::string> trees_without;
  for (const Operator& one : operators) trees_without.emplace(one.setting, "");
  for (const Operator& one : operators) {
    scores[one.setting + ", untrained"].add(*make_analytic_model(), one);
    scores[one.setting + ", trained on other operators"].add(
        *corrected(make_analytic_model(), trees[one.number % folds]), one);
    if (trees_without.size() == 1) continue;
    std::string& foreign = trees_without.at(one.setting);
    if (foreign.empty())
      foreign =
          train_on(operators, [&](const Operator& other) { return other.setting == one.setting; });
    scores[one.setting + ", trained elsewhere"].add(*corrected(make_analytic_model(), foreign),
                                                    one);
  }
  for (const auto& [label, score] : scores) score.print(label);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    if (argc < 3) hone::fail("usage: fit_cost_model TREES.ubj FOLDER...");
    const std::vector<hone::Operator> operators = hone::load_operators({argv + 2, argv + argc});
    hone::print_scores(operators);
    hone::PendingFile file(argv[1]);
    file.write(hone::train_on(operators, [](const hone::Operator&) { return false; }));
    file.commit();
    return 0;
  } catch (const hone::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
