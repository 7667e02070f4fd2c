// No command replaces one of its inputs, nor a file that neither the user named nor Hone wrote.
#include <sys/stat.h>

#include <map>

#include "command_fixture.h"
#include "hone/cli/npy.h"
#include "support/runner_process.h"

namespace hone {
namespace {

using namespace testing;
namespace fs = std::filesystem;

class Overwriting : public CommandTest {
 protected:
  Overwriting() {
    save(model);
    folder.write("jobs.json", R"({"jobs": [{"model": "model.onnx"}]})");
  }

  /// Expects that nothing is measured, and that no file changes.
  void expect_refusal(const Arguments& arguments, const std::string& cause,
                      const std::string& way_out = "another") {
    SCOPED_TRACE(PrintToString(arguments));
    const auto before = contents();
    EXPECT_THAT(tune(arguments), FieldsAre(1, "", AllOf(HasSubstr(cause), HasSubstr(way_out))));
    EXPECT_TRUE(contents() == before);
  }

  /// `command` writes `output`, which is made one with `input` by each kind of link in turn.
  void expect_refusal_through_links(const Arguments& command, const std::string& output,
                                    const std::string& input) {
    SCOPED_TRACE(input);
    const std::string cause = output + ": that would replace the input";
    fs::create_hard_link(folder / input, folder / output);
    expect_refusal(command, cause);
    fs::remove(folder / output);
    fs::create_symlink(folder / input, folder / output);
    expect_refusal(command, cause);
    fs::rename(folder / input, folder / output);
    fs::create_symlink(folder / output, folder / input);
    expect_refusal(command, cause);
    fs::rename(folder / output, folder / input);
  }

  /// It reads the first of these files, and only names the second.
  void save_model_with_data(const std::string& used, const std::string& unused = "unused.bin") {
    OnnxBuilder builder;
    builder.external_constant("unused", DType::F32, {4}, unused);
    const auto weight = builder.external_constant("w", DType::F32, {4, 4}, used);
    builder.output(builder.node("MatMul", {builder.input("x", DType::F32, {2, 4}), weight}));
    builder.save(folder / "model.onnx");
    for (const std::string& name : {used, unused}) {
      if (!fs::exists(folder / name)) folder.write(name, std::string(64, 'w'));
    }
  }

  /// As NumPy writes it.
  void save_foreign_npy(const std::string& name, const Array& array) {
    save_npy(name, array);
    std::string bytes = file_bytes(folder / name);
    std::swap(bytes[bytes.find("), ") + 3], bytes[bytes.find('}')]);
    folder.write(name, bytes);
  }

  CheckedModel model = dense_layer(3, 4, 5);
  const Arguments compiling = {"compile", "model.onnx", "-o", "model.so"};

 private:
  [[nodiscard]] std::map<fs::path, std::string> contents() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
      if (entry.is_symlink()) files[entry] = fs::read_symlink(entry);
      if (entry.is_regular_file()) files[entry] += file_bytes(entry);
    }
    return files;
  }
};

TEST_F(Overwriting, ExternalDataStaysHoweverTheOutputIsSpelled) {
  save_model_with_data("model.weights", "spare.so");
  fs::create_directory(folder / "inner");
  fs::create_directory_symlink(folder.path(), folder / "alias");
  for (const std::string& library : Arguments{"model.so", "./inner/../model.so", "alias/model.so",
                                              folder / "model.so", "spare.so"}) {
    expect_refusal({"compile", "model.onnx", "-o", library}, "would replace the input");
    expect_refusal({"model.onnx", "--time", "1h", "-o", library}, "would replace the input");
  }
  expect_refusal({"report", "model.onnx", "-o", "model.weights"}, "would replace the input");
  tune_json({"compile", "model.onnx", "-o", "inner/model.so"});
}

TEST_F(Overwriting, EvenHonesOwnWeightsStayIfTheyAreAnInput) {
  tune_json(compiling);
  save_model_with_data("model.weights");
  expect_refusal(compiling, "would replace the input");
}

