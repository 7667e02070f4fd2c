#include "hone/core/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "hone/core/host.h"

namespace hone {

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  static const auto cores = static_cast<size_t>(available_cores());
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min(cores, count); ++i) {
    others.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (std::future<void>& other : others) other.get();
}

}  // namespace hone
