#pragma once
#include <gmock/gmock.h>

#include "hone/driver/compile.h"
#include "hone/runtime/model.h"
#include "hone/target/names.h"
#include "support/checked_model.h"
#include "support/scratch_folder.h"

namespace hone {

class DriverTest : public testing::Test {
 protected:
  DriverTest() { std::filesystem::create_directory(*options.database); }

  Job job_of(const OnnxBuilder& model) { return {model.save(folder / "model.onnx"), options}; }
  Job job_of(const CheckedModel& model) { return job_of(model.onnx()); }

  /// Compiles the model, and expects it to give the right results.
  Compilation compile_and_check(const CheckedModel& model, bool strict = false) {
    Compilation compilation = compile(job_of(model), {library, strict});
    std::vector<Array> inputs;
    for (const CheckedModel::Value& input : model.inputs()) inputs.push_back(input.array);
    EXPECT_LE(model.error_of(Context(Model(library)).run(inputs)), CheckedModel::rounding);
    return compilation;
  }

  ScratchFolder folder;
  std::filesystem::path library = folder / "model.so";
  std::vector<std::string> notices;
  JobOptions options{.target = resolve_target("native", 2),
                     .database = folder / "db",
                     .on_notice = [this](const std::string& notice) { notices.push_back(notice); }};
};

}  // namespace hone