TEST_F(Overwriting, EveryInputOfAModelStaysThroughEveryLink) {
  save_model_with_data("data.bin");
  folder.write("target.json", R"({"processor": "native"})");
  folder.write("mine.c", "// a backend");
  const std::string helper = folder.write("helper.a", "what it links with");
  folder.write("mine.json", R"({"version": 1, "name": "mine", "device": "cpu", "source": "mine.c",
      "patterns": [], "command": ["cc", "{source}", ")" +
                                helper + "\"]}");
  fs::create_directory(folder / "tuning-db");
  folder.write("tuning-db/records.jsonl", "{\"hone_database\":1}\n");
  const auto with_flags = [](Arguments command) {
    command.insert(command.end(),
                   {"model.onnx", "--target", "target.json", "--offload", "mine.json"});
    return command;
  };
  for (const char* input : {"model.onnx", "data.bin", "unused.bin", "target.json", "mine.json",
                            "mine.c", "helper.a", "tuning-db/records.jsonl"}) {
    expect_refusal_through_links(with_flags({"compile", "-o", "out.so"}), "out.weights", input);
    expect_refusal_through_links(with_flags({"-o", "out.so", "--time", "1h"}), "out.so", input);
    expect_refusal_through_links(with_flags({"report", "-o", "out.html"}), "out.html", input);
  }
  expect_refusal_through_links({"report", "-o", "out.html"}, "out.html", "tuning-db/records.jsonl");
}

TEST_F(Overwriting, TheRunnersTokenStays) {
  const RunnerProcess runner;
  fs::create_directory(folder / "out");
  folder.write("token", RunnerProcess::token);
  const std::string address = to_string(runner.endpoint);
  expect_refusal_through_links(
      {"model.onnx", "--runner", address, "--token-file", "token", "-o", "out.so"}, "out.so",
      "token");
  expect_refusal_through_links(
      {"nightly", "jobs.json", "--runner", address, "--token-file", "token", "--summary", "out"},
      "out/jobs.md", "token");
}

TEST_F(Overwriting, SomebodyElsesWeightsStay) {
  for (const std::string& contents : Arguments{"", std::string(5000, 'w')}) {
    folder.write("model.weights", contents);
    expect_refusal(compiling, "model.weights: that would replace a file that Hone does not know",
                   "move it away");
    expect_refusal({"model.onnx", "--time", "1h", "-o", "model.so"}, "model.weights");
  }
  fs::remove(folder / "model.weights");
  fs::create_symlink("on/an/unmounted/disk", folder / "model.weights");
  expect_refusal(compiling, "model.weights");
}

TEST_F(Overwriting, ANamedFileAndTheWeightsOfFormat1AreReplaced) {
  folder.write("model.so", "anything");
  fs::copy_file(STORED "runtime/stored/format-1/model.weights", folder / "model.weights");
  tune_json(compiling);
  expect_right_results(model);
  folder.write("report.html", "anything");
  tune_json({"report", "model.onnx", "-o", "report.html"});
  EXPECT_THAT(file_bytes(folder / "report.html"), StartsWith("<!DOCTYPE html>"));
}

TEST_F(Overwriting, AReportReplacesOnlyAnOrdinaryFile) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  fs::create_symlink("/proc/self/fd/1", folder / "stdout");
  for (const char* output : {"pipe", "stdout"}) {
    EXPECT_THAT(tune({"report", "model.onnx", "-o", output}),
                FieldsAre(1, "", HasSubstr("not an ordinary file")));
    EXPECT_FALSE(fs::is_regular_file(fs::symlink_status(folder / output)));
  }
}

TEST_F(Overwriting, RunKeepsWhatItReads) {
  tune_json(compiling);
  save_npy("x.npy", model.inputs().at(0).array);
  save_npy("y.npy", model.outputs().at(0).array);
  for (const char* input : {"x.npy", "y.npy", "model.so"}) {
    expect_refusal_through_links(
        {"run", "model.so", "--input", "t0=x.npy", "--expect", "Relu_2=y.npy"}, "output_0.npy",
        input);
  }
  tune_json({"run", "model.so", "--input", "t0=x.npy"});
  expect_refusal({"run", "model.so", "--input", "t0=x.npy", "--expect", "Relu_2=output_0.npy"},
                 "would replace the input", "--output-dir");
}

TEST_F(Overwriting, RunReplacesItsOwnOutputsAndNoOthers) {
  model.output(model.relu(model.inputs().at(0)));
  save(model);
  tune_json(compiling);
  const Array& input = model.inputs().at(0).array;
  save_npy("x.npy", input);
  const Arguments running = {"run", "model.so", "--input", "t0=x.npy"};
  tune_json({"run", "model.so", "--output-dir", "."});
  tune_json(running);
  const Array second = read_npy(folder / "output_1.npy");
  EXPECT_LE(model.error_of({read_npy(folder / "output_0.npy"), second}), CheckedModel::rounding);

  fs::remove(folder / "output_0.npy");
  folder.write("output_1.npy", "no array at all");
  expect_refusal(running, "output_1.npy", "--output-dir");
  save_foreign_npy("output_1.npy", Array::zeros(second.type, second.shape));
  expect_refusal(running, "output_1.npy", "--output-dir");

  save_foreign_npy("output_1.npy", second);
  const std::string same_values = file_bytes(folder / "output_1.npy");
  EXPECT_EQ(tune_json(running).text("/files"), R"(["./output_0.npy","./output_1.npy"])");
  EXPECT_EQ(file_bytes(folder / "output_1.npy"), same_values);
}

TEST_F(Overwriting, ANightKeepsItsListAndWhatThatNames) {
  expect_refusal({"nightly", "jobs.json", "--summary", "."}, "would replace the input jobs.json",
                 "--summary");
  save_model_with_data("data.bin");
  folder.write("target.json", R"({"processor": "native"})");
  folder.write("broken.onnx", "no model");
  folder.write("jobs.json", R"({"jobs": [{"model": "broken.onnx"},
                                         {"model": "model.onnx", "target": "target.json"}]})");
  fs::create_directories(folder / "tuning-db/nightly");
  for (const char* input : {"jobs.json", "broken.onnx", "model.onnx", "data.bin", "target.json"}) {
    expect_refusal_through_links({"nightly", "jobs.json"}, "tuning-db/nightly/jobs.md", input);
  }
}

TEST_F(Overwriting, ANightReplacesOnlySummaries) {
  fs::create_directory(folder / "out");
  const Arguments night = {"nightly", "jobs.json", "--summary", "out"};
  for (const auto& [name, text] : std::vector<std::pair<std::string, std::string>>{
           {"out/jobs.json", R"({"version": 1, "jobs": [{"model": "another.onnx"}]})"},
           {"out/jobs.json", "not JSON"},
           {"out/jobs.md", "# Tuning of our models\n"}}) {
    folder.write(name, text);
    expect_refusal(night, name, "--summary");
    fs::remove(folder / name);
  }

  fs::copy(STORED "cli/stored/summary-1", folder / "out");
  const Outcome next = tune_json({"nightly", "jobs.json", "--summary", "out", "--time", "0"});
  EXPECT_EQ(file_bytes(folder / "out/jobs.json"), next.out);
  EXPECT_THAT(file_bytes(folder / "out/jobs.md"), HasSubstr(next.text("/date")));
}

}  // namespace
}  // namespace hone
