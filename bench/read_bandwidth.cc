// read_bandwidth THREADS: prints the GB/s at which they read memory that no cache can hold.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "hone/core/cache_line.h"
#include "hone/core/median.h"
#include "hone/runtime/thread_pool.h"

namespace hone {
namespace {

struct alignas(cache_line_bytes) Line {
  uint64_t word = 1;
};

constexpr int64_t line_count = 1 << 24;
constexpr int64_t pieces = 64;

/// Reads a word of each line of some pieces, in as many streams at once.
template <int Streams>
KernelStatus read_lines(void* memory, int64_t begin, int64_t end, int32_t /*thread*/) {
  constexpr int64_t lines_ahead = 32;
  const Line* lines = static_cast<const Line*>(memory) + begin * (line_count / pieces);
  const int64_t length = (end - begin) * (line_count / pieces) / Streams;
  uint64_t sum = 0;
  for (int64_t i = 0; i < length; ++i) {
    for (int stream = 0; stream < Streams; ++stream) {
      __builtin_prefetch(lines + stream * length + std::min(i + lines_ahead, length - 1));
      sum += lines[stream * length + i].word;
    }
  }
  [[maybe_unused]] volatile uint64_t used = sum;
  return KernelStatus::Done;
}

/// Processors differ in how many streams it takes to keep their memory busy.
double measure_bandwidth(int threads) {
  constexpr int samples = 3;
  std::vector<Line> lines(line_count);
  ThreadPool pool(threads);
  double best = 0;
  for (const KernelTask task : {read_lines<1>, read_lines<2>, read_lines<4>, read_lines<8>}) {
    std::vector<double> rates;
    for (int sample = 0; sample < samples; ++sample) {
      const auto start = std::chrono::steady_clock::now();
      pool.parallel_for(pieces, task, lines.data());
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      rates.push_back(line_count * sizeof(Line) / taken.count() / 1e9);
    }
    best = std::max(best, median(rates));
  }
  return best;
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1 || threads > hone::ThreadPool::max_threads) {
    fmt::print(stderr, "usage: read_bandwidth THREADS\n");
    return 2;
  }
  fmt::print("{:.2f}\n", hone::measure_bandwidth(threads));
}
