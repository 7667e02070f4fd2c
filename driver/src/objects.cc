#include "objects.h"

#include <atomic>
#include <future>

namespace hone {

std::vector<std::string> generate_objects(const Job& job, const std::vector<NamedNest>& functions,
                                          const Target& target) {
  std::vector<std::string> objects(functions.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < functions.size(); i = next++) {
      job.check_stop();
      objects[i] = generate({.functions = {functions[i]}}, target);
    }
  };
  std::vector<std::future<void>> workers(
      std::min(functions.size(), static_cast<size_t>(available_cores())));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  return objects;
}

}  // namespace hone
