// callers MODEL.so: the throughput of one caller and of eight, through the C API. Each has a
// context of its own, so together they may have many more threads than there are cores.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <future>
#include <span>
#include <vector>

#include "hone/core/clock.h"
#include "hone/core/fail.h"
#include "hone/core/median.h"
#include "hone/runtime.h"

namespace hone {
namespace {

constexpr int rounds = 7;
constexpr std::chrono::seconds round_time{1};

struct Setting {
  int callers;
  int threads;  // 0 is the default
};
constexpr std::array<Setting, 3> settings{{{1, 0}, {8, 0}, {8, 1}}};

/// Zeros for all of a model's inputs, or its outputs.
struct Tensors {
  Tensors(const HoneModel* model, int count,
          const HonePort* (*port_of)(const HoneModel*, int32_t)) {
    for (int i = 0; i < count; ++i) {
      const HonePort& port = *port_of(model, i);
      int64_t bytes = port.dtype.bits / 8;
      for (const int64_t extent : std::span(port.shape, port.ndim)) {
        if (extent < 0) fail("compile the model with fixed extents");
        bytes *= extent;
      }
      all.push_back({memory.emplace_back(bytes).data(),
                     {kDLCPU, 0},
                     port.ndim,
                     port.dtype,
                     const_cast<int64_t*>(port.shape)});
    }
  }

  std::vector<std::vector<std::byte>> memory;
  std::vector<DLTensor> all;
};

class Caller {
 public:
  Caller(const HoneModel* model, int threads)
      : context_(hone_context_create(model, threads), hone_context_free),
        inputs_(model, hone_model_input_count(model), hone_model_input),
        outputs_(model, hone_model_output_count(model), hone_model_output) {
    run();
  }

  int run_until(Clock::time_point end) {
    int runs = 0;
    for (; Clock::now() < end; ++runs) run();
    return runs;
  }

 private:
  void run() {
    if (hone_run(context_.get(), inputs_.all.data(), static_cast<int>(inputs_.all.size()),
                 outputs_.all.data(), static_cast<int>(outputs_.all.size())) != 0)
      fail("{}", hone_last_error());
  }

  std::unique_ptr<HoneContext, void (*)(HoneContext*)> context_;
  Tensors inputs_, outputs_;
};

/// Inferences a second.
double throughput(const HoneModel* model, Setting setting) {
  std::deque<Caller> callers;
  for (int i = 0; i < setting.callers; ++i) callers.emplace_back(model, setting.threads);
  const Clock::time_point start = Clock::now();
  std::deque<std::future<int>> counts;
  for (Caller& caller : callers) {
    counts.push_back(
        std::async(std::launch::async, &Caller::run_until, &caller, start + round_time));
  }
  double runs = 0;
  for (std::future<int>& count : counts) runs += count.get();
  return runs / std::chrono::duration<double>(Clock::now() - start).count();
}

void report_throughput(const char* library) {
  const std::unique_ptr<HoneModel, void (*)(HoneModel*)> model(hone_model_load(library),
                                                               hone_model_free);
  if (!model) fail("{}", hone_last_error());
  std::array<std::vector<double>, settings.size()> rates, ratios;
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < settings.size(); ++i) {
      rates[i].push_back(throughput(model.get(), settings[i]));
      ratios[i].push_back(rates[i].back() / rates[0].back());
    }
  }
  for (size_t i = 0; i < settings.size(); ++i) {
    const auto [least, most] = std::ranges::minmax(ratios[i]);
    fmt::print("{} calling, {} each: {:.1f} a second, {:.2f} ({:.2f} to {:.2f}) of one caller's\n",
               settings[i].callers, settings[i].threads == 0 ? "default threads" : "one thread",
               median(rates[i]), median(ratios[i]), least, most);
  }
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    if (argc != 2) hone::fail("usage: callers MODEL.so");
    hone::report_throughput(argv[1]);
    return 0;
  } catch (const hone::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
