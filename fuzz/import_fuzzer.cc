// Any bytes must give a well-formed plan or an `Error`: no crash, no `Bug`, and no long wait.
#include <filesystem>

#include "hone/core/fail.h"
#include "hone/core/temporary_folder.h"
#include "hone/graph/plan.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  // A model may name the files beside it, so it lies alone in a folder.
  static const hone::TemporaryFolder folder;
  // Some file systems flush a file that is truncated.
  std::filesystem::remove(folder.file("model.onnx"));
  const std::filesystem::path model = folder.write("model.onnx", {data, size});
  try {
    static_cast<void>(hone::make_plan(model, {.check_passes = true}));
  } catch (const hone::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
