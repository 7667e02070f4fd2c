// fma_limit THREADS: prints the GFLOP/s of nothing but multiply-adds on the widest vectors.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "hone/core/median.h"
#include "hone/runtime/thread_pool.h"
#include "hone/target.h"

namespace hone {
namespace {

/// Enough independent chains to hide the latency, in the 16 registers of AVX2.
constexpr int chains = 12;
constexpr int64_t steps = 1 << 18;

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

/// Returns the number of operations.
template <class Vector>
[[gnu::always_inline]] inline double multiply_and_add() {
  constexpr int lanes = sizeof(Vector) / sizeof(float);
  volatile float opaque = 0.5;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, chains> sums{};
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) opaque = sum[0] + sum[lanes - 1];
  return 2.0 * steps * chains * lanes;
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] double run_avx512() { return multiply_and_add<Floats16>(); }
[[gnu::target("avx2,fma")]] double run_avx2() { return multiply_and_add<Floats8>(); }
double run_widest() { return __builtin_cpu_supports("avx512f") ? run_avx512() : run_avx2(); }
#else
double run_widest() { return multiply_and_add<Floats4>(); }
#endif

double measure_gflops(int threads) {
  constexpr int samples = 40;
  const int64_t runs = int64_t{8} * threads;
  const double operations = run_widest() * static_cast<double>(runs);
  const KernelTask task = [](void*, int64_t begin, int64_t end, int32_t) {
    for (int64_t run = begin; run < end; ++run) run_widest();
    return KernelStatus::Done;
  };
  ThreadPool pool(threads);
  std::vector<double> rates;
  for (int sample = 0; sample < samples; ++sample) {
    const auto start = std::chrono::steady_clock::now();
    pool.parallel_for(runs, task, nullptr);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    rates.push_back(operations / taken.count() / 1e9);
  }
  return median(rates);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1 || threads > hone::ThreadPool::max_threads) {
    fmt::print(stderr, "usage: fma_limit THREADS\n");
    return 2;
  }
  fmt::print("{:.1f}\n", hone::measure_gflops(threads));
}
