#pragma once
#include "hone/core/fail.h"
#include "hone/ir/attention.h"
#include "hone/lower/lower.h"
#include "hone/lower/passes.h"
#include "hone/schedule/variance.h"
#include "hone/schedule/winograd.h"

namespace hone {

/// Draws any steps at all, for a CPU or for a GPU.
class RandomSteps {
 public:
  RandomSteps(const Workload& workload, uint64_t seed, Target target = {})
      : target_(std::move(target)), random_(seed), schedule_(workload, {.random = &random_}) {}

  /// Keeps each step that applies and still lowers.
  Trace draw(int attempts) {
    // These apply only to a stage that nothing else has touched.
    for (const Stage& stage : schedule_.workload().stages()) {
      if (match_convolution_3x3(schedule_.state(), stage) && random_.chance(0.3))
        schedule_.apply(Winograd{stage.tensor.name(), random_.chance(0.5) ? 2 : 4});
      if (match_variance(schedule_.state(), stage))
        schedule_.apply(OnePassVariance{stage.tensor.name(), random_.between(1, 9)});
      if (as_attention(stage, schedule_.state().stage_lookup()))
        schedule_.apply(OnlineSoftmax{stage.tensor.name(), random_.between(4, 20)});
    }
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const Schedule before = schedule_;
      try {
        step();
        const LoweredKernel kernel = lower(schedule_);
        (void)fit_to_target(kernel.run, target_);

      } catch (const Refusal&) {
        schedule_ = before;
      }
    }
    return schedule_.trace();
  }

 private:
  void step() {
    const StageSchedule stage = random_.pick(schedule_.state().stages());
    const std::vector<Tensor> inputs = stage.stage.inputs();
    if (stage.order.empty() || inputs.empty()) return;
    const size_t place = random_.below(stage.order.size());
    const LoopRef loop = stage.ref(stage.order[place]);
    const Tensor input = random_.pick(inputs);
    const Tail tail = random_.chance(0.5) ? Tail::Peel : Tail::Clamp;
    if (target_.is_gpu() && random_.chance(0.35)) return bind(stage, loop, input);
    constexpr size_t cases = 34;  // a new one takes the next number
    switch (random_.below(cases)) {
      case 0:
        schedule_.apply(Split{loop, schedule_.sample_tile(to_string(loop), 20, 4), tail});
        break;
      case 1:
      case 2: schedule_.apply(Split{loop, random_.between(1, 9), tail}); break;
      case 3:
        schedule_.apply(Fuse{{loop, stage.ref(stage.order[(place + 1) % stage.order.size()])}});
        break;
      case 4:
      case 5: schedule_.apply(Reorder{{stage.ref(random_.pick(stage.order)), loop}}); break;
      case 6: schedule_.apply(Parallel{loop}); break;
      case 7: schedule_.apply(Vectorize{stage.ref(stage.order.back())}); break;
      case 8:
        // Small enough to compile quickly.
        if (stage.loops[stage.order[place]].split_from && place + 2 >= stage.order.size())
          schedule_.apply(Unroll{loop});
        break;
      case 9: schedule_.apply(Inline{stage.name()}); break;
      case 10: schedule_.sample_compute_location(input.name(), {loop}, loop); break;
      case 11:
        schedule_.apply(ComputeAt{random_.pick(schedule_.state().stages()).name(), loop});
        break;
      case 12: schedule_.apply(ComputeAt{input.name(), loop}); break;
      case 13: schedule_.apply(CacheRead{stage.name(), input.name(), layout(input)}); break;
      case 14: schedule_.apply(RewriteLayout{stage.name(), input.name(), layout(input)}); break;
      case 15: schedule_.apply(CacheWrite{loop}); break;
      case 16: schedule_.apply(FactorReduction{loop, random_.between(1, 8)}); break;
      case 17:
        if (stage.loops[stage.order[place]].split_from) schedule_.apply(Tensorize{loop});
        break;
      case 18: schedule_.apply(PrefetchNext{loop, input.name()}); break;
      case 19: schedule_.apply(Specialize{loop}); break;
      case 20: pad(stage.stage); break;
      case 21: cache_factor(stage.stage); break;
      case 22: schedule_.apply(SpaceRows{stage.name(), random_.between(0, 3)}); break;
      case 23:
        schedule_.apply(
            DoubleBuffer{random_.pick(schedule_.state().stages()).location.value_or(loop)});
        break;
      case 24:
        if (!target_.is_gpu() && stage.stage.is_reduction())
          schedule_.apply(Offload{stage.name(), "product", "cblas"});
        break;
      case 25:
        schedule_.apply(Pipeline{random_.pick(schedule_.state().stages()).location.value_or(loop),
                                 random_.between(2, 4)});
        break;
      case 26:
        schedule_.apply(
            PrefetchAhead{loop, is_update(stage.stage) ? stage.name() : input.name(), 1000, 2});
        break;
      case 27: schedule_.apply(Widen{stage.name(), input.name()}); break;
      case 28:
        schedule_.apply(JoinAxes{{loop, stage.ref(stage.order[(place + 1) % stage.order.size()])}});
        break;
      case 29: schedule_.apply(Interleave{loop, 2 * random_.between(1, 2)}); break;
      case 30: schedule_.apply(SplitReduction{loop, random_.between(1, 6)}); break;
      case 31:
        schedule_.apply(Replicate{stage.name(), random_.between(1, 3), random_.between(1, 2)});
        break;
      case 32:
        schedule_.apply(FactorReduction{loop, random_.between(1, 4), random_.between(1, 3)});
        break;
      case 33: schedule_.apply(ThreeProducts{stage.name()}); break;
      default: fail<Bug>("a case is missing");
    }
  }

