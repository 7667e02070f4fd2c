// What tuning records is what compilation looks for, whichever operands are constant or shared.
#include <set>

#include "driver_fixture.h"
#include "hone/driver/tune.h"

namespace hone {
namespace {

using namespace testing;

class Keys : public DriverTest {
 protected:
  /// Tunes briefly, then compiles strictly and checks the results.
  Compilation tune_and_check(const CheckedModel& model) {
    const TuningSummary summary = tune(job_of(model), {.trials = 2});
    EXPECT_EQ(summary.wrong + summary.failed, 0);
    Compilation compilation = compile_and_check(model, /*strict=*/true);
    EXPECT_THAT(compilation.kernels, Each(testing::Field(&CompiledKernel::from_database, true)));
    return compilation;
  }

  void expect_no_layout_freedom(const CheckedModel& model) {
    const Job job = job_of(model);
    ASSERT_THAT(job.tasks(), SizeIs(1));
    EXPECT_THAT(job.tasks()[0].workload.operands(),
                Each(testing::Field(&Operand::layout_free, false)));
    EXPECT_THAT(tune_and_check(model).kernels.at(0).rewritten, IsEmpty());
  }

  /// One kernel call, which is given the packed weight and not the original.
  void expect_packed_at_compile_time(const CheckedModel& model) {
    EXPECT_THAT(compile_and_check(model).kernels,
                ElementsAre(FieldsAre(_, _, ElementsAre(1), std::nullopt)));
    const Manifest manifest = Model(library).manifest();
    ASSERT_THAT(manifest.calls, SizeIs(1));
    EXPECT_EQ(manifest.calls[0].arguments.at(1).space, Manifest::Space::None);
    EXPECT_EQ(manifest.calls[0].arguments.back().space, Manifest::Space::Weights);
    tune_and_check(model);
  }

  std::set<std::string> keys_of(const CheckedModel& model) {
    const Job job = job_of(model);
    std::set<std::string> keys;
    for (const TuningTask& task : job.tasks()) keys.insert(task.workload.key());
    return keys;
  }
};

TEST_F(Keys, AVariableRightOperandIsNotLayoutFree) {
  CheckedModel model;
  const auto a = model.input({3, 9, 20}, DType::U8);
  model.output(model.matmul(a, model.input({3, 20, 17}, DType::I8)));
  expect_no_layout_freedom(model);

  options.target = resolve_target("aws/cpu/c5.12xlarge", 24);
  options.database.reset();  // this machine's records may be compatible
  EXPECT_THAT(compile(job_of(model), {library}).kernels,
              ElementsAre(FieldsAre(false, 0, IsEmpty(), std::nullopt)));
}

TEST_F(Keys, OneTensorMayBeBothOperands) {
  CheckedModel model;
  const auto x = model.input({2, 11, 11});
  model.output(model.matmul(x, x));
  expect_no_layout_freedom(model);
}

TEST_F(Keys, AConstantWeightIsRewrittenAtCompileTime) {
  CheckedModel model;
  const auto x = model.input({32, 48});
  model.output(model.matmul(x, model.constant({48, 96})));
  expect_packed_at_compile_time(model);
}

TEST_F(Keys, SoIsAWeightBehindATranspose) {
  CheckedModel model;
  const auto x = model.input({32, 48});
  model.output(model.matmul(x, model.transpose(model.constant({96, 48}))));
  expect_packed_at_compile_time(model);
}

TEST_F(Keys, EachUseOfASharedWeightHasItsOwnLayoutAndTheOriginalStaysWhole) {
  CheckedModel model;
  const auto weight = model.constant({40, 72});
  model.output(model.matmul(model.input({16, 40}), weight));
  model.output(model.matmul(model.input({16, 72}), model.transpose(weight)));
  model.output(model.add(model.input({40, 72}), weight));
  model.output(weight);
  const std::vector<CompiledKernel> kernels = compile_and_check(model).kernels;
  EXPECT_EQ(std::ranges::count(kernels, std::vector{1}, &CompiledKernel::rewritten), 2);
  tune_and_check(model);
}

TEST_F(Keys, OneConvolutionWeightFoldsIntoTwoNorms) {
  CheckedModel model;
  const auto weight = model.constant({24, 5, 3, 3});
  for (int i = 0; i < 2; ++i) {
    model.output(model.batch_norm(model.conv(model.input({1, 5, 9, 9}), weight)));
  }
  tune_and_check(model);
}

TEST_F(Keys, OneLayoutOfOneWeightIsStoredOnce) {
  const auto weights_bytes = [&](int uses) {
    CheckedModel model;
    const auto weight = model.constant({48, 96});
    for (int i = 0; i < uses; ++i) {
      const auto product = model.matmul(model.input({32, 48}), weight);
      model.output(i == 2 ? model.relu(product) : product);  // another task, with the same tiles
    }
    compile_and_check(model);
    return Model(library).manifest().weights_bytes;
  };
  EXPECT_EQ(weights_bytes(3), weights_bytes(1));
  EXPECT_LT(weights_bytes(1), 2 * 48 * 96 * 4);
}

TEST_F(Keys, NamesOrderAndTrainingChangeNoKey) {
  const auto two_branches = [](CheckedModel model, bool reversed) {
    for (int branch = 0; branch < 2; ++branch) {
      const int64_t width = (branch == 0) == reversed ? 8 : 24;
      const auto x = model.input({4, 16});
      model.output(model.relu(model.matmul(x, model.constant({16, width}))));
    }
    return model;
  };
  const CheckedModel tuned = two_branches(CheckedModel(1, "before"), false);
  const CheckedModel retrained = two_branches(CheckedModel(2, "after"), true);
  EXPECT_EQ(keys_of(tuned), keys_of(retrained));
  tune_and_check(tuned);
  compile_and_check(retrained, /*strict=*/true);
}

TEST_F(Keys, ShapeTypeAndConstancyEachChangeTheKey) {
  std::set<std::string> keys;
  const auto add_product = [&](int64_t rows, DType type, bool constant) {
    CheckedModel model;
    const auto x = model.input({rows, 8}, type);
    model.output(
        model.matmul(x, constant ? model.constant({8, 8}, type) : model.input({8, 8}, type)));
    keys.merge(keys_of(model));
  };
  add_product(4, DType::F32, true);
  add_product(5, DType::F32, true);
  add_product(4, DType::F64, true);
  add_product(4, DType::F32, false);
  EXPECT_THAT(keys, SizeIs(4));
}

}  // namespace
}  // namespace hone
