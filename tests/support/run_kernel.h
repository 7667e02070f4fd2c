#pragma once
// Two ways to run a lowered kernel, and a comparison of either with its workload's formulas.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "hone/codegen/codegen.h"
#include "hone/core/fail.h"
#include "hone/ir/interpreter.h"
#include "hone/lower/lower.h"
#include "hone/runtime/pooled_host.h"
#include "hone/runtime/shared_library.h"
#include "hone/target/names.h"
#include "support/sample_workloads.h"

namespace hone {

using Arrays = std::vector<Array>;
using Sizes = std::vector<int64_t>;

/// Runs a kernel's functions through `call`, and returns its results.
template <class Call>
Arrays run_with(const LoweredKernel& kernel, Arrays buffers, const Sizes& sizes, const Call& call) {
  const auto operands = std::ssize(buffers);
  while (buffers.size() < kernel.run.buffers.size()) {
    buffers.push_back(allocate(kernel.run.buffers[buffers.size()], kernel.run.symbols, sizes));
  }
  if (kernel.prepare) call("prepare", *kernel.prepare, buffers, Sizes{});
  call("run", kernel.run, buffers, sizes);
  return {buffers.begin() + operands, buffers.end() - std::ssize(kernel.prepared)};
}

inline Arrays interpret(const LoweredKernel& kernel, const Arrays& operands, const Sizes& sizes) {
  return run_with(kernel, operands, sizes,
                  [](const char*, const LoopNest& nest, Arrays& buffers, const Sizes& values) {
                    interpret(nest, buffers, values);
                  });
}

class CpuKernelRunner {
 public:
  explicit CpuKernelRunner(const LoweredKernel& kernel,
                           const Target& target = resolve_target("native", 2),
                           const Backend& backend = load_backend("cblas"))
      : kernel_(kernel), library_(link_library({generate(unit_of(kernel, backend), target)})) {}

  Arrays operator()(const Arrays& operands, const Sizes& sizes = {}) const {
    static PooledHost host(2);
    return run_with(kernel_, operands, sizes,
                    [&](const char* symbol, const LoopNest&, Arrays& buffers, const Sizes& values) {
                      std::vector<void*> pointers;
                      for (Array& buffer : buffers) pointers.push_back(buffer.bytes.data());
                      const KernelStatus status =
                          library_.kernel(symbol)(pointers.data(), values.data(), &host);
                      if (status != KernelStatus::Done) fail("the kernel {}", host.explain(status));
                    });
  }

 private:
  static Unit unit_of(const LoweredKernel& kernel, const Backend& backend) {
    Unit unit{.functions = {{"run", kernel.run}}, .backends = {backend}};
    if (kernel.prepare) unit.functions.push_back({"prepare", *kernel.prepare});
    return unit;
  }

  LoweredKernel kernel_;
  SharedLibrary library_;
};

/// Equal as numbers: the sign of a zero may differ with the order of a reduction.
inline testing::AssertionResult same_values(const Arrays& got, const Arrays& want,
                                            double margin = 0) {
  for (size_t result = 0; result < want.size(); ++result) {
    for (int64_t i = 0; i < want[result].size(); ++i) {
      const Scalar a = got.at(result).get(i);
      const Scalar b = want[result].get(i);
      if (a == b || (std::isnan(to_double(a)) && std::isnan(to_double(b)))) continue;
      if (std::abs(to_double(a) - to_double(b)) < margin) continue;
      return testing::AssertionFailure() << "element " << i << " of result " << result << " is "
                                         << to_double(a) << ", not " << to_double(b);
    }
  }
  return testing::AssertionSuccess();
}

/// Sums of small integers are exact in any order. Only F(4,3) rounds, since its points are
/// irrational; a wrong term would still be off by 1 or more.
inline double rounding_of(const Trace& trace) {
  const auto rounds = [](const Step& step) {
    return std::holds_alternative<Winograd>(step) && std::get<Winograd>(step).tile == 4;
  };
  return std::ranges::any_of(trace.steps, rounds) ? 2e-3 : 0;
}

/// A sample's inputs and right answers, at each of its sizes.
class Oracle {
 public:
  explicit Oracle(const samples::Sample& sample) {
    for (const Sizes& sizes : sample.sizes) {
      const Arrays operands = samples::small_integers(sample.workload, sizes, cases_.size());
      cases_.push_back({sizes, operands, interpret(sample.workload, operands, sizes)});
    }
  }

  template <class Run>
  [[nodiscard]] testing::AssertionResult agrees_with(const Run& run, double margin = 0) const {
    for (const auto& [sizes, operands, results] : cases_) {
      if (auto same = same_values(run(operands, sizes), results, margin); !same) return same;
    }
    return testing::AssertionSuccess();
  }

 private:
  struct Case {
    Sizes sizes;
    Arrays operands, results;
  };
  std::vector<Case> cases_;
};

}  // namespace hone
