// What helps a person to type a command.
#include "command_fixture.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

class Typing : public CommandTest {
 protected:
  Typing() {
    OnnxBuilder model;
    model.output(model.node("Relu", {model.input("image", DType::F32, {"batch", 4})}));
    model.save(folder / "model.onnx");
  }

  /// What Bash offers at the end of `line`, with the script that `tune completion` prints.
  std::string offers(const std::string& line) {
    folder.write("script", tune({"completion", "bash"}).out);
    const std::string ask =
        R"(. ./script; COMP_LINE=$1 COMP_POINT=${#1}; _tune; echo "${COMPREPLY[*]}")";
    wait_for_end(spawn({"env", "-C", folder.path(), "bash", "-c", ask, "bash", TUNE " " + line},
                       folder.write("out", ""), folder.write("err", "")));
    return file_bytes(folder / "out");
  }
};

TEST_F(Typing, ASlipIsAnsweredWithWhatWasMeant) {
  tune_json({"compile", "model.onnx", "-o", "model.so"});
  const std::vector<std::pair<Arguments, std::string>> slips = {
      {{"model.onnx", "--target", "natvie"}, "native"},
      {{"model.onnx", "--target", "skylake-avx521"}, "skylake-avx512"},
      {{"model.onnx", "--target", "aws/cpu/c5.12xlarge,l2=512", "--trails", "3"}, "--trials"},
      {{"model.onnx", "--target", "aws/c5.12xlarge"}, ""},
      {{"model.onnx", "--target", "cuda:sm90"}, "cuda:sm_90"},
      {{"model.onnx", "--target", "CUDA"}, "cuda"},
      {{"model.onnx", "--dim", "bach=2"}, "batch"},
      {{"model.onnx", "--offload", "blas"}, "cblas"},
      {{"model.onnx", "-time", "5"}, "--time"},
      {{"compile", "model.onnx", "-o", "x.so", "--stirct"}, "--strict"},
      {{"compile", "model.onnx", "--ouput=x.so"}, "--output"},
      {{"compiel", "model.onnx", "-o", "x.so"}, "compile"},
      {{"task"}, "tasks"},
      {{"db", "stat"}, "stats"},
      {{"run", "model.so", "--input", "imgae=x.npy"}, "image"},
      {{"run", "model.so", "--input", "picture=x.npy"}, ""},
      {{"run", "model.so", "--colour"}, ""}};
  for (const auto& [arguments, meant] : slips) {
    const Outcome outcome = tune(arguments);
    EXPECT_EQ(outcome.status, 2) << outcome;
    if (meant.empty()) {
      EXPECT_THAT(outcome.err, Not(HasSubstr("did you mean")));
    } else {
      EXPECT_THAT(outcome.err, HasSubstr("(did you mean '" + meant + "'?)"));
    }
  }
}

TEST_F(Typing, AModelMayBeNamedLikeASlip) {
  std::filesystem::rename(folder / "model.onnx", folder / "task");
  EXPECT_EQ(tune_json({"task", "--trials", "0"}).text("/tasks/0/name"), "relu");
}

TEST_F(Typing, BashCompletesCommandsFlagsAndValues) {
  folder.write("ranker.onnx", "");
  EXPECT_EQ(offers("r"), "run report ranker.onnx\n");
  EXPECT_EQ(offers("db "), "stats check compact merge\n");
  EXPECT_EQ(offers("compile my\\ model.onnx --st"), "--strict\n");
  EXPECT_EQ(offers("model.onnx --json --target neoverse-n1"), "neoverse-n1\n");
  EXPECT_EQ(offers("model.onnx --target cuda:sm_9"), "sm_90\n");
  EXPECT_EQ(offers("show model.onnx --as=lo"), "loops\n");
  EXPECT_EQ(offers("model.onnx --db r"), "\n");
}

TEST_F(Typing, PathsMayHaveSpacesAndAccents) {
  std::filesystem::create_directory(folder / "mes modèles");
  std::filesystem::rename(folder / "model.onnx", folder / "mes modèles/été 1.onnx");
  folder.write("Mon Été.JSON", R"({"processor": "native"})");
  tune_json({"mes modèles/été 1.onnx", "--trials", "1", "--db", "ma base à moi", "--target",
             "Mon Été.JSON", "-o", "mes modèles/été 1.so"});
  save_npy("entrée 1.npy", Array::zeros(DType::F32, {2, 4}));
  tune_json(
      {"run", "mes modèles/été 1.so", "--input", "image=entrée 1.npy", "--output-dir", "à voir"});
  EXPECT_EQ(file_bytes(folder / "à voir/output_0.npy"), file_bytes(folder / "entrée 1.npy"));
}

}  // namespace
}  // namespace hone
