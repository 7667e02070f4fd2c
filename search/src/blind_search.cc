// The strategies that learn nothing from their measurements.
#include "hone/search.h"

namespace hone {
namespace {

class ExhaustiveSearch final : public Strategy {
 public:
  std::vector<Candidate> propose(Explorer& explorer, const Leads& /*leads*/,
                                 size_t count) override {
    return explorer.enumerate(count);
  }
};

class RandomSearch final : public Strategy {
 public:
  std::vector<Candidate> propose(Explorer& explorer, const Leads& /*leads*/,
                                 size_t count) override {
    constexpr int attempts = 16;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      std::vector<Candidate> drawn = explorer.expand(std::vector<Decisions>(count));
      if (!drawn.empty()) return drawn;
    }
    // Draws find nothing new only in a space that is nearly used up.
    return explorer.enumerate(count);
  }
};

}  // namespace

std::unique_ptr<Strategy> make_random_search() { return std::make_unique<RandomSearch>(); }

std::unique_ptr<Strategy> make_exhaustive_search() { return std::make_unique<ExhaustiveSearch>(); }

}  // namespace hone
