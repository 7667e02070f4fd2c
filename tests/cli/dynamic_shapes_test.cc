// One library for every batch size and length, through the commands.
#include "command_fixture.h"
#include "hone/cli/npy.h"

namespace hone {
namespace {

using namespace testing;

constexpr int64_t vocabulary = 11;
constexpr int64_t width = 8;

/// y[b, s, :] = (table[ids[b, s], :] * mask[b, s]) times a matrix
class DynamicShapes : public CommandTest {
 protected:
  DynamicShapes() {
    OnnxBuilder model;
    const auto ids = model.input("ids", DType::I64, {"batch", "sequence"});
    const auto mask = model.input("mask", DType::I64, {"batch", "sequence", 1});
    model.named_node("embed", "Gather", {model.constant("table", table), ids}, {"embedded"});
    const auto masked =
        model.node("Mul", {"embedded", model.node("Cast", {mask}, {{"to", int64_t{1}}})});
    model.output(model.node("MatMul", {masked, model.constant("matrix", matrix)}));
    model.save(folder / "model.onnx");
  }

  static Array counting(const std::vector<int64_t>& shape, int64_t modulus) {
    Array array = Array::zeros(DType::I64, shape);
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, (i + 1) % modulus);
    return array;
  }

  Outcome run(const Array& ids, const Array& mask) {
    save_npy("ids.npy", ids);
    save_npy("mask.npy", mask);
    return tune({"run", "model.so", "--input", "ids=ids.npy", "--input", "mask=mask.npy"});
  }

  void expect_right_at(int64_t batch, int64_t sequence) {
    const Array ids = counting({batch, sequence}, vocabulary);
    const Array mask = counting({batch, sequence, 1}, 2);
    ASSERT_THAT(run(ids, mask), FieldsAre(0, _, ""));
    const Array y = read_npy(folder / "output_0.npy");
    ASSERT_THAT(y.shape, ElementsAre(batch, sequence, width));
    for (int64_t i = 0; i < y.size(); ++i) {
      const int64_t row = std::get<int64_t>(ids.get(i / width));
      double sum = 0;
      for (int64_t k = 0; k < width; ++k) {
        sum += to_double(table.get(row * width + k)) * to_double(matrix.get(k * width + i % width));
      }
      ASSERT_NEAR(to_double(y.get(i)), sum * to_double(mask.get(i / width)), 1e-5);
    }
  }

