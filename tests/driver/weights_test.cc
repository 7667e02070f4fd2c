// Weight preparation asks for each constant late, and hands over each result early.
#include "hone/driver/weights.h"

#include <fmt/format.h>

#include <set>

#include "driver_fixture.h"
#include "support/error_of.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;

constexpr int64_t size = 136;  // wider than any tile, so that packing changes the layout

class Weights : public DriverTest {
 protected:
  static Array matrix(uint64_t seed) { return random_array(DType::F32, {size, size}, seed); }

  /// Each call of `get` and `set`, in order.
  std::vector<std::string> record_calls(const OnnxBuilder& model) {
    std::vector<std::string> calls;
    prepare_weights(
        job_of(model),
        [&](const TensorInfo& source) {
          calls.push_back("get " + source.name);
          return std::nullopt;
        },
        [&](const Array& result, const std::vector<std::string>& sources) {
          calls.push_back(fmt::format("set {}", fmt::join(sources, " ")));
          results.push_back(result);
        });
    return calls;
  }

  /// x times each of the named weights in turn.
  static OnnxBuilder chain(const std::vector<std::string>& weights) {
    OnnxBuilder model;
    std::set<std::string> defined;
    std::string x = model.input("x", DType::F32, {size, size});
    for (const std::string& name : weights) {
      if (defined.insert(name).second) model.constant(name, matrix(defined.size()));
      x = model.node("MatMul", {x, name});
    }
    model.output(x);
    return model;
  }

  std::vector<Array> results;
};

TEST_F(Weights, AValueThatIsBuiltIntoAKernelCannotBeReplaced) {
  OnnxBuilder model;
  model.output(model.node("Pow", {model.input("x", DType::F32, {4}),
                                  model.constant("power", array_of(DType::F32, {}, {2}))}));
  const auto compile_with = [&](double power) {
    const auto get = [&](const TensorInfo&) { return array_of(DType::F32, {}, {power}); };
    compile(job_of(model), {.library = library, .get_weight = get});
  };
  compile_with(2);
  EXPECT_THAT(error_of([&] { compile_with(3); }), HasSubstr("'power' is built into"));
}

TEST_F(Weights, OnesOfAReducedRangeMayBeReplacedWithinIt) {
  const auto weights = [](double peak) { return array_of(DType::I8, {2, 2}, {1, peak, -3, 4}); };
  OnnxBuilder model;
  model.output(model.node("MatMulInteger",
                          {model.input("x", DType::U8, {3, 2}), model.constant("w", weights(64))}));
  const auto compile_with = [&](double peak) {
    const auto get = [&](const TensorInfo&) { return weights(peak); };
    compile(job_of(model), {.library = library, .get_weight = get});
  };
  compile_with(-64);
  EXPECT_THAT(error_of([&] { compile_with(65); }), HasSubstr("'w' must stay from -64 to 64"));
}

TEST_F(Weights, AFunctionMayReturnOneValueTwiceAndAWeightAsItIs) {
  OnnxBuilder twice;
  twice.named_node("add", "Add", {"value", "value"}, {"doubled"});
  OnnxBuilder transform;
  const auto total = transform.node("Add", {transform.node("local.Twice", {"p"}), "q"});
  transform.named_node("once", "Identity", {total}, {"one"});
  transform.named_node("again", "Identity", {total}, {"other"});
  transform.named_node("pass", "Identity", {"r"}, {"untouched"});
  OnnxBuilder model;
  model.function("Twice", {"value"}, {"doubled"}, twice);
  model.function("Transform", {"p", "q", "r"}, {"one", "other", "untouched"}, transform);
  const auto x = model.input("x", DType::F32, {size, size});
  model.named_node("transform", "local.Transform",
                   {model.constant("a", matrix(1)), model.constant("b", matrix(2)),
                    model.constant("c", matrix(3))},
                   {"first", "second", "same"});
  model.output(model.node("MatMul", {x, "first"}));
  model.output("second");
  model.output("same");

  // The sum is handed over twice: packed for the product, and plain for the output.
  EXPECT_THAT(record_calls(model),
              ElementsAre("get a", "get b", "set a b", "set a b", "get c", "set c"));
  Array sum = matrix(1);
  const Array b = matrix(2);
  for (int64_t i = 0; i < sum.size(); ++i) {
    sum.set(i, 2 * to_double(sum.get(i)) + to_double(b.get(i)));
  }
  EXPECT_TRUE(results.at(1).bytes == sum.bytes);
  EXPECT_TRUE(results.at(2).bytes == matrix(3).bytes);

  compile(job_of(model), {library});
  Array identity = Array::zeros(DType::F32, {size, size});
  for (int64_t i = 0; i < size; ++i) identity.set(i * size + i, 1.0);
  EXPECT_TRUE(Context(Model(library)).run({{identity}}) == std::vector({sum, sum, matrix(3)}));
}

