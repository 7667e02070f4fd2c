#include "hone/runtime/shared_library.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <cstring>

#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/target.h"

namespace hone {
namespace {

template <class Header>
Header read_header(std::string_view image, uint64_t offset) {
  Header header;
  if (offset > image.size() || image.size() - offset < sizeof header) fail("it is truncated");
  std::memcpy(&header, image.data() + offset, sizeof header);
  return header;
}

std::string_view read_text(std::string_view image, uint64_t offset) {
  const size_t end = image.find('\0', offset);
  if (end == std::string_view::npos) fail("it is truncated");
  return image.substr(offset, end - offset);
}

std::string_view architecture_name(const Elf64_Ehdr& header) {
  if (header.e_machine == EM_X86_64) return to_string(Architecture::X86_64);
  if (header.e_machine == EM_AARCH64) return to_string(Architecture::AArch64);
  return "an unknown architecture";
}

/// The loader calls a foreign library missing, and dies of SIGBUS on a truncated one.
void check_image(std::string_view image) {
  if (!image.starts_with(ELFMAG)) fail("it is not a shared library");
  const auto header = read_header<Elf64_Ehdr>(image, 0);
  const std::string_view host = to_string(host_architecture());
  if (architecture_name(header) != host) {
    fail("it was compiled for {}, but this machine is {}", architecture_name(header), host);
  }
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read_header<Elf64_Phdr>(image, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_offset > image.size() || image.size() - segment.p_offset < segment.p_filesz) {
      fail("it is truncated");
    }
  }
}

/// Linking libm is not enough: the linker drops it if unused, and a plug-in's libraries are local.
void make_libm_global() {
  [[maybe_unused]] static void* const libm = dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(memfd_create("hone-kernels", MFD_CLOEXEC));
  while (!contents.empty()) {
    const ssize_t count = file ? write(file.get(), contents.data(), contents.size()) : -1;
    if (count < 0) fail("it cannot be copied into memory: {}", errno_text());
    contents.remove_prefix(count);
  }
  return file;
}

}  // namespace

// The loader hands back any library that it already has under a name or inode. A copy has a new
// inode, and its name is not used again while the descriptor stays open.
SharedLibrary::SharedLibrary(std::string_view image) {
  check_image(image);
  make_libm_global();
  file_ = memory_file(image);
  name_ = fmt::format("/proc/self/fd/{}", file_.get());
  handle_ = dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) fail("the system's loader refuses it: {}", dlerror());
}

SharedLibrary::~SharedLibrary() {
  dlclose(handle_);
  const bool stays_loaded = dlopen(name_.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
  if (stays_loaded) file_.release();
}

void* SharedLibrary::find(const std::string& symbol) const {
  return dlsym(handle_, symbol.c_str());
}

KernelFunction SharedLibrary::kernel(const std::string& symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail("it has no kernel named '{}'", symbol);
  return reinterpret_cast<KernelFunction>(address);
}

std::optional<std::string_view> exported_text(std::string_view image, std::string_view symbol) {
  const auto header = read_header<Elf64_Ehdr>(image, 0);
  const auto section = [&](uint64_t index) {
    return read_header<Elf64_Shdr>(image, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (uint64_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    if (table.sh_type != SHT_DYNSYM) continue;
    for (uint64_t offset = 0; offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
      const auto entry = read_header<Elf64_Sym>(image, table.sh_offset + offset);
      const uint64_t name = section(table.sh_link).sh_offset + entry.st_name;
      if (entry.st_shndx == SHN_UNDEF || read_text(image, name) != symbol) continue;
      const Elf64_Shdr home = section(entry.st_shndx);
      return read_text(image, home.sh_offset + entry.st_value - home.sh_addr);
    }
  }
  return std::nullopt;
}

}  // namespace hone
