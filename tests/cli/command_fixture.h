#pragma once
#include <gmock/gmock.h>
#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "support/checked_model.h"
#include "support/scratch_folder.h"

namespace hone {

using Arguments = std::vector<std::string>;

struct Outcome {
  int status = -1;  // negative if a signal ended the process
  std::string out;
  std::string err;

  /// The value at a JSON pointer, such as "/tasks/0/key", in the one object on standard output.
  /// A string comes without its quotes.
  [[nodiscard]] std::string text(const std::string& pointer) const;
  [[nodiscard]] double number(const std::string& pointer) const { return std::stod(text(pointer)); }
};

inline std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\n" << outcome.out << outcome.err;
}

/// Runs the built `tune` in an empty folder.
class CommandTest : public testing::Test {
 protected:
  /// Standard error goes to `terminal`, if one is given.
  pid_t start(const Arguments& arguments, const std::string& terminal = "");
  /// What the latest command has printed on standard error so far.
  [[nodiscard]] std::string messages() const;
  Outcome finish(pid_t process);
  Outcome tune(const Arguments& arguments) { return finish(start(arguments)); }
  /// Adds --json, and expects success.
  Outcome tune_json(Arguments arguments);

  /// The distinct schedules in the default database.
  [[nodiscard]] std::set<std::string> recorded_hashes() const;

  /// Saves the model as model.onnx.
  void save(const CheckedModel& model) const { model.onnx().save(folder / "model.onnx"); }
  void save_npy(const std::string& name, const Array& array) const;
  /// Runs model.so on the model's inputs, and expects the model's outputs.
  void expect_right_results(const CheckedModel& model, const Arguments& flags = {});

  ScratchFolder folder;
  Arguments environment;  // for `env`: NAME=VALUE each, then perhaps a tool to run it under

 private:
  ScratchFolder streams_;
};

}  // namespace hone
