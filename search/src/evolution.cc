#include <algorithm>
#include <cmath>
#include <utility>

#include "hone/core/fail.h"
#include "hone/search.h"

namespace hone {
namespace {

// Scoring a candidate costs about a thirtieth of measuring it. These sizes keep breeding to a
// fraction of each round.
constexpr size_t population_size = 48;
constexpr size_t first_immigrants = 48;
constexpr size_t later_immigrants = 4;
constexpr int generations = 3;
constexpr size_t children_per_proposal = 2;
constexpr double crossover_chance = 0.25;
/// The share of proposals that are neighbours of the best schedule, whatever the cost model
/// prefers.
constexpr double descent_share = 1.0 / 3;
/// A neighbour waits while it is expected to be this much slower than the whole population.
constexpr double far_behind = 2;
/// How often a proposal ignores the cost model, which learns only from what is measured.
constexpr double blind_chance = 0.05;

/// A position below `count`, more often an early one.
size_t favour_first(size_t count, Random& random) {
  return static_cast<size_t>(random.unit() * random.unit() * static_cast<double>(count));
}

int64_t other_option(const Sample& sample, Random& random) {
  const size_t count = sample.options.size();
  const auto at =
      static_cast<size_t>(std::ranges::find(sample.options, sample.value) - sample.options.begin());
  if (random.chance(0.4)) return sample.options[(at + 1 + random.below(count - 1)) % count];
  const bool up = at == 0 || (at + 1 < count && random.chance(0.5));
  return sample.options[up ? at + 1 : at - 1];
}

Decisions cross(const Trace& mother, const Trace& father, Random& random) {
  Decisions child = mother.decisions();
  for (const auto& [name, value] : father.decisions()) {
    if (!child.contains(name) || random.chance(0.5)) child[name] = value;
  }
  return child;
}

bool differ_in_one_decision(const Trace& a, const Trace& b) {
  const Decisions others = b.decisions();
  return std::ranges::count_if(a.decisions(), [&](const auto& decision) {
           const auto other = others.find(decision.first);
           return other == others.end() || other->second != decision.second;
         }) <= 1;
}

/// Adds those of `newcomers` that `group` lacks.
void admit(std::vector<Candidate>& group, std::vector<Candidate> newcomers) {
  for (Candidate& newcomer : newcomers) {
    if (std::ranges::count(group, newcomer.hash, &Candidate::hash) == 0) {
      group.push_back(std::move(newcomer));
    }
  }
}

class Evolution final : public Strategy {
 public:
  explicit Evolution(std::vector<Mutator> mutators) : mutators_(std::move(mutators)) {}

  std::vector<Candidate> propose(Explorer& explorer, const Leads& leads, size_t count) override {
    select(explorer, immigrants(leads));
    for (int generation = 0; generation < generations; ++generation) {
      std::vector<Decisions> children(children_per_proposal * count);
      for (Decisions& child : children) child = breed(leads, explorer.random());
      select(explorer, children);
    }
    std::vector<Candidate> chosen = descend(explorer, leads.fastest.front(), count);
    admit(chosen, blind_draws(explorer, count - chosen.size()));
    add_most_promising(chosen, count);
    // Breeding finds nothing new only in a space that is nearly used up.
    return chosen.empty() ? explorer.enumerate(count) : chosen;
  }

 private:
  /// Random points, whose decisions are all missing, and the borrowed ones.
  [[nodiscard]] std::vector<Decisions> immigrants(const Leads& leads) const {
    std::vector<Decisions> arrivals(population_.empty() ? first_immigrants : later_immigrants);
    for (Decisions borrowed : leads.borrowed) {
      borrowed.merge(leads.fastest.front().decisions());
      arrivals.push_back(std::move(borrowed));
    }
    return arrivals;
  }

  void select(Explorer& explorer, const std::vector<Decisions>& newcomers) {
    admit(population_, explorer.expand(newcomers));
    explorer.rank(population_);
    population_.resize(std::min(population_.size(), population_size));
  }

  const Trace& parent(const Leads& leads, Random& random) const {
    if (population_.empty() || random.chance(0.5)) {
      return leads.fastest[favour_first(leads.fastest.size(), random)];
    }
    return population_[favour_first(population_.size(), random)].trace;
  }

  Decisions breed(const Leads& leads, Random& random) const {
    const Trace& mother = parent(leads, random);
    if (random.chance(crossover_chance)) return cross(mother, parent(leads, random), random);
    return mother.samples().empty() ? Decisions() : random.pick(mutators_)(mother, random);
  }

  /// Coordinate descent: each neighbour of `best` is tried sooner or later, the most promising
  /// first.
  std::vector<Candidate> descend(Explorer& explorer, const Trace& best, size_t count) {
    if (const std::string hash = best.hash(); std::exchange(centre_, hash) != hash) {
      std::vector<Decisions> steps = single_steps(best);
      for (Decisions& step : steps) step.merge(best.decisions());
      neighbours_ = explorer.expand(steps);
    }
    explorer.rank(neighbours_);
    const auto steps = std::lround(descent_share * static_cast<double>(count));
    std::vector<Candidate> chosen(neighbours_.begin(),
                                  neighbours_.begin() + std::min(steps, std::ssize(neighbours_)));
    std::erase_if(chosen, [&](const Candidate& one) {
      return !population_.empty() && one.predicted > far_behind * population_.back().predicted;
    });
    return chosen;
  }

  static std::vector<Candidate> blind_draws(Explorer& explorer, size_t proposals) {
    std::vector<Decisions> blind;
    for (size_t i = 0; i < proposals; ++i) {
      if (explorer.random().chance(blind_chance)) blind.emplace_back();
    }
    return explorer.expand(blind);
  }

  /// Candidates that differ in one decision tend to run alike, so a second one of such twins is
  /// taken only when nothing else is left.
  void add_most_promising(std::vector<Candidate>& chosen, size_t count) const {
    for (const bool allow_twins : {false, true}) {
      for (const Candidate& candidate : population_) {
        if (chosen.size() >= count) return;
        const auto is_twin = [&](const Candidate& other) {
          return differ_in_one_decision(candidate.trace, other.trace);
        };
        if (allow_twins || std::ranges::none_of(chosen, is_twin)) admit(chosen, {candidate});
      }
    }
  }

  std::vector<Mutator> mutators_;
  /// The most promising candidates not yet measured, best first.
  std::vector<Candidate> population_;
  /// The hash of the best schedule, and the unmeasured candidates one step from it.
  std::string centre_;
  std::vector<Candidate> neighbours_;
};

}  // namespace

Decisions mutate(const Trace& parent, Random& random) {
  Decisions decisions = parent.decisions();
  std::vector<Sample> open = parent.samples();
  std::erase_if(open, [](const Sample& sample) { return sample.options.size() < 2; });
  for (bool again = !open.empty(); again; again = random.chance(0.35)) {
    const Sample& sample = random.pick(open);
    decisions[sample.decision] = other_option(sample, random);
  }
  return decisions;
}

std::unique_ptr<Strategy> make_evolution(std::vector<Mutator> mutators) {
  if (mutators.empty()) fail<UsageError>("evolution needs at least one mutator");
  return std::make_unique<Evolution>(std::move(mutators));
}

}  // namespace hone
