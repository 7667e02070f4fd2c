// Whatever happens while a compiled model is being replaced, the old one or a new one loads.
#include "hone/runtime/model.h"
#include "stepped_fixture.h"

namespace hone {
namespace {

using namespace testing;
namespace fs = std::filesystem;

/// The calls by which other processes see a model change.
constexpr const char* renames = "rename renameat rmdir";

class Replacement : public SteppedTest {
 protected:
  Replacement() {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      models_.push_back(dense_layer(3, 4, 5, seed));
      models_.back().onnx().save(sources_ / fmt::format("{}.onnx", seed));
    }
    tune_json(compiling(0, sources_ / "model.so"));
    restore();
  }

  [[nodiscard]] Arguments compiling(int model, const std::string& library = "model.so") const {
    return {"compile", sources_ / fmt::format("{}.onnx", model), "-o", library};
  }

  /// Leaves model 0 in the folder, and nothing else.
  void restore() {
    for (const std::string& name : folder.names()) fs::remove_all(folder / name);
    copy_old_model();
  }
  void copy_old_model() {
    for (const char* name : {"model.so", "model.weights"}) {
      fs::copy_file(sources_ / name, folder / name, fs::copy_options::overwrite_existing);
    }
  }

  /// Which of the models it computes. Throws if it does not load.
  int loaded(const std::string& library = "model.so") {
    Context context(Model(folder / library), 1);
    for (int i = 0; i < std::ssize(models_); ++i) {
      const std::vector<Array> results = context.run({{models_[i].inputs().at(0).array}});
      if (models_[i].error_of(results) <= CheckedModel::rounding) return i;
    }
    fail("it computes none of the models");
  }

  void expect_only_what_is_shipped() {
    EXPECT_THAT(folder.names(), ElementsAre("model.so", "model.weights"));
    EXPECT_THAT(temporary.names(), IsEmpty());
  }

  /// Leaves the library of model 1 beside the weights of model 0.
  void kill_between_the_two_files() {
    ASSERT_TRUE(start_stepped(compiling(1), "renameat").advance());
  }

 private:
  ScratchFolder sources_;
  std::vector<CheckedModel> models_;
};

TEST_F(Replacement, AfterAKillAtAnyStepAModelLoadsAndTheNextRunClearsUp) {
  std::set<int> survivors;
  for (int step = 0; start_stepped(compiling(1)).advance(step); ++step) {
    SCOPED_TRACE(step);
    survivors.insert(loaded());
    tune_json(compiling(0));
    EXPECT_EQ(loaded(), 0);
    expect_only_what_is_shipped();
  }
  EXPECT_THAT(survivors, ElementsAre(0, 1));
}

TEST_F(Replacement, AFailureAtAnyStepLeavesTheOldFilesOrSaysWhatItLeft) {
  int failures = 0;
  for (int step = 0; const auto outcome = tune_with_failure(compiling(1), step); ++step) {
    SCOPED_TRACE(*outcome);
    ASSERT_THAT(outcome->status, AnyOf(0, 1));
    if (outcome->err.find("the new model loads") != std::string::npos) {
      EXPECT_EQ(loaded(), 1);
    } else {
      if (outcome->status != 0) {
        ++failures;
        EXPECT_THAT(folder.names(), ElementsAre("model.so", "model.weights"));
      }
      fs::remove_all(folder / ".model.hone-stage");
      EXPECT_EQ(loaded(), outcome->status == 0 ? 1 : 0);
    }
    restore();
  }
  EXPECT_GT(failures, 0);
}

TEST_F(Replacement, AKilledReplacementIsFinishedSafelyStepByStep) {
  kill_between_the_two_files();
  Stepped next = start_stepped(compiling(2));
  while (next.advance()) EXPECT_THAT(loaded(), AnyOf(1, 2));
  EXPECT_EQ(next.finish(), 0);
  EXPECT_EQ(loaded(), 2);
  expect_only_what_is_shipped();
}

TEST_F(Replacement, AKilledReplacementLoadsThroughLinks) {
  kill_between_the_two_files();
  fs::create_symlink("model.so", folder / "latest.so");
  fs::create_symlink("model.weights", folder / "latest.weights");
  EXPECT_EQ(loaded("latest.so"), 1);
}

TEST_F(Replacement, AModelThatTheUserPutBackAfterAKillStaysWhole) {
  kill_between_the_two_files();
  copy_old_model();
  Stepped next = start_stepped(compiling(2));
  while (next.advance()) EXPECT_THAT(loaded(), AnyOf(0, 2));
  EXPECT_EQ(next.finish(), 0);
  expect_only_what_is_shipped();
}

// A process that stands before a step has left what it would have if it were killed there.
TEST_F(Replacement, TwoAtOnceMayOvertakeEachOtherAnywhere) {
  for (int lead = 0, last_lead = INT32_MAX; lead <= last_lead; ++lead) {
    for (int overtaking = 0, last = INT32_MAX; overtaking <= last; ++overtaking) {
      SCOPED_TRACE(fmt::format("after {} and {} steps", lead, overtaking));
      Stepped first = start_stepped(compiling(1), renames);
      if (!first.advance(lead)) last_lead = lead;
      Stepped second = start_stepped(compiling(2), renames);
      if (!second.advance(overtaking)) last = overtaking;
      for (Stepped* compilation : {&first, &second}) {
        do ASSERT_NO_THROW(loaded());
        while (compilation->advance());
        EXPECT_EQ(compilation->finish(), 0);
      }
      EXPECT_THAT(loaded(), AnyOf(1, 2));
      expect_only_what_is_shipped();
      restore();
    }
  }
}

TEST_F(Replacement, ThreeAtOnceMayTakeTurnsInAnyOrder) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::string calls = std::string(renames) + " fsync";
    std::array compilations{start_stepped(compiling(1), calls), start_stepped(compiling(2), calls),
                            start_stepped(compiling(3), calls)};
    while (std::ranges::any_of(compilations, &Stepped::is_alive)) {
      compilations.at(random.below(3)).advance();
      ASSERT_NO_THROW(loaded());
    }
    for (Stepped& compilation : compilations) EXPECT_EQ(compilation.finish(), 0);
    EXPECT_NE(loaded(), 0);
    expect_only_what_is_shipped();
    restore();
  }
}

TEST_F(Replacement, ALoadMayBeOvertakenAtAnyStep) {
  for (int before = 0, last_before = INT32_MAX; before <= last_before; ++before) {
    for (int opened = 0, last = INT32_MAX; opened <= last; ++opened) {
      for (const int meanwhile : {1, INT32_MAX}) {
        SCOPED_TRACE(fmt::format("after {}, {} and {} steps", before, opened, meanwhile));
        Stepped compilation = start_stepped(compiling(1), "renameat");
        if (!compilation.advance(before)) last_before = before;
        Stepped load = start_stepped({"run", "model.so"}, "open");
        if (!load.advance(opened)) last = opened;
        compilation.advance(meanwhile);
        EXPECT_EQ(load.finish(), 0) << messages();
        compilation.kill();
        restore();
      }
    }
  }
}

}  // namespace
}  // namespace hone
