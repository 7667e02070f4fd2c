// `tune verify` accepts a library's own source, and says where any other departs from it.
#include <cmath>

#include "command_fixture.h"
#include "hone/runtime/model.h"
#include "hone/runtime/weights.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;
using Names = OnnxBuilder::Names;

/// A convolution with its normalisation, then two dense layers, for any batch.
struct Network {
  std::string changed;  // the constant whose first element is not the original's
  double change = 0.5;
  std::string activation = "Relu";
  std::string residual = "relu";
  int64_t channels = 3;

  [[nodiscard]] OnnxBuilder build() const {
    OnnxBuilder model;
    uint64_t seed = 0;
    const auto weight = [&](const std::string& name, const std::vector<int64_t>& shape) {
      Array values = random_array(DType::F32, shape, ++seed);
      if (name == changed) values.set(0, to_double(values.get(0)) + change);
      return model.constant(name, values);
    };
    const auto node = [&](const std::string& name, const std::string& op, const Names& inputs) {
      model.named_node(name, op, inputs, {name});
    };
    model.input("x", DType::F32, {"batch", channels, 10, 10});
    node("conv", "Conv", {"x", weight("filter", {4, channels, 3, 3})});
    node("norm", "BatchNormalization",
         {"conv", weight("scale", {4}), weight("shift", {4}), weight("mean", {4}),
          model.constant("variance", array_of(DType::F32, {4}, {1, 2, 3, 4}))});
    node("relu", "Relu", {"norm"});
    node("first", "MatMul", {"relu", weight("w1", {8, 8})});
    node("bias", "Add", {"first", weight("b1", {8})});
    node("activation", activation, {"bias"});
    node("second", "MatMul", {"activation", weight("w2", {8, 8})});
    node("sum", "Add", {"second", residual});
    model.output("sum");
    return model;
  }
};

class Verify : public CommandTest {
 protected:
  void compile(const OnnxBuilder& model, const Arguments& flags = {}) {
    model.save(folder / "model.onnx");
    Arguments arguments = {"compile", "model.onnx", "-o", "model.so"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    tune_json(arguments);
  }

  Outcome verify(const OnnxBuilder& model) {
    model.save(folder / "other.onnx");
    return tune({"verify", "model.so", "other.onnx", "--json"});
  }

  /// Changes the library's own copy of a value, as a fault in compiling it would.
  void replace_in_weights(float old, float replacement) {
    const auto bytes_of = [](const float& value) {
      return std::string(reinterpret_cast<const char*>(&value), sizeof value);
    };
    const Manifest manifest = Model(folder / "model.so").manifest();
    std::string data = file_bytes(folder / "model.weights");
    data.erase(0, data.size() - manifest.weights_bytes);
    data.replace(data.rfind(bytes_of(old)), sizeof old, bytes_of(replacement));
    WeightsWriter writer(folder / "model.weights");
    writer.append(std::as_bytes(std::span(data)));
    writer.finish(manifest.weights_hash);
  }

  void expect_difference(const OnnxBuilder& model, const std::string& node,
                         const std::string& words) {
    const Outcome outcome = verify(model);
    ASSERT_EQ(outcome.status, 1) << outcome.out;
    EXPECT_EQ(outcome.text("/node"), node);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("error: node '" + node + "'"), HasSubstr(words)));
  }
};

TEST_F(Verify, ALibraryMatchesItsSourceOnGivenAndMadeUpInputs) {
  compile(Network().build());
  const Outcome made_up = tune_json({"verify", "model.so", "model.onnx"});
  EXPECT_EQ(made_up.text("/inputs/0/shape"), "[3,3,10,10]");
  EXPECT_LT(made_up.number("/largest_error"), 1e-5);
  EXPECT_EQ(
      tune_json({"verify", "model.so", "model.onnx", "--dim", "batch=5"}).text("/inputs/0/shape"),
      "[5,3,10,10]");

  Array x = random_array(DType::F32, {2, 3, 10, 10}, 9);
  x.set(17, NAN);
  save_npy("x.npy", x);
  EXPECT_THAT(tune({"verify", "model.so", "model.onnx", "--input", "x=x.npy"}),
              FieldsAre(0, HasSubstr("model.so matches model.onnx"), ""));
}

TEST_F(Verify, AChangedWeightNamesItsReaderEvenWhenFoldedOrFused) {
  compile(Network().build());
  const std::vector<std::pair<std::string, std::string>> readers = {
      {"filter", "conv"}, {"scale", "norm"}, {"mean", "norm"},
      {"w1", "first"},    {"b1", "bias"},    {"w2", "second"}};
  for (const auto& [weight, node] : readers) {
    expect_difference(Network{.changed = weight}.build(), node, "'" + weight + "'");
  }
  expect_difference(Network{.changed = "w2"}.build(), "second", "but should be");
  expect_difference(Network{.changed = "w2", .change = 1e-6}.build(), "second", "does not show it");
}

TEST_F(Verify, WrongWeightsNameTheKernelThatReadsThem) {
  compile(Network().build());
  const auto first = static_cast<float>(to_double(random_array(DType::F32, {8, 8}, 7).get(0)));
  replace_in_weights(first, first + 1);  // in w2
  expect_difference(Network().build(), "second", "the kernel for second, sum gets");
}

TEST_F(Verify, AnotherStructureIsToldFromOtherValues) {
  compile(Network().build());
  expect_difference(Network{.activation = "Sigmoid"}.build(), "first", "another model");
  expect_difference(Network{.residual = "activation"}.build(), "second", "another model");
  EXPECT_THAT(verify(Network{.channels = 2}.build()),
              FieldsAre(1, _, HasSubstr("'x' is f32[batch, 3, 10, 10], but this model's")));
}

TEST_F(Verify, TheLibraryKnowsWhichExtentsWereFixed) {
  compile(Network().build(), {"--dim", "batch=2"});
  tune_json({"verify", "model.so", "model.onnx"});
  tune_json({"verify", "model.so", "model.onnx", "--dim", "batch=2"});
  EXPECT_THAT(tune({"verify", "model.so", "model.onnx", "--dim", "batch=4"}),
              FieldsAre(1, "", HasSubstr("compiled for batch=2")));
  EXPECT_THAT(verify(dense_layer().onnx()),
              FieldsAre(1, _, HasSubstr("another model, with --dim batch")));
}

TEST_F(Verify, AFewValuesMayTipToTheNextIntegerButNotMany) {
  OnnxBuilder model;
  const auto x = model.input("x", DType::F32, {64, 512});
  const auto scale = model.constant("scale", array_of(DType::F32, {}, {200}));
  model.output(model.node("Cast", {model.node("Mul", {x, scale})}, {{"to", int64_t{6}}}));
  compile(model);
  replace_in_weights(200, 200.001F);
  EXPECT_GT(tune_json({"verify", "model.so", "model.onnx"}).number("/largest_error"), 0);
  replace_in_weights(200.001F, 200.2F);
  expect_difference(model, "Mul_0", "elements wrong");
}

}  // namespace
}  // namespace hone
