// Races of whole models, whose records claim what is not so.
#include "hone/driver/model_race.h"

#include "driver_fixture.h"
#include "hone/database/upkeep.h"
#include "hone/database/writer.h"
#include "hone/driver/report.h"
#include "hone/driver/show.h"

namespace hone {
namespace {

class WholeModel : public DriverTest {
 protected:
  /// Plain loops, which are tens of times slower than the default, are said to be faster.
  Trace claim_a_gain(int64_t factor, double ratio, const std::string& machine = "",
                     bool is_baseline = false) {
    Trace trace{{Split{{"t0", "i0"}, factor}}};
    const TuningTask task = job_of(model).tasks().at(0);
    Record record = make_record(task.workload.key(), options.target, trace);
    record.baseline = (is_baseline ? trace : Trace()).hash();
    record.baseline_ratio = ratio;
    record.seconds = 1e-5;
    record.confirmed = true;
    record.machine = machine;
    DatabaseWriter(*options.database)
        .append({record.key, task.name, task.workload.text()}, {{record}});
    return trace;
  }
  std::string compiled_trace(const CheckedModel& one) {
    return show(job_of(one), {0}, View::Trace).at(0);
  }

  RaceOutcome race() {
    Job job = job_of(model);
    return race_whole_model(job);
  }

  WholeModel() { options.target = resolve_target("native", 1); }

  CheckedModel model = dense_layer(96, 128, 96);
};

TEST_F(WholeModel, WithNoRecordItIsItsUntunedSelf) {
  EXPECT_EQ(race().speedup, Speedup{});
  EXPECT_TRUE(std::filesystem::is_empty(*options.database));
}

TEST_F(WholeModel, AScheduleThatSlowsItIsWithheld) {
  const std::string untuned = compiled_trace(model);
  const Trace slow = claim_a_gain(2, 0.5);
  ASSERT_EQ(compiled_trace(model), to_string(slow));
  EXPECT_THAT(report_page(job_of(model), ""), testing::HasSubstr("no whole model was raced"));

  EXPECT_EQ(race().speedup, Speedup{});
  compact_database(*options.database);
  EXPECT_EQ(compiled_trace(model), untuned);
  EXPECT_EQ(compiled_trace(dense_layer(96, 128, 96, /*seed=*/1)), untuned);
  EXPECT_TRUE(compile_and_check(model, /*strict=*/true).kernels.at(0).from_database);
  EXPECT_THAT(report_page(job_of(model), ""), testing::HasSubstr("as fast as the untuned model"));

  const Trace later = claim_a_gain(3, 0.4);
  EXPECT_EQ(compiled_trace(model), to_string(later));
}

TEST_F(WholeModel, ABaselineThatSlowsItIsWithheldToo) {
  const std::string untuned = compiled_trace(model);
  const Trace slow = claim_a_gain(2, 1, "", /*is_baseline=*/true);
  ASSERT_EQ(compiled_trace(model), to_string(slow));
  EXPECT_EQ(race().speedup, Speedup{});
  EXPECT_EQ(compiled_trace(model), untuned);
}

TEST_F(WholeModel, ItIsNotRacedAwayFromWhereItWasTuned) {
  const Trace slow = claim_a_gain(2, 0.5, "another machine");
  const RaceOutcome outcome = race();
  EXPECT_EQ(outcome.speedup, std::nullopt);
  EXPECT_THAT(outcome.obstacle, testing::HasSubstr("other machines"));
  EXPECT_EQ(compiled_trace(model), to_string(slow));
}

}  // namespace
}  // namespace hone
