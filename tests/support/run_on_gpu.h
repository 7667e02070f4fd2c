#pragma once
// Running a lowered kernel on a GPU, or on what stands in for one.
#include "hone/lower/passes.h"
#include "hone/runtime/device_host.h"
#include "hone/space/defaults.h"
#include "hone/target/gpu_facts.h"
#include "support/exact_operations.h"
#include "support/rounding_cases.h"

namespace hone {

class GpuKernelRunner {
 public:
  /// `tamper` may change the bytes of the library.
  GpuKernelRunner(const LoweredKernel& kernel, const Target& target,
                  const std::function<void(std::string&)>& tamper = {})
      : kernel_(kernel),
        device_(Device::open({target.device})),
        library_(build(kernel, target, tamper)) {}

  /// Each buffer is an allocation of its own, so that a checker sees any access beyond it.
  Arrays operator()(const Arrays& operands, const Sizes& sizes = {}) const {
    return run_with(
        kernel_, operands, sizes,
        [&](std::string_view name, const LoopNest& nest, Arrays& buffers, const Sizes& values) {
          if (name == "prepare") return interpret(nest, buffers, values);
          std::vector<DeviceMemory> copies;
          std::vector<void*> addresses;
          for (size_t i = 0; i < buffers.size(); ++i) {
            std::byte* copy = copies.emplace_back(*device_).reserve(std::ssize(buffers[i].bytes));
            device_->upload(copy, buffers[i].bytes);
            addresses.push_back(std::ranges::count(nest.by_value, nest.buffers[i]) > 0
                                    ? buffers[i].bytes.data()
                                    : copy);
          }
          DeviceHost host(*device_, 1);
          KernelStatus status = KernelStatus::Done;
          const auto run = [&] {
            status = library_.kernel("run")(addresses.data(), values.data(), &host);
          };
          // Only in a replay does a kernel start early.
          const std::unique_ptr<Replay> replay = device_->make_replay();
          replay->record(run);
          replay->queue();
          if (status == KernelStatus::Done && host.finish()) status = KernelStatus::IndexOutOfRange;
          if (status != KernelStatus::Done) fail("the kernel {}", host.explain(status));
          for (size_t i = 0; i < buffers.size(); ++i)
            device_->download(buffers[i].bytes, copies[i].data());
        });
  }

 private:
  static std::string build(const LoweredKernel& kernel, const Target& target,
                           const std::function<void(std::string&)>& tamper) {
    std::string image = link_library({generate({{{"run", kernel.run}}}, target)});
    if (tamper) tamper(image);
    return image;
  }

  LoweredKernel kernel_;
  std::unique_ptr<Device> device_;
  SharedLibrary library_;
};

inline LoweredKernel default_kernel(const Workload& workload, const Target& target,
                                    const Sizes& sizes = {}) {
  return lower(replay(workload, default_trace(workload, {target, sizes})));
}

inline std::string source_of(const LoweredKernel& kernel, const Target& target) {
  return generate({{{"run", kernel.run}}}, target, CodeForm::Source);
}

/// A point of the built-in space that fits the target: the default for seed 0, and else at random.
inline Trace point_of_space(const samples::Sample& sample, const Target& target, uint64_t seed,
                            const Decisions& fixed = {}) {
  constexpr int most_attempts = 200;
  Random random(seed);
  for (int attempt = 0;; ++attempt) {
    try {
      Schedule schedule(sample.workload, {fixed, seed == 0 ? nullptr : &random});
      built_in_space(schedule, {target, sample.sizes[0]});
      (void)fit_to_target(lower(schedule).run, target);
      return schedule.trace();
    } catch (const Refusal&) {
      if (seed == 0 || attempt == most_attempts) throw;
    }
  }
}

/// The point that the search tries first among those with such instructions.
inline Trace favourite(const samples::Sample& sample, const Target& target, GpuInstructions allowed,
                       Decisions fixed = {}) {
  fixed.emplace("instructions", static_cast<int64_t>(allowed));
  return point_of_space(sample, target, 0, fixed);
}

/// Whether the default schedules, and a few others, pass the cases of careless rounding.
inline testing::AssertionResult rounds_carefully_on(const Target& target) {
  const auto runner_of = [&](const samples::Sample& sample, int seed) {
    const Trace trace = point_of_space(sample, target, seed);
    return GpuKernelRunner(lower(replay(sample.workload, trace)), target);
  };
  return samples::rounds_carefully(runner_of, 2);
}

/// Whether every operation on `type` matches the interpreter, and a scalar of it arrives whole.
inline testing::AssertionResult has_exact_operations(DType type, const Target& target) {
  const auto is_right = [&](const Workload& workload, const Arrays& operands) {
    return same_values(GpuKernelRunner(default_kernel(workload, target), target)(operands),
                       interpret(workload, operands));
  };
  const auto [workload, operands] = exact_operations(type);
  if (auto same = is_right(workload, operands); !same) return same << "\n" << workload.text();

  // The byte before it would throw it out of line, were it not aligned.
  const Tensor flag("flag", DType::Bool, {});
  const Tensor scalar("scalar", type, {});
  const Stage out = compute("out", {3}, [&](const Indices&) {
    return select(flag(), scalar(), constant(type, int64_t{0}));
  });
  Arrays values{allocate(flag), allocate(scalar)};
  values[0].set(0, int64_t{1});
  values[1].set(0, is_float(type) ? Scalar(-1.375) : Scalar(int64_t{-0x1234567890abcdef}));
  return is_right(Workload({{flag, false, true}, {scalar, false, true}}, {out}, {out.tensor}),
                  values);
}

/// Whether `trace` gives the sample's results on the target's device.
inline testing::AssertionResult is_right_on_gpu(const samples::Sample& sample, const Target& target,
                                                const Trace& trace) {
  const LoweredKernel kernel = lower(replay(sample.workload, parse_trace(to_json(trace))));
  testing::AssertionResult same = Oracle(sample).agrees_with(
      GpuKernelRunner(kernel, target), std::max(sample.margin, rounding_of(trace)));
  return same ? same : same << "\n" << to_string(trace) << source_of(kernel, target);
}

}  // namespace hone
