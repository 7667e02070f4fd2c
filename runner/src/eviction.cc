#include "eviction.h"

#include "hone/core/arithmetic.h"
#include "hone/runtime/pages.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace hone {
namespace {

#if defined(__x86_64__)

bool has_clflushopt() {
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 0, &unused, &features, &unused, &unused) != 0 &&
         (features & bit_CLFLUSHOPT) != 0;
}

void flush_line(const std::byte* line) {
  // Unlike clflush, clflushopt does not wait for the flushes before it.
  static const bool overlapped = has_clflushopt();
  if (overlapped) {
    asm volatile("clflushopt %0" : : "m"(*line));
  } else {
    asm volatile("clflush %0" : : "m"(*line));
  }
}

void await_flushes() { asm volatile("mfence" : : : "memory"); }

#else

void flush_line(const std::byte* line) { asm volatile("dc civac, %0" : : "r"(line)); }
void await_flushes() { asm volatile("dsb ish" : : : "memory"); }

#endif

KernelStatus flush_lines(void* start, int64_t begin, int64_t end, int32_t /*thread*/) {
  for (int64_t line = begin; line < end; ++line) {
    flush_line(static_cast<const std::byte*>(start) + line * cache_line_bytes);
  }
  await_flushes();
  return KernelStatus::Done;
}

}  // namespace

void evict(std::span<std::byte> bytes, ThreadPool& pool) {
  pool.parallel_for(ceil_div(std::ssize(bytes), cache_line_bytes), flush_lines, bytes.data());
}

}  // namespace hone
