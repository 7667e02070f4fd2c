#include "hone/runtime/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "hone/core/arithmetic.h"

namespace hone {

int64_t page_bytes() {
  static const int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

Pages Pages::reserve(int64_t bytes) {
  if (bytes < 0 || bytes > INT64_MAX / 2) throw std::bad_alloc();
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), page_bytes());
  void* start =
      mmap(nullptr, size + huge_page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();

  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % huge_page_bytes);
  Pages pages;
  pages.data_ = static_cast<std::byte*>(start) + lead;
  pages.size_ = size;
  if (lead > 0) munmap(start, lead);
  munmap(pages.data_ + size, huge_page_bytes - lead);
  return pages;
}

Pages Pages::allocate(int64_t bytes) {
  // A huge page saves TLB misses, and spreads its data evenly over the cache's sets.
  const bool deserves_huge_pages = bytes >= huge_page_bytes / 8 && bytes <= INT64_MAX / 2;
  Pages pages = reserve(deserves_huge_pages ? round_up(bytes, huge_page_bytes) : bytes);
  pages.commit(0, pages.size_);
  return pages;
}

void Pages::commit(int64_t offset, int64_t bytes) {  // NOLINT(*-make-member-function-const)
  if (mprotect(data_ + offset, bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  madvise(data_ + offset, bytes, MADV_HUGEPAGE);
}

}  // namespace hone
