// Whatever is wrong gives one clear message and a status, and changes nothing on disk.
#include "command_fixture.h"

namespace hone {
namespace {

using namespace testing;
namespace fs = std::filesystem;

constexpr int failed = 1;
constexpr int wrong_usage = 2;

class BadInput : public CommandTest {
 protected:
  BadInput() { save(model); }

  void expect_refusal(const Arguments& arguments, int status,
                      const std::vector<std::string>& words) {
    SCOPED_TRACE(PrintToString(arguments));
    const std::set<std::string> before = folder.names();
    const Outcome outcome = tune(arguments);
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.out, "");
    const size_t start = outcome.err.find("error: ");
    ASSERT_NE(start, std::string::npos) << outcome.err;
    EXPECT_EQ(outcome.err.rfind("error: "), start) << outcome.err;
    for (const std::string& word : words) EXPECT_THAT(outcome.err.substr(start), HasSubstr(word));
    EXPECT_THAT(outcome.err, Not(HasSubstr("tuning: ")));
    EXPECT_EQ(folder.names(), before);
  }

  void expect_bad_model(const std::string& file, const std::vector<std::string>& words) {
    expect_refusal({file, "-o", "model.so"}, failed, words);
    expect_refusal({"compile", file, "-o", "model.so"}, failed, words);
  }

  CheckedModel model = dense_layer();
};

TEST_F(BadInput, AFileThatIsNoModel) {
  const std::string bytes = model.onnx().bytes();
  folder.write("empty.onnx", "");
  folder.write("truncated.onnx", bytes.substr(0, bytes.size() / 2));
  folder.write("text.onnx", "This is not a model.\n");
  fs::create_directory(folder / "folder.onnx");
  for (const char* file :
       {"missing.onnx", "empty.onnx", "truncated.onnx", "text.onnx", "folder.onnx"}) {
    expect_bad_model(file, {file});
  }
}

TEST_F(BadInput, ExternalDataThatIsMissingShortOrOutsideTheFolder) {
  fs::create_directory(folder / "inner");
  folder.write("outside.bin", std::string(64, '\0'));
  folder.write("inner/short.bin", std::string(63, '\0'));
  for (const char* location : {"missing.bin", "short.bin", "../outside.bin"}) {
    OnnxBuilder builder;
    const auto weight = builder.external_constant("w", DType::F32, {4, 4}, location);
    builder.output(builder.node("MatMul", {builder.input("x", DType::F32, {2, 4}), weight}));
    builder.save(folder / "inner/model.onnx");
    expect_bad_model("inner/model.onnx", {location});
  }
}

TEST_F(BadInput, UnsupportedOperatorsAreAllListedWithTheirNodes) {
  OnnxBuilder builder;
  builder.named_node("first", "Frobnicate", {builder.input("x", DType::F32, {4})}, {"y"});
  builder.named_node("second", "Transmogrify", {builder.node("Relu", {"y"})}, {"z"});
  builder.output("z");
  builder.save(folder / "model.onnx");
  expect_bad_model("model.onnx", {"Frobnicate", "first", "Transmogrify", "second"});
}

TEST_F(BadInput, WrongUsage) {
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{}, "--help"},
      {{"model.onnx", "--target", "pentium-9000"}, "pentium-9000"},
      {{"model.onnx", "--fast"}, "--fast"},
      {{"model.onnx", "--time", "soon"}, "soon"},
      {{"model.onnx", "--trials", "-1"}, "--trials"},
      {{"model.onnx", "--threads", "0"}, "--threads"},
      {{"model.onnx", "--dim", "batch"}, "--dim"},
      {{"model.onnx", "--dim", "batch=8"}, "batch"},
      {{"model.onnx", "--db", ""}, "--db"},
      {{"model.onnx", "-o", "model.onnx"}, ".so"},
      {{"--trials", "3", "tasks", "model.onnx"}, "--trials"},
      {{"compile", "model.onnx"}, "--output"},
      {{"show", "model.onnx", "--as", "poem"}, "poem"},
      {{"show", "model.onnx", "--as", "trace", "--task", "xyz"}, "xyz"},
      {{"run", "model.so", "--repeat", "0"}, "--repeat"},
      {{"db"}, "subcommand"}};
  for (const auto& [arguments, word] : cases) expect_refusal(arguments, wrong_usage, {word});
}

TEST_F(BadInput, WithJsonAFailureIsOneObjectToo) {
  EXPECT_THAT(tune({"missing.onnx", "--json"}).text("/error"), HasSubstr("missing.onnx"));
  EXPECT_THAT(tune({"model.onnx", "--fast", "--json"}).text("/error"), HasSubstr("--fast"));
}

TEST_F(BadInput, AFolderThatCannotBeWrittenIsFoundBeforeTuning) {
  // Unlike permissions, a file in a folder's place stops root too.
  folder.write("file", "");
  fs::create_directory(folder / "taken.weights");
  expect_refusal({"model.onnx", "--db", "file/db"}, failed, {"file/db"});
  expect_refusal({"model.onnx", "-o", "file/model.so"}, failed, {folder / "file"});
  expect_refusal({"model.onnx", "-o", "missing/model.so"}, failed, {folder / "missing"});
  expect_refusal({"compile", "model.onnx", "-o", "taken.so"}, failed, {"taken.weights"});
}

TEST_F(BadInput, ANamedDatabaseMustExistAndBeReadable) {
  expect_refusal({"compile", "model.onnx", "--db", "typo", "-o", "model.so"}, failed,
                 {folder / "typo"});
  expect_refusal({"db", "stats", "--db", "typo"}, failed, {folder / "typo"});
  expect_refusal({"compile", "model.onnx", "--strict", "-o", "model.so"}, failed, {"never tuned"});
  fs::create_directory(folder / "tuning-db");
  folder.write("tuning-db/new.jsonl", "{\"hone_database\":99}\n");
  expect_refusal({"model.onnx"}, failed, {"new.jsonl", "99"});
}

TEST_F(BadInput, RunRefusesWhatDoesNotFit) {
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  save_npy("right.npy", model.inputs().at(0).array);
  save_npy("shape.npy", Array::zeros(DType::F32, {13, 25}));
  save_npy("type.npy", Array::zeros(DType::F64, {13, 24}));
  const auto run = [](const std::string& input, const std::string& results = "results") {
    return Arguments{"run", "model.so", "--input", input, "--output-dir", results};
  };
  expect_refusal(run("t0=shape.npy"), failed, {"t0", "25", "24"});
  expect_refusal(run("t0=type.npy"), failed, {"t0", "f64", "f32"});
  expect_refusal(run("t0=missing.npy"), failed, {"missing.npy"});
  expect_refusal(run("t0=model.onnx"), failed, {"not a .npy file"});
  expect_refusal(run("other=right.npy"), wrong_usage, {"'other'", "'t0'"});
  expect_refusal(run("right.npy"), wrong_usage, {"NAME=FILE.npy"});
  expect_refusal(run("t0=right.npy", "model.onnx/results"), failed, {"model.onnx/results"});
  expect_refusal({"run", "model.onnx"}, failed, {"model.onnx"});
  fs::remove(folder / "model.weights");
  expect_refusal({"run", "model.so"}, failed, {"model.weights"});
}

}  // namespace
}  // namespace hone
