// The commands as users run them: their results, JSON fields and exit statuses.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "command_fixture.h"
#include "hone/cli/npy.h"
#include "hone/core/descriptor.h"
#include "hone/core/host.h"
#include "hone/target.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;
namespace fs = std::filesystem;

class Commands : public CommandTest {
 protected:
  Commands() { save(model); }

  CheckedModel model = dense_layer();
};

TEST_F(Commands, EachHasHelp) {
  for (Arguments command : std::vector<Arguments>{{},
                                                  {"compile"},
                                                  {"tasks"},
                                                  {"show"},
                                                  {"run"},
                                                  {"verify"},
                                                  {"nightly"},
                                                  {"report"},
                                                  {"completion", "bash"},
                                                  {"db", "stats"},
                                                  {"db", "check"},
                                                  {"db", "compact"},
                                                  {"db", "merge"}}) {
    command.emplace_back("--help");
    EXPECT_THAT(tune(command), FieldsAre(0, HasSubstr("--json"), ""));
  }
  EXPECT_THAT(tune({"--version"}), FieldsAre(0, "hone " HONE_VERSION "\n", ""));
}

TEST_F(Commands, TasksListsWorkloadsAndNamesItsTargetAndDatabase) {
  const Outcome tasks = tune_json({"tasks", "model.onnx"});
  EXPECT_THAT(tasks.text("/tasks/0/key"), MatchesRegex("[0-9a-f]{64}"));
  EXPECT_THAT(tasks.text("/tasks/0/name"), HasSubstr("matmul"));
  EXPECT_EQ(tasks.number("/tasks/0/uses"), 1);
  EXPECT_EQ(tasks.number("/tasks/0/flops"), 13 * 40 * (2 * 24 + 2));
  EXPECT_EQ(tasks.text("/tasks/0/layout_free"), "[1,2]");
  EXPECT_THAT(tasks.err, AllOf(HasSubstr(tasks.text("/target")), HasSubstr(folder / "tuning-db")));
  EXPECT_EQ(tune_json({"tasks", "model.onnx", "--target", tasks.text("/target")}).out, tasks.out);
  EXPECT_THAT(folder.names(), ElementsAre("model.onnx"));
}

TEST_F(Commands, TuningGivesTheWholeModelsSpeedupUnlessItHasOnlyAShard) {
  const Outcome tuned = tune_json({"model.onnx", "--trials", "12"});
  EXPECT_GE(tuned.number("/speedup/median"), 0.99);
  EXPECT_LE(tuned.number("/speedup/low"), tuned.number("/speedup/median"));
  EXPECT_GE(tuned.number("/speedup/high"), tuned.number("/speedup/median"));
  EXPECT_EQ(tune_json({"model.onnx", "--trials", "0", "--shard", "0/2"}).text("/speedup"), "null");
}

TEST_F(Commands, ShowPrintsEachStage) {
  const std::string key = tune_json({"tasks", "model.onnx"}).text("/tasks/0/key");
  for (const auto& [view, word] :
       std::vector<std::pair<std::string, std::string>>{{"graph", "f32[24, 40]"},
                                                        {"trace", "vectorize"},
                                                        {"loops", "for "},
                                                        {"source", "define "},
                                                        {"asm", ".globl"}}) {
    const Outcome shown =
        tune_json({"show", "model.onnx", "--task", key.substr(0, 6), "--as", view});
    EXPECT_THAT(shown.text("/tasks/0/text"), HasSubstr(word));
  }
  EXPECT_THAT(tune({"show", "model.onnx", "--as", "graph"}).out, HasSubstr("MatMul_0"));
}

TEST_F(Commands, ShowPrintsTheLoopsAfterAnyPass) {
  const auto after = [&](const char* view, const char* pass) {
    return tune({"show", "model.onnx", "--as", view, "--after", pass});
  };
  EXPECT_THAT(after("loops", "tensorize").out, HasSubstr("unrolled for"));
  EXPECT_THAT(after("loops", "registers").out,
              AllOf(HasSubstr("in registers"), testing::Not(HasSubstr("unrolled for"))));
  EXPECT_THAT(after("loops", "barriers").err, HasSubstr("flatten, unroll, registers"));
  EXPECT_THAT(after("asm", "unroll").err, HasSubstr("only with --as loops"));
}

