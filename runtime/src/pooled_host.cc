#include "hone/runtime/pooled_host.h"

#include <new>

namespace hone {

PooledHost::PooledHost(int threads) : pool_(threads), slots_(threads + 1) {
  parallel_for = [](KernelHost* host, int64_t count, KernelTask task, void* closure) {
    return static_cast<PooledHost*>(host)->pool_.parallel_for(count, task, closure);
  };
  scratch = [](KernelHost* host, int32_t slot, int64_t bytes) -> void* {
    Pages& pages = static_cast<PooledHost*>(host)->slots_[slot - shared_scratch_slot];
    try {
      if (pages.data() == nullptr || pages.size() < bytes) pages = Pages::allocate(bytes);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    return pages.data();
  };
}

}  // namespace hone