  Array table = random_array(DType::F32, {vocabulary, width}, 1);
  Array matrix = random_array(DType::F32, {width, width}, 2);
};

TEST_F(DynamicShapes, OneTunedLibraryServesEverySize) {
  const Outcome tuned = tune_json({"model.onnx", "--dim", "batch=1..4", "--trials", "8"});
  EXPECT_EQ(tuned.number("/failed") + tuned.number("/wrong"), 0) << tuned.err;
  EXPECT_THAT(tuned.err, AllOf(HasSubstr("'sequence' stays symbolic"), HasSubstr("1..512"),
                               Not(HasSubstr("'batch'"))));
  // Ranges are no part of a key, so these records serve any other.
  tune_json({"compile", "model.onnx", "--dim", "batch=1..9", "--strict", "-o", "model.so"});
  expect_right_at(1, 1);
  expect_right_at(3, 37);
  expect_right_at(9, 130);
  EXPECT_EQ(tune_json({"run", "model.so", "--dim", "sequence=5"}).text("/outputs/0/shape"),
            "[1,5,8]");
  EXPECT_EQ(tune_json({"verify", "model.so", "model.onnx"}).text("/inputs/0/shape"), "[3,17]");
}

TEST_F(DynamicShapes, InputsThatDoNotFitAreRefusedByName) {
  tune_json({"compile", "model.onnx", "--dim", "sequence=2..16", "-o", "model.so"});
  const auto refusal = [](const std::string& words) { return FieldsAre(1, "", HasSubstr(words)); };
  EXPECT_THAT(run(counting({2, 5}, 3), counting({2, 6, 1}, 2)),
              refusal("'mask' has sequence = 6, but input 'ids' has sequence = 5"));
  EXPECT_THAT(run(counting({2, 17}, 3), counting({2, 17, 1}, 2)),
              refusal("'ids' has sequence = 17, outside the range 2..16"));
  EXPECT_THAT(run(counting({2, 1}, 3), counting({2, 1, 1}, 2)), refusal("'ids' has sequence = 1"));
  EXPECT_THAT(tune({"run", "model.so", "--dim", "sequence=2000000000"}), refusal("sequence=2..16"));
  EXPECT_THAT(tune({"run", "model.so", "--dim", "length=4"}),
              FieldsAre(2, "", HasSubstr("'batch', 'sequence'")));
  EXPECT_THAT(folder.names(), Not(Contains("output_0.npy")));
}

TEST_F(DynamicShapes, SizesThatTheModelsShapesRuleOutAreRefused) {
  OnnxBuilder model;
  const auto x = model.input("x", DType::F32, {1, 1, "height", "width"});
  const auto filter = model.constant("filter", random_array(DType::F32, {1, 1, 3, 3}, 1));
  model.named_node("rows", "Reshape",
                   {model.node("Conv", {x, filter}),
                    model.constant("shape", array_of(DType::I64, {2}, {-1, 4}))},
                   {"y"});
  model.output("y");
  model.save(folder / "model.onnx");
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  const auto run_at = [&](const std::string& height, const std::string& width) {
    return tune({"run", "model.so", "--dim", "height=" + height, "--dim", "width=" + width});
  };
  EXPECT_THAT(run_at("4", "8"), FieldsAre(0, HasSubstr("f32[3, 4]"), ""));
  EXPECT_THAT(run_at("5", "5"), FieldsAre(1, "", HasSubstr("node 'rows' needs")));
  EXPECT_THAT(run_at("1", "6"), FieldsAre(1, "", HasSubstr("height")));
}

TEST_F(DynamicShapes, TuningAndMadeUpInputsKeepToTheSizesThatShapesAllow) {
  // x + table[:rows * columns], which leaves the table at most sizes in the ranges
  OnnxBuilder model;
  const auto list = [&](const std::string& name, double value) {
    return model.constant(name, array_of(DType::I64, {1}, {value}));
  };
  const auto flat =
      model.node("Reshape", {model.input("x", DType::F32, {"rows", "columns"}), list("all", -1)});
  const auto positions = model.constant("positions", random_array(DType::F32, {24}, 1));
  model.output(model.node("Add", {flat, model.node("Slice", {positions, list("start", 0),
                                                             model.node("Shape", {flat})})}));
  model.save(folder / "model.onnx");
  const Outcome tuned = tune_json({"model.onnx", "--trials", "8", "-o", "model.so"});
  EXPECT_EQ(tuned.number("/failed") + tuned.number("/wrong"), 0) << tuned.err;
  const Outcome verified = tune_json({"verify", "model.so", "model.onnx"});
  EXPECT_LE(verified.number("/inputs/0/shape/0") * verified.number("/inputs/0/shape/1"), 24);
}

TEST_F(DynamicShapes, AnExtentThatIsNamedAsASumIsTunedAsOne) {
  OnnxBuilder model;
  for (const std::string extent : {"past", "fresh", "past + fresh"})
    model.output(model.node("Relu", {model.input("of " + extent, DType::F32, {extent})}));
  model.save(folder / "model.onnx");
  EXPECT_THAT(tune_json({"model.onnx", "--trials", "1"}).err,
              HasSubstr("'past + fresh' stays symbolic, and is tuned across 2..1024"));
}

TEST_F(DynamicShapes, AnExtentMayBeFixedAtZero) {
  OnnxBuilder model;
  model.output(model.node(
      "Concat",
      {model.input("cache", DType::F32, {"past", 4}), model.input("x", DType::F32, {"new", 4})},
      {{"axis", int64_t{0}}}));
  model.save(folder / "model.onnx");
  tune_json({"compile", "model.onnx", "--dim", "past=0", "-o", "model.so"});
  EXPECT_EQ(tune_json({"run", "model.so", "--dim", "new=3"}).text("/outputs/0/shape"), "[3,4]");
  const Outcome tuned = tune_json({"model.onnx", "--trials", "8"});
  EXPECT_EQ(tuned.number("/failed") + tuned.number("/wrong"), 0) << tuned.err;
}

TEST_F(DynamicShapes, WeightsDecideASymbolicChannelCount) {
  OnnxBuilder model;
  model.output(model.node("Conv", {model.input("x", DType::F32, {1, "channels", 5}),
                                   model.constant("w", random_array(DType::F32, {2, 3, 3}, 1))}));
  model.save(folder / "model.onnx");
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  EXPECT_EQ(tune_json({"verify", "model.so", "model.onnx"}).text("/inputs/0/shape"), "[1,3,5]");
}

TEST_F(DynamicShapes, AnIndexOutOfRangeNamesItsNode) {
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  Array ids = counting({2, 5}, vocabulary);
  for (const int64_t index : {vocabulary, -vocabulary - 1, INT64_MAX, INT64_MIN}) {
    ids.set(6, index);
    EXPECT_THAT(run(ids, counting({2, 5, 1}, 2)),
                FieldsAre(1, "", AllOf(HasSubstr("embed"), HasSubstr("out of range"))));
  }
  EXPECT_THAT(folder.names(), Not(Contains("output_0.npy")));
}

}  // namespace
}  // namespace hone