TEST_F(Commands, ASecondRunContinuesFromTheFirst) {
  const Arguments tuning = {"model.onnx", "--trials", "4", "--seed", "7", "-o", "model.so"};
  for (const int trials : {4, 8}) {
    const Outcome tuned = tune_json(tuning);
    EXPECT_EQ(tuned.number("/trials"), 4);
    EXPECT_EQ(tuned.number("/tasks/0/trials"), 4);
    EXPECT_EQ(tuned.number("/failed") + tuned.number("/wrong"), 0);
    EXPECT_THAT(tuned.err, Not(HasSubstr("\33")));
    EXPECT_THAT(recorded_hashes(), SizeIs(trials + 1));
    expect_right_results(model);

    const Outcome compiled = tune_json({"compile", "model.onnx", "--strict", "-o", "model.so"});
    EXPECT_EQ(compiled.text("/files"), R"(["model.so","model.weights"])");
    EXPECT_EQ(compiled.text("/kernels/0/key"), tuned.text("/tasks/0/key"));
    EXPECT_EQ(compiled.text("/kernels/0/source"), "database");
    EXPECT_EQ(compiled.number("/kernels/0/trials"), trials);
  }
  folder.write("tuning-db/torn.jsonl", "{\"hone_da");
  const Outcome stats = tune_json({"db", "stats"});
  EXPECT_EQ(stats.number("/workloads"), 1);
  EXPECT_EQ(stats.number("/targets"), 1);
  EXPECT_GE(stats.number("/records"), 9);
  EXPECT_EQ(stats.number("/skipped"), 1);
  EXPECT_THAT(stats.err, HasSubstr("torn.jsonl:1"));
}

TEST_F(Commands, EvenWithNoTimeTuningIsEnoughForStrict) {
  EXPECT_EQ(tune_json({"model.onnx", "--time", "0", "--db", "a/b"}).number("/trials"), 0);
  tune_json({"compile", "model.onnx", "--db", "a/b", "--strict", "-o", "model.so"});
}

TEST_F(Commands, AMissingTemporaryFolderIsNamed) {
  environment = {"TMPDIR=absent"};
  EXPECT_THAT(tune({"compile", "model.onnx", "-o", "model.so"}).err, HasSubstr("check TMPDIR"));
}

TEST_F(Commands, ASignalKeepsEverythingMeasured) {
  for (const int signal : {SIGINT, SIGTERM}) {
    fs::remove_all(folder / "tuning-db");
    const pid_t process = start({"model.onnx", "--time", "1h", "-o", "model.so", "--json"});
    wait_until([&] { return recorded_hashes().size() >= 3; });
    kill(-process, signal);  // the whole group, as Ctrl-C does
    const Outcome outcome = finish(process);

    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_EQ(outcome.number("/failed"), 0);
    EXPECT_EQ(outcome.number("/trials") + 1, recorded_hashes().size());
    EXPECT_EQ(tune_json({"db", "stats"}).number("/skipped"), 0);
    EXPECT_THAT(folder.names(), ElementsAre("model.onnx", "tuning-db"));
  }
  tune_json({"compile", "model.onnx", "--strict", "-o", "model.so"});
  expect_right_results(model);
}

TEST_F(Commands, ATerminalGetsALiveTable) {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  const pid_t process =
      start({"model.onnx", "--trials", "2", "--time", "1m"}, ptsname(terminal.get()));
  std::string shown;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(terminal.get(), chunk.data(), chunk.size())) > 0;) {
    shown.append(chunk.data(), size);
  }
  EXPECT_THAT(finish(process), FieldsAre(0, HasSubstr("2 trials"), _));
  EXPECT_THAT(shown, AllOf(HasSubstr("GFLOP/s"), HasSubstr("\33[J")));
}

TEST_F(Commands, CompilingTwiceGivesTheSameBytes) {
  CheckedModel network;
  auto x = network.input({1, 3, 12, 12});
  for (const int64_t channels : {8, 20, 16}) {
    x = network.relu(
        network.batch_norm(network.conv(x, network.constant({channels, x.dim(1), 3, 3}))));
  }
  network.output(x);
  save(network);
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  tune_json({"compile", "model.onnx", "-o", "again.so"});
  EXPECT_TRUE(file_bytes(folder / "model.so") == file_bytes(folder / "again.so"));
  EXPECT_TRUE(file_bytes(folder / "model.weights") == file_bytes(folder / "again.weights"));
  for (const char* threads : {"1", "3"}) expect_right_results(network, {"--threads", threads});
}

TEST_F(Commands, RunTimesProfilesAndChecks) {
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  const Outcome timed = tune_json({"run", "model.so", "--repeat", "20", "--profile"});
  EXPECT_EQ(timed.number("/runs"), 20);
  EXPECT_GT(timed.number("/min_ms"), 0);
  EXPECT_LE(timed.number("/min_ms"), timed.number("/median_ms"));
  EXPECT_LE(timed.number("/median_ms"), timed.number("/p99_ms"));
  EXPECT_EQ(timed.text("/profile/0/nodes"), "MatMul_0, Add_1, Relu_2");
  EXPECT_THAT(folder.names(), ElementsAre("model.onnx", "model.so", "model.weights"));

  Array expected = model.outputs().at(0).array;
  save_npy("x.npy", model.inputs().at(0).array);
  save_npy("y.npy", expected);
  const Arguments checking = {"run", "model.so", "--input", "t0=x.npy", "--expect", "Relu_2=y.npy"};
  EXPECT_THAT(tune(checking), FieldsAre(0, HasSubstr("as expected"), ""));
  EXPECT_LE(model.error_of({read_npy(folder / "output_0.npy")}), CheckedModel::rounding);
  expected.set(7, to_double(expected.get(7)) + 0.02);
  save_npy("y.npy", expected);
  EXPECT_THAT(tune(checking), FieldsAre(1, "", HasSubstr("element 7 of the output 'Relu_2'")));
}

