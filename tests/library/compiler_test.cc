#include "hone/compiler.h"

#include <gmock/gmock.h>

#include <csignal>
#include <map>
#include <set>

#include "support/error_of.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// y[i, j] = sum(k) x[i, j + k] * w[k]
Workload smoothing(const Expr& length, bool constant_taps = false, int64_t overshoot = 0) {
  const Tensor x("x", DType::F32, {length, 12});
  const Tensor w("w", DType::F32, {3});
  const Stage y =
      reduce("y", {length, 10 + overshoot}, Reducer::Sum, {3},
             [&](const Indices& i, const Indices& k) { return x(i[0], i[1] + k[0]) * w(k[0]); });
  std::vector<Var> symbols;
  if (const auto symbol = Var::from(length)) symbols.push_back(*symbol);
  return Workload({{x}, {w, constant_taps}}, {y}, {y.tensor}, symbols);
}

Array counting(std::vector<int64_t> shape) {
  Array array = Array::zeros(DType::F32, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, i);
  return array;
}

void twelve_tilings(Schedule& s, const SpaceContext& /*context*/) {
  s.apply(Split{{"t0", "i0"}, s.sample_category("rows", {1, 2, 3}, 1)});
  s.apply(Split{{"t0", "i1"}, s.sample_category("columns", {2, 3, 4, 8}, 4)});
}

class Library : public testing::Test {
 protected:
  Compiler compiler_of(const Workload& workload) { return {"smoothing", workload, options}; }

  void expect_smoothed(int64_t length, bool constant_taps = false) {
    std::vector<Array> inputs{counting({length, 12})};
    if (!constant_taps) inputs.push_back(counting({3}));
    const Array y = CompiledModel(library).run(inputs).at(0);
    ASSERT_THAT(y.shape, ElementsAre(length, 10));
    for (int64_t i = 0; i < y.size(); ++i)
      EXPECT_EQ(to_double(y.get(i)), 3 * (i / 10 * 12 + i % 10) + 5);
  }

  ScratchFolder folder;
  std::filesystem::path library = folder / "y.so";
  std::vector<std::string> notices;
  CompilerOptions options{
      .database = folder / "db", .threads = 2, .on_notice = [this](const std::string& notice) {
        notices.push_back(notice);
      }};
};

TEST_F(Library, EveryStrategyMeasuresAWholeSmallSpaceOnce) {
  int run = 0;
  for (const auto make :
       {make_random_search, make_exhaustive_search, +[] { return make_evolution(); }}) {
    options.database = folder / std::to_string(++run);
    const Compiler compiler = compiler_of(smoothing(7));
    const TuningSummary summary = compiler.tune({.space = twelve_tilings, .make_strategy = make});
    EXPECT_EQ(summary.trials, 11);
    EXPECT_EQ(summary.failed + summary.wrong, 0);
    EXPECT_TRUE(summary.tasks[0].exhausted);
    EXPECT_EQ(compiler_of(smoothing(7)).compile({library, true}).kernels[0].trials, 11);
    expect_smoothed(7);
  }
  EXPECT_THAT(notices, testing::IsEmpty());
}

