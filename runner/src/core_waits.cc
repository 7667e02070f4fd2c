#include "core_waits.h"

#include <filesystem>
#include <fstream>

namespace hone {

double seconds_without_a_core() {
  double total = 0;
  std::error_code ignored;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    double running_ns = 0;
    double waiting_ns = 0;
    std::ifstream(thread.path() / "schedstat") >> running_ns >> waiting_ns;
    total += waiting_ns * 1e-9;
  }
  return total;
}

}  // namespace hone
