#include <gmock/gmock.h>

#include "support/process.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using testing::HasSubstr;

class Examples : public testing::Test {
 protected:
  /// Runs a program in the folder, and returns its standard output.
  std::string run(std::vector<std::string> words, int status = 0) {
    words.insert(words.begin(), {"env", "-C", folder.path()});
    EXPECT_EQ(wait_for_end(spawn(words, folder.write("out", ""), folder.write("err", ""))), status)
        << file_bytes(folder / "err");
    return file_bytes(folder / "out");
  }

  ScratchFolder folder;
  std::string tune = PROGRAMS "tune";
  std::string model = SMALL_CNN "model.onnx";
};

TEST_F(Examples, HandSchedule) {
  const std::string out = run({EXAMPLES "hand_schedule"});
  EXPECT_THAT(out,
              HasSubstr("sum: f32[30, 100], computed at relu.i0.outer\n  for k0 < 64, reducing\n"));
  EXPECT_THAT(out, HasSubstr("refused: parallel(loop=sum.k0): cannot parallelise"));
  EXPECT_THAT(out, HasSubstr("the last element is 96\n"));
}

TEST_F(Examples, CustomSpace) {
  EXPECT_THAT(run({EXAMPLES "custom_space"}), HasSubstr("the first distance is 7\n"));
  EXPECT_THAT(run({tune, "db", "check"}), HasSubstr("0 faults"));
  run({tune, "report", "-o", "report.html"});
  EXPECT_THAT(file_bytes(folder / "report.html"), HasSubstr("sample(decision=width"));
}

TEST_F(Examples, CustomRuleLeavesRecordsThatTheCommandCompiles) {
  run({EXAMPLES "custom_rule", model});
  EXPECT_THAT(run({tune, "show", model, "--as", "trace"}), HasSubstr(".unrolled_window"));
  run({tune, "compile", model, "--strict", "-o", "again.so"});
  EXPECT_EQ(file_bytes(folder / "again.so"), file_bytes(folder / "model.so"));
  const std::string input = "image=" SMALL_CNN "image.npy";
  const std::string expected = "logits=" SMALL_CNN "logits.npy";
  run({tune, "run", "again.so", "--input", input, "--expect", expected});
}

TEST_F(Examples, CustomCostModel) {
  EXPECT_EQ(run({EXAMPLES "custom_cost_model", model}),
            "measured 12 candidates, of which 0 were wrong\n");
  EXPECT_THAT(file_bytes(folder / "err"), testing::Not(HasSubstr("unguided")));
}

TEST_F(Examples, Deploy) {
  run({tune, "compile", model, "-o", "model.so"});
  // As ONNX Runtime gives them.
  EXPECT_EQ(run({EXAMPLES "deploy", "model.so"}),
            "logits, of 10 elements: -1.170 0.522 -0.771 1.053\n");
  run({EXAMPLES "deploy", "absent.so"}, 1);
  EXPECT_THAT(file_bytes(folder / "err"), HasSubstr("absent.so: No such file"));
}

}  // namespace
}  // namespace hone