TEST_F(Library, UsesTheGivenMutatorFilterCostModelAndCallback) {
  struct Counting : CostModel {
    explicit Counting(size_t& seen) : seen(seen) {}
    void learn(std::span<const Observation> observations) override { seen += observations.size(); }
    std::vector<double> predict(std::span<const Features> all) override {
      return std::vector<double>(all.size(), 1);
    }
    size_t& seen;
  };
  size_t learned = 0;
  int mutations = 0;
  std::set<int64_t> reported;
  const Mutator keep = [&](const Trace& parent, Random&) {
    ++mutations;
    return parent.decisions();
  };
  const TuningSummary summary =
      compiler_of(smoothing(7))
          .tune({.space = twelve_tilings,
                 .filter = [](const Schedule& s,
                              const Features&) { return s.trace().decisions().at("rows") == 2; },
                 .make_strategy = [&] { return make_evolution({keep}); },
                 .make_cost_model = [&] { return std::make_unique<Counting>(learned); },
                 .on_progress =
                     [&](const TuningSummary& so_far) { reported.insert(so_far.trials); }});
  EXPECT_EQ(summary.trials, 4);
  EXPECT_EQ(learned, 5);
  EXPECT_GT(mutations, 0);
  EXPECT_THAT(reported, ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(Library, TakesSymbolsAndConstantsOnEveryKindOfDevice) {
  options.dims = {{"length", {1, 40}}};
  for (const char* target : {"native", "opencl"}) {
    options.target = target;
    const Compiler compiler = compiler_of(smoothing(Var::symbol("length"), true));
    EXPECT_EQ(compiler.tune({.trials = 1}).wrong, 0);
    EXPECT_THAT(error_of([&] { compiler.compile({library}); }), HasSubstr("w needs a value"));
    compiler.compile({library, true, [](const TensorInfo&) { return counting({3}); }});
    for (const int64_t length : {1, 13, 40}) expect_smoothed(length, true);
    EXPECT_THAT(error_of([&] { CompiledModel(library).run({counting({41, 12})}); }),
                AllOf(HasSubstr("'x'"), HasSubstr("length")));
  }
}

TEST_F(Library, AsksAUsersRulesFirstAndLeavesWhatTheyScheduled) {
  const Tensor x("x", DType::F32, {64, 32});
  const Stage sum = reduce("sum", {64}, Reducer::Sum, {32},
                           [&](const Indices& i, const Indices& k) { return x(i[0], k[0]); });
  const Stage y = compute("y", {64}, [&](const Indices& i) { return -sum.tensor(i); });
  const Workload workload({{x}}, {sum, y}, {y.tensor});
  for (const DeviceKind device : {DeviceKind::Cpu, DeviceKind::OpenCl}) {
    const auto trace_with = [&](const Rule& rule) {
      Schedule schedule(workload);
      built_in_space_with({rule})(schedule, {{.device = device}});
      return to_string(schedule.trace());
    };
    Schedule plain(workload);
    built_in_space(plain, {{.device = device}});
    EXPECT_EQ(trace_with([](auto&&...) { return false; }), to_string(plain.trace()));

    const auto takes_epilogue = [](bool with_core) {
      return [with_core](Schedule& s, const Group& group, const SpaceContext& context) {
        if (!group.has_epilogue()) return false;
        const LoopRef outer = s.apply(Split{s.loops(group.head.tensor.name())[0], 8}).first;
        if (context.target.is_gpu()) s.apply(BindBlocks{outer});
        if (with_core) s.apply(ComputeAt{group.core.tensor.name(), outer});
        return true;
      };
    };
    EXPECT_THAT(trace_with(takes_epilogue(true)),
                testing::EndsWith("compute_at(stage=t0, loop=t1.i0o)\n"));
    EXPECT_THAT(trace_with(takes_epilogue(false)),
                AllOf(testing::StartsWith("split(loop=t1.i0, factor=8"), HasSubstr("loop=t0")));
  }
}

TEST_F(Library, SchedulesTheHeadAroundACoreThatARuleScheduled) {
  const Tensor x("x", DType::F32, {64, 32});
  const Stage sum = reduce("sum", {64}, Reducer::Sum, {32},
                           [&](const Indices& i, const Indices& k) { return x(i[0], k[0]); });
  const Stage y = compute("y", {64}, [&](const Indices& i) { return -sum.tensor(i); });
  const Space space =
      built_in_space_with({[](Schedule& s, const Group& group, const SpaceContext&) {
        s.apply(Unroll{s.apply(Split{s.loops(group.core.tensor.name()).back(), 4}).second});
        return false;
      }});
  Schedule schedule(Workload({{x}}, {sum, y}, {y.tensor}));
  space(schedule, {});
  EXPECT_THAT(schedule.loops("t0"),
              ElementsAre(LoopRef{"t0", "i0"}, LoopRef{"t0", "k0o"}, LoopRef{"t0", "k0i"}));
  EXPECT_THAT(to_string(schedule.trace()), HasSubstr("vectorize(loop=t1."));
  EXPECT_EQ(compiler_of(schedule.workload()).tune({.trials = 3, .space = space}).wrong, 0);
}

static_assert(!std::convertible_to<bool, Expr>, "a == b must not slip into a formula");

TEST_F(Library, RefusesAStepWithWhatWasAskedTheReasonAndTheLoops) {
  const Workload workload = smoothing(7);
  Schedule schedule(workload);
  const auto [outer, inner] = schedule.apply(Split{{"t0", "i1"}, 4});
  schedule.apply(Parallel{schedule.apply(Fuse{{{"t0", "i0"}, outer}})});
  const LoopRef lanes = inner;
  EXPECT_EQ(error_of([&] { schedule.apply(Vectorize{lanes}); }),
            "vectorize(loop=y.i1.inner): cannot vectorize loop y.i1.inner: "
            "it is not the innermost; reorder first\n"
            "The loops as they stand:\n"
            "y: f32[7, 10]\n"
            "  for i0_i1.outer_f < 21, parallel\n"
            "    for i1.inner < 4\n"
            "      for k0 < 3, reducing");
  EXPECT_EQ(schedule.trace().steps.size(), 3);
  schedule.sample_flag("twice", true);
  EXPECT_THAT(error_of([&] { schedule.sample_flag("twice", true); }),
              HasSubstr("twice is sampled twice"));
}

TEST_F(Library, SaysWhyASpaceGivesNothing) {
  const auto backwards = [](bool by_default) -> Space {
    return [by_default](Schedule& s, const SpaceContext&) {
      if (!s.sample_flag("backwards", by_default)) return;
      const auto [outer, inner] = s.apply(Split{{"t0", "i1"}, 4});
      s.apply(Reorder{{inner, outer}});
    };
  };
  const auto explains = AllOf(HasSubstr("smoothing"), HasSubstr("do not fit together"),
                              HasSubstr("for i1.inner < 4\n      for i1.outer < 3"));
  const Compiler compiler = compiler_of(smoothing(7));
  EXPECT_THAT(error_of([&] { compiler.tune({.space = backwards(true)}); }), explains);
  EXPECT_EQ(compiler.tune({.space = backwards(false)}).trials, 0);
  EXPECT_THAT(notices, ElementsAre(explains));
}

TEST_F(Library, LetsAUsersOwnExceptionThrough) {
  const Space broken = [](Schedule& s, const SpaceContext&) {
    if (s.sample_flag("broken", false)) throw std::range_error("mine");
  };
  EXPECT_THROW(compiler_of(smoothing(7)).tune({.space = broken}), std::range_error);
}

TEST_F(Library, RefusesACandidateThatAStrategyMadeUp) {
  struct Forger : Strategy {
    std::vector<Candidate> propose(Explorer& /*explorer*/, const Leads& leads,
                                   size_t /*count*/) override {
      return {{leads.fastest[0]}};
    }
  };
  EXPECT_THROW(
      compiler_of(smoothing(7)).tune({.make_strategy = [] { return std::make_unique<Forger>(); }}),
      UsageError);
}

TEST_F(Library, RefusesWhatCannotBeCalled) {
  const auto refusal_of = [&](const Workload& workload) {
    return error_of([&] { compiler_of(workload); });
  };
  EXPECT_THAT(refusal_of(smoothing(7, false, 1)),
              HasSubstr("index 1 reaches 12, outside x: f32[7, 12]"));
  EXPECT_THAT(refusal_of(smoothing(0)), HasSubstr("no elements"));
  const Var n = Var::symbol("n");
  const Tensor x("x", DType::F32, {n});
  const Stage next = compute("next", {n}, [&](const Indices& i) { return x(i[0] + 1); });
  EXPECT_THAT(refusal_of(Workload({{x}}, {next}, {next.tensor}, {n})), HasSubstr("reaches n,"));
  const Stage guarded = compute(
      "guarded", {n}, [&](const Indices& i) { return select(i[0] + 1 < n, x(i[0] + 1), x(0)); });
  EXPECT_EQ(refusal_of(Workload({{x}}, {guarded}, {guarded.tensor}, {n})), "no error");
  const Stage ramp = compute("ramp", {n}, [&](const Indices& i) { return cast(DType::F32, i[0]); });
  EXPECT_THAT(refusal_of(Workload({}, {ramp}, {ramp.tensor}, {n})), HasSubstr("whole extent"));
  const Stage namesake = compute("x", {n}, [&](const Indices& i) { return -x(i); });
  EXPECT_THAT(refusal_of(Workload({{x}}, {namesake}, {namesake.tensor}, {n})),
              HasSubstr("two operands or results are called 'x'"));
  EXPECT_THAT(error_of([&] { Compiler("a(); b", smoothing(7)); }), HasSubstr("identifier"));
}

TEST_F(Library, LeavesEverySignalToTheProgram) {
  const auto handlers = [] {
    std::map<int, void*> all;
    for (int signal = 1; signal <= SIGSYS; ++signal) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      all[signal] = reinterpret_cast<void*>(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  const Compiler compiler = compiler_of(smoothing(7));
  compiler.tune({.trials = 8, .space = twelve_tilings});
  compiler.compile({library});
  expect_smoothed(7);
  EXPECT_EQ(handlers(), before);
}

TEST_F(Library, RefusesOptionsThatMakeNoSense) {
  const Compiler compiler = compiler_of(smoothing(7));
  EXPECT_THAT(error_of([&] { compiler.compile({library}); }), HasSubstr("db does not exist"));
  EXPECT_THROW(compiler.tune({.space = nullptr}), UsageError);
  EXPECT_THROW(compiler.tune({.make_strategy = [] { return nullptr; }}), UsageError);
  EXPECT_THROW(make_evolution({}), UsageError);
  EXPECT_THROW(Compiler("a", smoothing(7), {.threads = 0}), UsageError);
  EXPECT_THROW(Compiler("a", smoothing(7), {.precision = "fp16"}), UsageError);
  EXPECT_THROW(Compiler(SMALL_CNN "model.onnx", {.precision = "fp8"}), UsageError);
  EXPECT_THROW(Compiler("a", smoothing(Var::symbol("n")), {.dims = {{"n", {8}}}}), UsageError);
  EXPECT_THROW(Compiler("a", smoothing(7), {.runners = {"127.0.0.1:1"}}), UsageError);

  compiler.compile({library});
  Array short_of_bytes = counting({7, 12});
  short_of_bytes.bytes.resize(4);
  EXPECT_THAT(error_of([&] { CompiledModel(library).run({short_of_bytes, counting({3})}); }),
              HasSubstr("input 0 has 4 bytes"));
}

}  // namespace
}  // namespace hone
