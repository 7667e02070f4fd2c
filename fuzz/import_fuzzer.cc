// Any bytes must give a well-formed plan or an `Error`: no crash, no `Bug`, and no long wait.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "hone/core/error.h"
#include "hone/graph/plan.h"

namespace {

namespace fs = std::filesystem;

/// A model may name the files beside it, so it lies alone in a folder.
class ModelFolder {
 public:
  ModelFolder() : path_(fs::temp_directory_path() / "hone-fuzz-XXXXXX") {
    hone::ensure(mkdtemp(path_.data()) != nullptr, "cannot make {}", path_);
  }
  ModelFolder(const ModelFolder&) = delete;
  ModelFolder& operator=(const ModelFolder&) = delete;
  ~ModelFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] fs::path model() const { return fs::path(path_) / "model.onnx"; }

 private:
  std::string path_;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const ModelFolder folder;
  fs::remove(folder.model());  // some file systems flush a file that is truncated
  std::ofstream(folder.model(), std::ios::binary).write(data, static_cast<std::streamsize>(size));
  try {
    static_cast<void>(hone::make_plan(folder.model(), {.check_passes = true}));
  } catch (const hone::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
