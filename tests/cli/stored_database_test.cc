// A database as Hone 0.1.0 wrote it. Never replace it: add a later release's beside it.
//   tune examples/small_cnn/model.onnx --target x86-64-v3 --threads 2 --trials 12
#include <algorithm>

#include "command_fixture.h"
#include "hone/core/host.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

class StoredDatabase : public CommandTest {
 protected:
  Outcome with_records(const std::string& command, Arguments flags) {
    flags.insert(flags.begin(), {command, example + "model.onnx", "--db", database, "--target",
                                 "x86-64-v3", "--threads", "2"});
    return tune_json(flags);
  }

  std::string database = STORED "database/stored/small-cnn-0.1.0";
  std::string example = STORED "../examples/small_cnn/";
};

TEST_F(StoredDatabase, EveryKeyStillMatchesAndEveryTraceReplays) {
  const Outcome checked = tune_json({"db", "check", "--db", database});
  EXPECT_EQ(checked.number("/workloads"), 8);
  EXPECT_EQ(checked.number("/records"), 31);
}

TEST_F(StoredDatabase, CompilesItsModelStrictlyWithTheRightAnswer) {
  const Outcome compiled = with_records("compile", {"--strict", "-o", "model.so"});
  EXPECT_THAT(compiled.err, Not(HasSubstr("passed over")));
  // One convolution has a tuned schedule, and another a tuned Winograd schedule without a guard.
  EXPECT_EQ(compiled.number("/kernels/0/trials"), 6);
  EXPECT_EQ(compiled.number("/kernels/2/trials"), 6);

  if (std::ranges::count(host_features(), "avx2") == 0) GTEST_SKIP() << "there is no AVX2";
  tune_json({"run", "model.so", "--input", "image=" + example + "image.npy", "--expect",
             "logits=" + example + "logits.npy"});
}

}  // namespace
}  // namespace hone
