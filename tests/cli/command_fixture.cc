#include "command_fixture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "hone/cli/npy.h"
#include "support/fixture_library.h"

namespace hone {

std::string Outcome::text(const std::string& pointer) const {
  const auto value = nlohmann::json::parse(out).at(nlohmann::json::json_pointer(pointer));
  return value.is_string() ? value.get<std::string>() : value.dump();
}

pid_t CommandTest::start(const Arguments& arguments, const std::string& terminal) {
  Arguments words = {"env", "--chdir", folder.path(), "TERM=xterm", TUNE};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const std::string out = streams_.write("out", "");
  const std::string err = streams_.write("err", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(
      &actions, STDERR_FILENO, (terminal.empty() ? err : terminal).c_str(), O_WRONLY | O_NOCTTY, 0);
  // In a group of its own, as a shell would start it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error = posix_spawnp(&process, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  ensure(error == 0, "cannot start {}", TUNE);
  return process;
}

Outcome CommandTest::finish(pid_t process) {
  int status = 0;
  waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), file_bytes(streams_ / "out"),
          file_bytes(streams_ / "err")};
}

Outcome CommandTest::tune_json(Arguments arguments) {
  arguments.emplace_back("--json");
  Outcome outcome = tune(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome;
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
