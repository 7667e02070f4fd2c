// The next run clears the temporary files of dead processes, and never those of living ones.
#include <fcntl.h>
#include <sys/file.h>

#include "hone/core/descriptor.h"
#include "hone/core/host.h"
#include "stepped_fixture.h"

namespace hone {
namespace {

using namespace testing;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

class Temporaries : public SteppedTest {
 protected:
  Temporaries() { save(model); }

  [[nodiscard]] std::vector<std::string> temporaries() const {
    std::vector<std::string> found;
    for (const fs::path& root : {folder.path(), temporary.path()}) {
      for (const auto& entry : fs::recursive_directory_iterator(root)) {
        if (entry.path().extension() == ".hone-tmp") found.push_back(entry.path());
      }
    }
    return found;
  }

  fs::path plant(const std::string& name, std::chrono::seconds age) {
    fs::path file = folder.write(name, "half a file");
    fs::last_write_time(file, fs::file_time_type::clock::now() - age);
    return file;
  }

  CheckedModel model = dense_layer(3, 4, 5);
  const Arguments compiling = {"compile", "model.onnx", "-o", "model.so"};
};

TEST_F(Temporaries, OfEveryKilledCommandAreClearedByItsNextRun) {
  folder.write("jobs.json", R"({"jobs": [{"model": "absent.onnx"}]})");
  tune_json({"model.onnx", "--trials", "0", "-o", "model.so"});
  for (const Arguments& command :
       std::vector<Arguments>{compiling,
                              {"run", "model.so", "--output-dir", "out"},
                              {"report", "-o", "report.html"},
                              {"nightly", "jobs.json"},
                              {"db", "compact"},
                              {"db", "merge", "tuning-db", "--db", "b"}}) {
    SCOPED_TRACE(PrintToString(command));
    start_stepped(command, "fsync").kill();
    EXPECT_THAT(temporaries(), Not(IsEmpty()));
    tune(command);
    EXPECT_THAT(temporaries(), IsEmpty());
  }
}

TEST_F(Temporaries, InTheDatabaseAndTheTemporaryFolderAreClearedByTuning) {
  const Arguments tuning = {"model.onnx", "--trials", "1"};
  tune_json(tuning);
  start_stepped({"db", "compact"}, "fsync").kill();
  start_stepped({"compile", "model.onnx", "-o", temporary / "model.so"}, "rename").kill();
  EXPECT_THAT(temporaries(), SizeIs(3));  // the compacted records, the linker's files, the model
  tune_json(tuning);
  EXPECT_THAT(temporaries(), IsEmpty());
}

TEST_F(Temporaries, OfALivingProcessServeItWheneverAnotherClearsUp) {
  for (int step = 0;; ++step) {
    SCOPED_TRACE(step);
    Stepped living = start_stepped(compiling, "open flock rename");
    if (!living.advance(step)) break;
    tune_json({"compile", "model.onnx", "-o", "other.so"});
    EXPECT_EQ(living.finish(), 0);
    EXPECT_THAT(temporaries(), IsEmpty());
  }
  expect_right_results(model);
}

TEST_F(Temporaries, OfAnotherMachineGoOnlyOnceTheyAreStaleAndUnlocked) {
  const std::string here = "." + host_name();
  const std::vector<fs::path> kept = {plant(".far-1-0.its-boot.hone-tmp", 23h),
                                      plant(here + "-999999999-0.a-namesakes-boot.hone-tmp", 0s),
                                      plant("notes.hone-tmp", 48h),
                                      plant(".far-2-0.its-boot.hone-tmp", 48h)};
  const Descriptor locked(open(kept.back().c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_EQ(flock(locked.get(), LOCK_EX), 0);
  plant(".far-3-0.its-boot.hone-tmp", 25h);
  plant(".far-4-0.hone-tmp", 25h);

  tune_json(compiling);
  EXPECT_THAT(temporaries(), UnorderedElementsAreArray(kept));
}

}  // namespace
}  // namespace hone
