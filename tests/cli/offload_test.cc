#include "command_fixture.h"

namespace hone {
namespace {

using testing::HasSubstr;

class Offloading : public CommandTest {
 protected:
  void SetUp() override { save(model); }

  /// A user's backend, for products with a bias and ReLU, whose terms are `term`.
  void write_backend(const std::string& term) {
    folder.write("mine.json", R"({"version": 1, "name": "mine", "device": "cpu", "source": "mine.c",
      "command": ["cc", "-shared", "-fPIC", "{source}", "-o", "{library}"],
      "patterns": [{"PATTERN": ["product"], "BIAS": ["1"], "RELU": ["1"]}]})");
    folder.write("mine.c", R"(const char* hone_call(float** p, const long* n, void* stream) {
      for (long i = 0; i < n[1]; ++i) for (long j = 0; j < n[2]; ++j) {
        float sum = p[3][j];
        for (long k = 0; k < n[3]; ++k) { float a = p[0][i * n[5] + k * n[6]], b = p[1][k * n[8] + j * n[9]]; sum += )" +
                               term + R"(; }
        p[2][i * n[11] + j] = sum < 0 ? 0 : sum;
      }
      return 0;
    })");
  }

  const CheckedModel model = dense_layer();
};

TEST_F(Offloading, AnUntunedProductGoesToTheLibrary) {
  write_backend("a * b");
  for (const char* backend : {"cblas", "mine.json"}) {
    const Outcome compiled =
        tune_json({"compile", "model.onnx", "--offload", backend, "-o", "model.so"});
    EXPECT_EQ(compiled.text("/kernels/0/source"), "library");
    expect_right_results(model);
  }
}

TEST_F(Offloading, TheLibraryIsRacedOnceAndTheFasterWins) {
  write_backend("a * b");  // unoptimised, so many times slower
  const Arguments command{"model.onnx", "--offload", "mine.json", "--trials",
                          "0",          "-o",        "model.so"};
  EXPECT_EQ(tune_json(command).text("/kernels/0/source"), "database");
  EXPECT_EQ(tune_json({"db", "stats"}).number("/records"), 2);
  tune_json(command);
  EXPECT_EQ(tune_json({"db", "stats"}).number("/records"), 2);
}

TEST_F(Offloading, AWrongLibraryIsNeverCompiled) {
  write_backend("a - b");
  const Outcome tuned =
      tune_json({"model.onnx", "--offload", "mine.json", "--trials", "0", "-o", "model.so"});
  EXPECT_THAT(tuned.err, HasSubstr("the backend mine will not be used"));
  expect_right_results(model);
}

TEST_F(Offloading, AWrongLibraryServesNoSizeThatWasNotTuned) {
  write_backend("a - b");
  OnnxBuilder symbolic;
  const std::string product =
      symbolic.node("Gemm", {symbolic.input("x", DType::F32, {"n", 24}),
                             symbolic.constant("w", random_array(DType::F32, {24, 40}, 1)),
                             symbolic.constant("b", random_array(DType::F32, {40}, 2))});
  symbolic.output(symbolic.node("Relu", {product}));
  symbolic.save(folder / "model.onnx");
  const Arguments show{"show", "model.onnx", "--offload", "mine.json", "--as", "trace"};
  EXPECT_THAT(tune(show).out, HasSubstr("offload"));
  tune_json({"model.onnx", "--offload", "mine.json", "--trials", "0", "--dim", "n=3,4"});
  EXPECT_THAT(tune(show).out,
              testing::AllOf(HasSubstr("vectorize"), testing::Not(HasSubstr("offload"))));
}

TEST_F(Offloading, ABadBackendIsNamed) {
  write_backend("undeclared");
  const auto error_with = [&](const Arguments& flags, int status) {
    Arguments arguments{"compile", "model.onnx", "-o", "model.so"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const Outcome outcome = tune(arguments);
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_FALSE(std::filesystem::exists(folder / "model.weights"));
    return outcome.err;
  };
  EXPECT_THAT(error_with({"--offload", "mine.json"}, 1),
              testing::ContainsRegex("mine does not build.*undeclared"));
  EXPECT_THAT(error_with({"--offload", "blas"}, 2),
              HasSubstr("unknown backend 'blas' (did you mean 'cblas'?); give cblas"));
  EXPECT_THAT(error_with({"--offload", "absent.json"}, 2), HasSubstr("absent.json"));
  EXPECT_THAT(error_with({"--offload", "cutlass"}, 2), HasSubstr("cutlass is for cuda"));
}

}  // namespace
}  // namespace hone
