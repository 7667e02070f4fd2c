#include "command_fixture.h"

#include <nlohmann/json.hpp>

#include "hone/cli/npy.h"
#include "hone/database/database.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace hone {

std::string Outcome::text(const std::string& pointer) const {
  const auto value = nlohmann::json::parse(out).at(nlohmann::json::json_pointer(pointer));
  return value.is_string() ? value.get<std::string>() : value.dump();
}

pid_t CommandTest::start(const Arguments& arguments, const std::string& terminal) {
  Arguments words = {"env", "--chdir", folder.path(), "TERM=xterm"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.emplace_back(TUNE);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return spawn(words, streams_.write("out", ""),
               terminal.empty() ? streams_.write("err", "").string() : terminal);
}

std::string CommandTest::messages() const { return file_bytes(streams_ / "err"); }

Outcome CommandTest::finish(pid_t process) {
  return {wait_for_end(process), file_bytes(streams_ / "out"), messages()};
}

Outcome CommandTest::tune_json(Arguments arguments) {
  arguments.emplace_back("--json");
  Outcome outcome = tune(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome;
}

std::set<std::string> CommandTest::recorded_hashes() const {
  if (!std::filesystem::exists(folder / "tuning-db")) return {};
  const Database database = Database::load(folder / "tuning-db");
  std::set<std::string> hashes;
  for (const std::string& key : database.keys()) {
    for (const Record& record : database.records(key)) hashes.insert(record.hash);
  }
  return hashes;
}

void CommandTest::save_npy(const std::string& name, const Array& array) const {
  const std::string data(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
  folder.write(name, npy_header(array) + data);
}

void CommandTest::expect_right_results(const CheckedModel& model, const Arguments& flags) {
  Arguments arguments = {"run", "model.so", "--output-dir", "results"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  for (const auto& [name, array] : model.inputs()) {
    save_npy(name + ".npy", array);
    arguments.insert(arguments.end(), {"--input", fmt::format("{0}={0}.npy", name)});
  }
  std::filesystem::remove_all(folder / "results");
  tune_json(arguments);
  std::vector<Array> results;
  while (results.size() < model.outputs().size()) {
    results.push_back(read_npy(folder / fmt::format("results/output_{}.npy", results.size())));
  }
  EXPECT_LE(model.error_of(results), CheckedModel::rounding);
}

}  // namespace hone
