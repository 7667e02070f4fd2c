#include <lld/Common/Driver.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <array>
#include <csignal>
#include <mutex>
#include <system_error>

#include "hone/codegen/codegen.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/temporary_folder.h"

LLD_HAS_DRIVER(elf)

namespace hone {
namespace {

/// When lld first opens a file, LLVM takes over SIGINT, SIGUSR1, SIGSEGV and more, which belong to
/// the program. It does so only once, so this provokes it and puts everything back.
void keep_signals_from_llvm() {
  std::array<struct sigaction, SIGSYS + 1> actions{};
  stack_t stack{};
  for (int signal = 1; signal <= SIGSYS; ++signal) sigaction(signal, nullptr, &actions.at(signal));
  sigaltstack(nullptr, &stack);
  llvm::sys::SetInterruptFunction(nullptr);
  sigaltstack(&stack, nullptr);
  for (int signal = 1; signal <= SIGSYS; ++signal) sigaction(signal, &actions.at(signal), nullptr);
}

void run_lld(const std::vector<std::string>& arguments) {
  std::vector<const char*> pointers;
  pointers.reserve(arguments.size());
  for (const std::string& argument : arguments) pointers.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::once_flag first_link;
  std::call_once(first_link, keep_signals_from_llvm);
  // lld keeps its state in globals.
  static std::mutex turn;
  const std::lock_guard lock(turn);
  const lld::Result result = lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode == 0) return;
  const bool is_full = messages.find(std::generic_category().message(ENOSPC)) != std::string::npos;
  if (is_full) fail<Halt>("linking failed: {}", messages);
  fail("linking failed: {}", messages);
}

}  // namespace

std::string link_library(const std::vector<std::string>& objects) {
  const TemporaryFolder folder;
  const std::string output = folder.file("library.so");
  std::vector<std::string> arguments{"ld.lld",     "-shared", "--threads=1",
                                     "-Bsymbolic", "-o",      output};
  for (const std::string& object : objects) {
    arguments.push_back(folder.write(fmt::format("{}.o", arguments.size()), object));
  }
  run_lld(arguments);
  return read_whole_file(output);
}

}  // namespace hone
