#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>
#include <system_error>

#include "hone/codegen/codegen.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/temporary_folder.h"

LLD_HAS_DRIVER(elf)

namespace hone {
namespace {

void run_lld(const std::vector<std::string>& arguments) {
  std::vector<const char*> pointers;
  pointers.reserve(arguments.size());
  for (const std::string& argument : arguments) pointers.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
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
