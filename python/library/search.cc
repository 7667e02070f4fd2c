#include "library/search.h"

namespace hone::python {
namespace {

/// Python may keep it after the call for which it was lent.
class LentExplorer final : public Explorer {
 public:
  explicit LentExplorer(Explorer& lender) : lender(&lender), random_(lender.random().next()) {}

  std::vector<Candidate> expand(const std::vector<Decisions>& decisions) override {
    return own().expand(decisions);
  }
  std::vector<Candidate> enumerate(size_t count) override { return own().enumerate(count); }
  void rank(std::vector<Candidate>& candidates) override { own().rank(candidates); }
  Random& random() override { return random_; }

  Explorer* lender;

 private:
  [[nodiscard]] Explorer& own() const {
    if (lender == nullptr) fail("an explorer serves only the call of propose that was given it");
    return *lender;
  }

  Random random_;
};

/// With no object, it is the base of a class that Python derives.
class PythonStrategy final : public Strategy {
 public:
  explicit PythonStrategy(nb::object object = {}) : object_(std::move(object)) {}

  std::vector<Candidate> propose(Explorer& explorer, const Leads& leads, size_t count) override {
    if (!object_) fail("a strategy must define propose");
    const nb::object lent = nb::cast(LentExplorer(explorer));
    const auto take_back = [](LentExplorer* own) { own->lender = nullptr; };
    const std::unique_ptr<LentExplorer, decltype(take_back)> loan(nb::inst_ptr<LentExplorer>(lent),
                                                                  take_back);
    return result_as<std::vector<Candidate>>(call(object_.attr("propose"), lent, leads, count),
                                             "a list of candidates");
  }

 private:
  nb::object object_;
};

class PythonCostModel final : public CostModel {
 public:
  explicit PythonCostModel(nb::object object = {}) : object_(std::move(object)) {}

  void learn(std::span<const Observation> observations) override {
    if (object_) ask("learn", observations);
  }
  std::vector<double> predict(std::span<const Features> candidates) override {
    if (!object_) fail("a cost model must define predict");
    return result_as<std::vector<double>>(ask("predict", candidates), "a list of times");
  }

 private:
  /// After a refusal the search goes on unguided. Ctrl-C must still end it.
  template <class Item>
  nb::object ask(const char* method, std::span<const Item> items) try {
    return object_.attr(method)(std::vector(items.begin(), items.end()));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Refusal(nb::repr(error.value()).c_str());
  }

  nb::object object_;
};

template <class Name>
std::map<Name, float> as_map(const Tally<Name>& tally) {
  std::map<Name, float> values;
  for (const float value : tally.values) values.emplace(static_cast<Name>(values.size()), value);
  return values;
}

void define_cost_models(nb::module_& module) {
  define_enumeration<Event>(module);
  define_enumeration<Trait>(module);
  define_class<Features>(module)
      .def_prop_ro("events", [](const Features& self) { return as_map(self.events); })
      .def_prop_ro("traits", [](const Features& self) { return as_map(self.traits); });
  define_class<Observation>(module)
      .def_ro("task", &Observation::task)
      .def_ro("features", &Observation::features)
      .def_ro("time", &Observation::time);
  define_class<CostModel, PythonCostModel>(module)
      .def(nb::init<>())
      .def(
          "learn",
          [](CostModel& self, const std::vector<Observation>& observations) {
            self.learn(observations);
          },
          "observations"_a, comment_on("void learn("))
      .def(
          "predict",
          [](CostModel& self, const std::vector<Features>& candidates) {
            return self.predict(candidates);
          },
          "candidates"_a, comment_on("> predict("));
  module.def("features_of", &features_of, "schedule"_a, "context"_a, comment_on(" features_of("))
      .def("make_analytic_model", &make_analytic_model, comment_on(" make_analytic_model("))
      .def("make_trained_model", &make_trained_model, comment_on(" make_trained_model("))
      .def("make_boosted_model", &make_boosted_model, comment_on(" make_boosted_model("));
}

std::unique_ptr<Strategy> evolution_by(
    const std::vector<Function<Decisions(Trace, Random)>>& functions) {
  std::vector<Mutator> mutators;
  mutators.reserve(functions.size());
  for (const nb::callable& function : functions) {
    mutators.emplace_back([function](const Trace& parent, Random& random) {
      return result_as<Decisions>(call(function, parent, Random(random.next())),
                                  "a dictionary of decisions");
    });
  }
  return mutators.empty() ? make_evolution() : make_evolution(mutators);
}

void define_strategies(nb::module_& module) {
  define_class<Candidate>(module)
      .def_ro("trace", &Candidate::trace)
      .def_ro("hash", &Candidate::hash)
      .def_ro("features", &Candidate::features)
      .def_ro("predicted", &Candidate::predicted, comment_on("double predicted"));
  define_class<Leads>(module)
      .def_ro("fastest", &Leads::fastest, comment_on("> fastest;"))
      .def_ro("borrowed", &Leads::borrowed, comment_on("> borrowed;"));
  nb::class_<LentExplorer>(module, "Explorer", comment_on_type("Explorer"))
      .def("expand", &LentExplorer::expand, "decisions"_a, comment_on("> expand("))
      .def("enumerate", &LentExplorer::enumerate, "count"_a, comment_on("> enumerate("))
      .def(
          "rank",
          [](LentExplorer& self, std::vector<Candidate> candidates) {
            self.rank(candidates);
            return candidates;
          },
          "candidates"_a, comment_on("void rank("))
      .def_prop_ro("random", &LentExplorer::random);
  define_class<Strategy, PythonStrategy>(module)
      .def(nb::init<>())
      .def(
          "propose",
          [](Strategy& self, LentExplorer& explorer, const Leads& leads, size_t count) {
            return self.propose(explorer, leads, count);
          },
          "explorer"_a, "leads"_a, "count"_a, comment_on("> propose("));
  module.def("mutate", &mutate, "parent"_a, "random"_a, comment_on("Decisions mutate("))
      .def("make_evolution", evolution_by, "mutators"_a = nb::tuple(),
           comment_on("> make_evolution("))
      .def("make_random_search", &make_random_search, comment_on("> make_random_search("))
      .def("make_exhaustive_search", &make_exhaustive_search,
           comment_on("> make_exhaustive_search("));
}

}  // namespace

std::unique_ptr<Strategy> strategy_of(nb::object object) {
  return std::make_unique<PythonStrategy>(std::move(object));
}
std::unique_ptr<CostModel> cost_model_of(nb::object object) {
  return std::make_unique<PythonCostModel>(std::move(object));
}

void define_search(nb::module_& module) {
  define_cost_models(module);
  define_strategies(module);
}

}  // namespace hone::python