  /// What makes threads share memory.
  void bind(const StageSchedule& stage, const LoopRef& loop, const Tensor& input) {
    const LoopRef outermost = stage.ref(stage.order[0]);
    switch (random_.below(6)) {
      case 0:
        schedule_.apply(BindBlocks{schedule_.apply(Split{outermost, random_.between(2, 5)}).first});
        break;
      case 1: schedule_.apply(ComputeAt{input.name(), outermost}); break;
      case 2:
        schedule_.apply(StoreIn{
            input.name(), random_.chance(0.5) ? MemoryScope::Shared : MemoryScope::Registers});
        break;
      case 3: schedule_.apply(Persist{outermost, random_.between(1, 3)}); break;
      default: schedule_.apply(BindThreads{loop});
    }
  }

  void pad(const Stage& stage) {
    std::vector<int64_t> multiples(stage.axes.size() + stage.reduced.size());
    for (int64_t& multiple : multiples) multiple = random_.chance(0.6) ? 1 : random_.between(2, 4);
    schedule_.apply(Pad{stage.tensor.name(), multiples});
  }

  void cache_factor(const Stage& stage) {
    const auto* term = stage.value.as<Binary>();
    if (term == nullptr) return;
    const int64_t factor = random_.between(0, 1);
    std::vector<std::string> axes;
    for (const Var& var : variables_in(factor == 0 ? term->a : term->b)) {
      if (!var.is_symbol())
        axes.insert(axes.begin() + random_.between(0, std::ssize(axes)), var.name());
    }
    schedule_.apply(CacheFactor{stage.tensor.name(), factor, axes});
  }

  Layout layout(const Tensor& tensor) {
    Layout dims;
    const auto insert = [&](PackedDim dim) {
      dims.insert(dims.begin() + random_.between(0, std::ssize(dims)), dim);
    };
    for (int64_t dim = 0; dim < std::ssize(tensor.shape()); ++dim) {
      insert({dim, 1});
      if (tensor.rank() < 5 && random_.chance(0.3)) insert({dim, random_.between(2, 4)});
    }
    return dims;
  }

  Target target_;
  Random random_;
  Schedule schedule_;
};

}  // namespace hone