TEST_F(Weights, EachIsHandedOverBeforeTheNextIsAskedFor) {
  const OnnxBuilder model = chain({"a", "b", "c"});
  EXPECT_THAT(record_calls(model),
              ElementsAre("get a", "set a", "get b", "set b", "get c", "set c"));

  compile(job_of(model), {library});
  std::string expected;
  for (const Array& result : results) {
    expected.append(reinterpret_cast<const char*>(result.bytes.data()), result.bytes.size());
  }
  EXPECT_TRUE(file_bytes(folder / "model.weights").ends_with(expected));
}

TEST_F(Weights, TiedWeightsAreFinishedWithBeforeOthersAreAskedFor) {
  OnnxBuilder model = chain({"a", "b"});
  const auto other = model.input("y", DType::F32, {size, size});
  model.output(model.node("MatMul", {other, model.node("Transpose", {"a"})}));
  EXPECT_THAT(record_calls(model), ElementsAre("get a", "set a", "set a", "get b", "set b"));
}

TEST_F(Weights, ACheckpointIsKeptEvenIfItAppearsWhileTheyAreRead) {
  const GetWeight get = [&](const TensorInfo& /*source*/) {
    folder.write("model.weights", "a checkpoint");
    return std::nullopt;
  };
  EXPECT_THAT(error_of([&] { compile(job_of(dense_layer()), {library, false, get}); }),
              HasSubstr("model.weights: that would replace"));
  EXPECT_EQ(file_bytes(folder / "model.weights"), "a checkpoint");
  EXPECT_THAT(folder.names(), ElementsAre("db", "model.onnx", "model.weights"));
}

TEST_F(Weights, RetrainedOnesGiveTheLibraryOfTheRetrainedModel) {
  const auto compiled = [&](const CheckedModel& model, const GetWeight& get) {
    compile(job_of(model), {.library = library, .get_weight = get});
    return file_bytes(library) + file_bytes(folder / "model.weights");
  };
  const CheckedModel retrained = dense_layer(13, 24, 40, /*seed=*/1);
  const Plan plan = job_of(retrained).plan();
  const GetWeight get = [&](const TensorInfo& wanted) {
    const auto name = [](const SourceConstant& source) { return source.info.name; };
    return std::ranges::find(plan.sources, wanted.name, name)->read();
  };
  EXPECT_TRUE(compiled(dense_layer(), get) == compiled(retrained, {}));
  EXPECT_FALSE(compiled(dense_layer(), {}) == compiled(retrained, {}));
}

TEST_F(Weights, OneOfTheWrongTypeShapeOrSizeIsRefusedByName) {
  const auto error_with = [&](const Array& given) {
    const GetWeight get = [&](const TensorInfo&) { return given; };
    return error_of([&] { compile(job_of(chain({"a"})), {library, false, get}); });
  };
  EXPECT_EQ(error_with(Array::zeros(DType::F16, {size, size})),
            "the weight 'a' must be f32[136, 136], not f16[136, 136]");
  EXPECT_THAT(error_with(Array::zeros(DType::F32, {size * size})), EndsWith("not f32[18496]"));
  EXPECT_THAT(error_with({DType::F32, {size, size}, {}}), EndsWith("73984 bytes, not 0"));
  EXPECT_THAT(folder.names(), ElementsAre("db", "model.onnx"));
}

}  // namespace
}  // namespace hone
