#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <filesystem>
#include <fstream>
#include <mutex>

#include "hone/codegen/codegen.h"
#include "hone/core/error.h"

LLD_HAS_DRIVER(elf)

namespace hone {
namespace {

/// lld reads and writes only files.
class LinkFolder {
 public:
  LinkFolder() {
    llvm::SmallString<128> made;
    if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("hone-link", made)) {
      fail("cannot make a temporary folder to link in: {}", error.message());
    }
    path_ = made.c_str();
  }
  LinkFolder(const LinkFolder&) = delete;
  LinkFolder& operator=(const LinkFolder&) = delete;
  ~LinkFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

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
  if (result.retCode != 0) fail("linking failed: {}", messages);
}

}  // namespace

std::string link_library(const std::vector<std::string>& objects) {
  const LinkFolder folder;
  const std::string output = folder.file("library.so");
  std::vector<std::string> arguments{"ld.lld",     "-shared", "--threads=1",
                                     "-Bsymbolic", "-o",      output};
  for (const std::string& object : objects) {
    arguments.push_back(folder.file(fmt::format("{}.o", arguments.size())));
    if (!(std::ofstream(arguments.back(), std::ios::binary) << object << std::flush)) {
      fail("cannot write {}", arguments.back());
    }
  }
  run_lld(arguments);
  const auto library = llvm::MemoryBuffer::getFile(output);
  if (!library) fail("cannot read {}: {}", output, library.getError().message());
  return (*library)->getBuffer().str();
}

}  // namespace hone
