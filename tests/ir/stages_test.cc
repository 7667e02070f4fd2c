// Reductions over tuples, scans and updates: what they mean, and what is refused.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "hone/ir/interpreter.h"
#include "hone/ir/parser.h"
#include "hone/ir/product.h"
#include "support/attention_workloads.h"
#include "support/error_of.h"
#include "support/onnx_builder.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(TupleReduction, CombinesItsFieldsTogether) {
  EXPECT_THAT(interpret(samples::arg_max(2, 4),
                        {array_of(DType::F32, {2, 4}, {1, 7, 7, 2, -3, -5, -4, -1})}),
              ElementsAre(array_of(DType::F32, {2}, {7, -1}), array_of(DType::I64, {2}, {1, 3})));
}

TEST(Scan, ReadsItsOwnLastStep) {
  const Array x = array_of(DType::F32, {2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(interpret(samples::running_sums({2, 3}, 1), {x})[0],
            array_of(DType::F32, {2, 3}, {2, 6, 12, 8, 18, 30}));
  EXPECT_EQ(interpret(samples::running_sums({2, 3}, 0), {x})[0],
            array_of(DType::F32, {2, 3}, {2, 4, 6, 10, 14, 18}));
}

TEST(Scan, TakesEachStepTogetherWithThoseThatItReads) {
  // The cell is 1, 3, 2 down the first column, and 2, 0, 1 down the second.
  const Array x = array_of(DType::F32, {3, 2}, {1, 2, 2, -2, -3, 0});
  const Array swap = array_of(DType::F32, {2, 2}, {0, 1, 1, 0});
  EXPECT_EQ(interpret(samples::recurrent_cell(3, 2), {x, swap})[0],
            array_of(DType::F32, {3, 2}, {0, 0, 1, 2, 3, 1}));
}

TEST(Update, MakesItsWritesInOrder) {
  const std::vector operands{array_of(DType::F32, {3, 1}, {10, 20, 30}),
                             array_of(DType::I32, {2, 2}, {2, 0, 2, 0}),
                             array_of(DType::F32, {2, 2, 1}, {1, 2, 3, 4})};
  EXPECT_EQ(interpret(samples::row_updates(3, 1, 2, Reducer::Last), operands)[0],
            array_of(DType::F32, {3, 1}, {8, 20, 6}));
  EXPECT_EQ(interpret(samples::row_updates(3, 1, 2, Reducer::Sum), operands)[0],
            array_of(DType::F32, {3, 1}, {22, 20, 38}));
}

TEST(Update, CountsAnOperationForEachWrite) {
  EXPECT_EQ(samples::histograms(3, 17, 1000).flops(), 3 * 17 + 3 * 1000);
}

TEST(StageVerifier, NamesTheRuleThatIsBroken) {
  for (const auto& [stages, rule] : std::vector<std::pair<std::string, std::string>>{
           {"t0: f32[4] at [i0] = t0[i0]", "neither an operand nor an earlier stage"},
           {"t0: f32[4] at [i0] = t0[i0] scanning i0", "not at the step before"},
           {"t0: f32[4] at [i0] = t0[i0 + 1] scanning i0", "not at the step before"},
           {"t0: f32[4] at [i0] = t1[i0 - 1] scanning i0\nstage t1: f32[4] at [i0] = t0[i0]",
            "must scan an axis"},
           {"t0: f32[4] at [i0] = last(k0 < 2) x0[k0]", "is no update"},
           {"t0: f32[4] at [i0] = sum(k0 < 2) update(x0[i0], [i0] = [k0], x0[i0])",
            "cannot use that axis"},
           {"t0: f32[4] at [i0] = sum(k0 < 2) update(x0[k0], [i0] = [k0], x0[k0])",
            "initial value"},
           {"t0: f32[4] at [i0] = sum(k0 < 2) neg(update(x0[i0], [i0] = [k0], x0[k0]))",
            "whole formula"},
           {"t0: f32[4] at [i0] = reduce(k0 < 2) x0[k0]", "must have a combiner"},
           {"t0: f32[4] at [i0] = reduce(k0 < 2) x0[k0] from f32(0) by a[] + x0[0]",
            "only its two arguments"},
           {"t0: f32[4] at [i0] = reduce(k0 < 2) x0[k0] from i32(0) by a[] + b[]",
            "type of its terms"},
           {"t0: tuple(f32)[4] at [i0] = sum(k0 < 2) tuple(x0[k0])", "needs a combiner"},
           {"t0: tuple(f32)[4] at [i0] = tuple(x0[i0])", "give each field a stage"},
           {"t0: f32[4] at [i0] = field(tuple(x0[i0]), 1)", "has no field 1"}}) {
    const std::string text = "operand x0: f32[4]\nstage " + stages + "\nresult t0";
    EXPECT_THAT(error_of([&] { return parse_workload(text); }), HasSubstr(rule)) << stages;
  }
}

TEST(ProductAnalysis, TellsRowsFromColumns) {
  const Product product = as_product(samples::gram(2, 7, 13).stages()[0]).value();
  EXPECT_THAT(product.own_axes, ElementsAre(ElementsAre(1), ElementsAre(2)));
  EXPECT_TRUE(product.contracts);
  EXPECT_EQ(product.stored(0).type(), DType::I8);
  EXPECT_TRUE(as_product(samples::convolution(5, 7, 4, 17, 1).stages()[1]).value().has_3x3_window);
  EXPECT_FALSE(as_product(samples::rows(3, 4).stages()[0]));
}

std::optional<Attention> attention_in(const Workload& workload) {
  const std::vector<Stage>& stages = workload.stages();
  return as_attention(stages.back(), [&](const Tensor& tensor) {
    const auto found = std::ranges::find(stages, tensor, &Stage::tensor);
    return found == stages.end() ? nullptr : &*found;
  });
}

TEST(AttentionAnalysis, KnowsWhatBecomesOfBadRows) {
  for (const BadRow bad_row : {BadRow::NaN, BadRow::ZerosIfMasked, BadRow::Zeros}) {
    const Workload workload =
        samples::attention({.mask = samples::Mask::Given, .bad_row = bad_row});
    EXPECT_EQ(attention_in(workload).value().softmax.value().bad_row, bad_row);
  }
}

TEST(AttentionAnalysis, KeepsARoundingOfTheWeights) {
  std::string text = samples::attention({}).text();
  const std::string weight = "t5[i0, i1, k0]";
  text.replace(text.find(weight), weight.size(), "f32(f16(" + weight + "))");
  EXPECT_FALSE(attention_in(parse_workload(text)).value().softmax);
}

TEST(AttentionAnalysis, SeesAnotherNormalisationAsNoSoftmax) {
  std::string text = samples::attention({}).text();
  text.replace(text.find("exp("), 3, "abs");
  EXPECT_FALSE(attention_in(parse_workload(text)).value().softmax);
  EXPECT_FALSE(attention_in(samples::gram(2, 7, 13)));
}

}  // namespace
}  // namespace hone