TEST_F(Commands, SymbolicExtentsAreFixedRangedOrAnnounced) {
  OnnxBuilder builder;
  const auto x = builder.input("x", DType::F32, {"batch", 8});
  const auto w = builder.constant("w", random_array(DType::F32, {8, 4}, 1));
  builder.output(
      builder.node("MatMul", {builder.node("MatMul", {x, w}), builder.node("Transpose", {w})}));
  builder.save(folder / "model.onnx");
  const auto shape_for = [&](const std::string& dim) {
    return tune_json({"run", "model.so", "--dim", dim}).text("/outputs/0/shape");
  };

  EXPECT_THAT(tune_json({"compile", "model.onnx", "-o", "model.so"}).err,
              HasSubstr("'batch' stays symbolic"));
  EXPECT_EQ(shape_for("batch=100"), "[100,8]");

  tune_json({"model.onnx", "--dim", "batch=2..9", "--trials", "2", "-o", "model.so"});
  EXPECT_EQ(shape_for("batch=9"), "[9,8]");
  EXPECT_THAT(tune({"run", "model.so", "--dim", "batch=10"}), FieldsAre(1, "", HasSubstr("batch")));

  tune_json({"compile", "model.onnx", "--dim", "batch=5", "-o", "model.so"});
  EXPECT_EQ(tune_json({"run", "model.so"}).text("/outputs/0/shape"), "[5,8]");
}

TEST_F(Commands, OtherProcessorsAreCompiledForButNeitherTunedForNorRun) {
  for (const char* target : {"aws/cpu/c5.12xlarge", "neoverse-n1"}) {
    const std::string name =
        tune_json({"compile", "model.onnx", "--target", target, "-o", "model.so"}).text("/target");
    const bool is_arm = target == std::string("neoverse-n1");
    const bool runs_here = is_arm ? host_architecture() == Architecture::AArch64
                                  : std::ranges::count(host_features(), "avx512vnni") > 0;
    if (runs_here) {
      expect_right_results(model);
      continue;
    }
    EXPECT_THAT(tune({"run", "model.so"}), FieldsAre(1, "", HasSubstr(name)));
    EXPECT_THAT(tune({"model.onnx", "--target", target}),
                FieldsAre(1, "", HasSubstr("cannot tune for " + name)));
    EXPECT_FALSE(fs::exists(folder / "tuning-db"));
  }
}

/// A graph in which each operand is, at random, a new input, a new constant or an earlier tensor.
CheckedModel random_graph(uint64_t seed) {
  Random random(seed);
  CheckedModel model(seed);
  const std::array<int64_t, 3> extents = {random.between(1, 4), 7, 8 * random.between(1, 3)};
  std::vector<CheckedModel::Value> known = {
      model.input({random.pick(extents), random.pick(extents)})};
  const auto operand = [&](int64_t rows, int64_t columns) {
    for (const CheckedModel::Value& value : known) {
      if (value.dim(0) == rows && value.dim(1) == columns && random.chance(0.6)) return value;
      if (value.dim(1) == rows && value.dim(0) == columns && random.chance(0.4))
        return model.transpose(value);
    }
    return known.emplace_back(random.chance(0.6) ? model.constant({rows, columns})
                                                 : model.input({rows, columns}));
  };
  CheckedModel::Value last = known.front();
  for (int step = 0; step < 5; ++step) {
    const size_t kind = random.below(4);
    if (kind == 0) last = model.matmul(operand(random.pick(extents), last.dim(0)), last);
    if (kind == 1 || kind == 2)
      last = model.matmul(last, operand(last.dim(1), random.pick(extents)));
    if (kind >= 2) last = model.relu(model.add(last, operand(last.dim(0), last.dim(1))));
    known.push_back(last);
    if (step == 4 || random.chance(0.3)) model.output(last);
  }
  return model;
}

class RandomGraph : public CommandTest, public WithParamInterface<uint64_t> {};

TEST_P(RandomGraph, IsTunedThenCompiledStrictlyInAnotherProcess) {
  const CheckedModel model = random_graph(GetParam());
  save(model);
  const Outcome tuned =
      tune_json({"model.onnx", "--trials", "6", "--seed", std::to_string(GetParam())});
  EXPECT_EQ(tuned.number("/failed") + tuned.number("/wrong"), 0) << tuned.err;
  const Outcome compiled = tune_json({"compile", "model.onnx", "--strict", "-o", "model.so"});
  EXPECT_THAT(compiled.text("/kernels"), Not(HasSubstr("\"default\"")));
  expect_right_results(model);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomGraph, Range<uint64_t>(0, 8));

}  // namespace
}  // namespace hone
