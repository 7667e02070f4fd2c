// The table of instructions, and what `Tensorize` and `StoreIn` take or refuse.
#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/ir/parser.h"
#include "hone/ir/printer.h"
#include "support/error_of.h"
#include "support/gpu_workloads.h"
#include "support/instruction_trial.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Instructions, HaveDistinctNamesAndLayoutsThatReachEveryElement) {
  std::set<std::string> names;
  for (const Instruction& row : all_instructions()) {
    SCOPED_TRACE(row.name);
    EXPECT_TRUE(names.insert(row.name).second);
    for (const Var& axis : iterated_axes(row.formula()))
      EXPECT_GT(axis.extent().as_int(), 1) << "no loop can match an axis of extent 1";
    ASSERT_EQ(row.operands.size(), row.elements().size());
    for (size_t i = 0; i < row.operands.size(); ++i) {
      const Tensor tensor = row.elements()[i].tensor;
      const OperandLayout& layout = row.operands[i];
      EXPECT_EQ(layout.lane_count(), row.threads());
      std::set<int64_t> reached;
      // Each thread names all of a swizzled tile.
      for (int64_t lane = 0; lane < (layout.swizzle > 0 ? 1 : layout.lane_count()); ++lane) {
        for (int64_t slot = 0; slot < layout.slot_count(); ++slot)
          reached.insert(evaluate(tensor.offset(layout.element(lane, slot, tensor.rank()))));
      }
      EXPECT_EQ(std::ssize(reached), evaluate(tensor.span()));
      EXPECT_EQ(*reached.rbegin() + 1, evaluate(tensor.span()));
    }
  }
}

class CpuInstructions : public testing::TestWithParam<const Instruction*> {};

TEST_P(CpuInstructions, CompileAndDoWhatTheirRowsSay) {
  const Requirements& needs = GetParam()->needs;
  const InstructionTrial trial(*GetParam());
  const Target target =
      baseline_target(needs.architecture.value_or(host_architecture()), needs.features);
  EXPECT_THAT(generate({{{"run", trial.nest}}}, target, CodeForm::Assembly), HasSubstr("run:"));
  const Target native = resolve_target("native", 1);
  const LoweredKernel kernel{trial.nest};
  EXPECT_TRUE(same_values(needs.are_met_by(native) ? CpuKernelRunner(kernel, native)(trial.operands)
                                                   : interpret(kernel, trial.operands, {}),
                          trial.results));
}

INSTANTIATE_TEST_SUITE_P(Rows, CpuInstructions, testing::ValuesIn(instructions_on(DeviceKind::Cpu)),
                         name_of_instruction);

/// A product of bytes whose last loops are `terms` steps of the sum, and `lanes` columns.
Schedule dot_product(const Workload& workload, int64_t terms, int64_t lanes, bool packs,
                     const std::string& instruction) {
  Schedule schedule(workload);
  if (packs) schedule.apply(RewriteLayout{"t0", "x1", {{1, lanes}, {0, 4}, {1, 1}, {0, 1}}});
  const auto [vectors, lane] = schedule.apply(Split{{"t0", "i1"}, lanes});
  const auto [groups, term] = schedule.apply(Split{{"t0", "k0"}, terms});
  schedule.apply(Reorder{{vectors, groups, term, lane}});
  schedule.apply(Vectorize{lane});
  schedule.apply(Tensorize{term, instruction});
  return schedule;
}

std::string fitted(const Schedule& schedule, const char* target) {
  return to_string(fit_to_target(lower(schedule).run, resolve_target(target, 1)));
}

TEST(Tensorize, TakesSeveralInstructionsOrPartOfOne) {
  for (const int64_t lanes : {2, 3, 4, 7, 16}) {
    const samples::Sample sample{"", samples::byte_product(DType::U8, DType::I8, 2, 19, 11)};
    const Schedule schedule = dot_product(sample.workload, 4, lanes, true, "dot4.x4.u8.i8");
    EXPECT_THAT(fitted(schedule, "x86-64"), HasSubstr("call dot4.x4.u8.i8"));
    EXPECT_TRUE(Oracle(sample).agrees_with(CpuKernelRunner(lower(schedule)))) << lanes;
  }
}

TEST(Tensorize, SaysWhatDiffers) {
  const Workload bytes = samples::byte_product(DType::U8, DType::I8, 2, 16, 8);
  const auto refusal = [&](bool packs, const std::string& name) {
    return error_of([&] { fitted(dot_product(bytes, 4, 8, packs, name), "haswell"); });
  };
  EXPECT_EQ(refusal(true, "pmaddwd.x8.u8.i8"), "no error");
  EXPECT_THAT(refusal(true, "pmadwd.x8.u8.i8"), HasSubstr("did you mean 'pmaddwd.x8.u8.i8'"));
  EXPECT_THAT(refusal(true, "vpdpbusd.x8.u8.i8"), HasSubstr("does not have it"));
  EXPECT_THAT(refusal(true, "pmaddwd.x8.i8.i8"), HasSubstr("it takes x0: i8[4], x1: i8[8, 4]"));
  EXPECT_THAT(refusal(true, "pmaddwd.x8.i8.u8"), HasSubstr("moves through the same operands"));
  EXPECT_THAT(refusal(false, "pmaddwd.x8.u8.i8"), HasSubstr("do not lie side by side"));
}

TEST(Tensorize, WithNoNameTakesTheQuickestOrUnrolls) {
  const Workload bytes = samples::byte_product(DType::U8, DType::I8, 2, 16, 8);
  EXPECT_THAT(fitted(dot_product(bytes, 4, 8, true, ""), "haswell"), HasSubstr("call pmaddwd.x8."));
  EXPECT_THAT(fitted(dot_product(bytes, 4, 8, true, ""), "cascadelake"),
              HasSubstr("call vpdpbusd.x8."));
  EXPECT_THAT(fitted(dot_product(bytes, 4, 8, false, ""), "haswell"),
              HasSubstr("unrolled for t0_k0i"));
}

TEST(Tensorize, IsStoredWithoutTheFieldsThatItLeavesEmpty) {
  const std::string plain = R"({"version":1,"steps":[{"step":"tensorize","loop":"t0.k0"}]})";
  EXPECT_EQ(to_json(parse_trace(plain)), plain);
  const Trace named{{Tensorize{{"t0", "k0"}, "a", {"b"}}, StoreIn{"t0", MemoryScope::Registers}}};
  EXPECT_EQ(
      to_string(parse_trace(to_json(named))),
      "tensorize(loop=t0.k0, instruction=a, loads=[b])\nstore_in(stage=t0, scope=registers)\n");
}

/// The first schedule for tensor cores, after `edit` has been applied to each step.
Trace edited(const samples::Sample& sample, const Target& target,
             const std::function<void(Step&)>& edit) {
  Trace trace = favourite(sample, target, GpuInstructions::Warps,
                          {{"t0_left.lanes", 1}, {"t0_left.swizzle", 0}, {"t0_right.swizzle", 0}});
  std::ranges::for_each(trace.steps, edit);
  return trace;
}

TEST(Tensorize, LoadsFragmentsPlainlyUnlessToldHow) {
  const samples::Sample sample{"", samples::half_product(16, 16, 32, true)};
  const Target target = resolve_target("cuda:sm_80", 1);
  const Trace trace = edited(sample, target, [](Step& step) {
    if (auto* tensorize = std::get_if<Tensorize>(&step)) tensorize->loads.clear();
  });
  LoweredKernel kernel = lower(replay(sample.workload, trace));
  kernel.run = fit_to_target(kernel.run, target);
  EXPECT_THAT(to_string(kernel.run),
              testing::AllOf(HasSubstr("call mma"), Not(HasSubstr("ldmatrix"))));
  EXPECT_TRUE(Oracle(sample).agrees_with([&](const Arrays& operands, const Sizes& sizes) {
    return interpret(kernel, operands, sizes);
  }));
}

TEST(Tensorize, RefusesOperandsThatAWarpCannotTake) {
  const samples::Sample sample{"", samples::half_product(16, 16, 32, true)};
  const Target target = resolve_target("cuda:sm_80", 1);
  const auto refusal = [&](const std::function<void(Step&)>& edit) {
    return error_of(
        [&] { fitted(replay(sample.workload, edited(sample, target, edit)), "cuda:sm_80"); });
  };
  const auto keeping = [](const std::string& stage, MemoryScope scope) {
    return [=](Step& step) {
      if (auto* kept = std::get_if<StoreIn>(&step); kept != nullptr && kept->stage == stage)
        kept->scope = scope;
    };
  };
  Trace plain = favourite(sample, target, GpuInstructions::Plain, {{"t0_left.swizzle", 0}});
  std::ranges::for_each(plain.steps, keeping("t0_left", MemoryScope::Registers));
  EXPECT_THAT(
      error_of([&] { fitted(replay(sample.workload, plain), "cuda:sm_80"); }),
      testing::ContainsRegex("t0_left cannot lie in registers: thread .* belongs to thread"));
  EXPECT_THAT(refusal(keeping("t0", MemoryScope::Shared)), HasSubstr("t0 must lie in registers"));
  EXPECT_THAT(refusal(keeping("t0_left", MemoryScope::Registers)),
              HasSubstr("the threads that pass t0_left do not have it in their own registers"));
  EXPECT_THAT(refusal([](Step& step) {
                if (auto* rows = std::get_if<SpaceRows>(&step)) rows->gap = 1;
              }),
              HasSubstr("are not aligned"));
}

// They were tuned when a trace named no instruction and no scope. Every later release must read
// them.
TEST(Tensorize, StoredTracesKeepTheirHashesAndTheirTensorCores) {
  const samples::Sample sample{"", parse_workload(read_whole_file(STORED "/product.workload"))};
  const Oracle oracle(sample);
  std::istringstream lines(read_whole_file(STORED "/product.traces"));
  int count = 0;
  for (std::string hash, json; lines >> hash >> json; ++count) {
    const Trace trace = parse_trace(json);
    EXPECT_EQ(trace.hash(), hash);
    LoweredKernel kernel = lower(replay(sample.workload, trace));
    kernel.run = run_passes(kernel.run, resolve_target("cuda:sm_90", 1));
    EXPECT_THAT(to_string(kernel.run),
                testing::AllOf(HasSubstr("call mma.m16n8k16"), HasSubstr("call ldmatrix.x4")));
    EXPECT_TRUE(oracle.agrees_with([&](const Arrays& operands, const Sizes& sizes) {
      return interpret(kernel, operands, sizes);
    }));
  }
  EXPECT_EQ(count, 3);
}

TEST(Tensorize, TheSpacesNameTheirInstructions) {
  for (const char* name : {"cuda:sm_75", "cuda:sm_90", "haswell", "neoverse-n1"}) {
    const Target target = resolve_target(name, 1);
    for (const samples::Sample& sample : samples::for_tensor_cores()) {
      const bool has_bytes = size_of(sample.workload.operands()[0].tensor.type()) == 1;
      if (!target.is_gpu() && !has_bytes) continue;
      const DType type = sample.workload.operands()[0].tensor.type();
      if (target.gpu.capability < 80 && (type == DType::BF16 || type == DType::TF32)) continue;
      EXPECT_THAT(to_string(favourite(sample, target, GpuInstructions::Warps)),
                  HasSubstr("instruction="))
          << name << sample.name;
    }
  }
}

TEST(Tensorize, FetchesAsynchronouslyBesideAZeroPoint) {
  const Tensor x("x", DType::U8, {6, 5, 32});
  const Tensor zero("zero", DType::U8, {});
  const Tensor w("w", DType::I8, {8, 3, 3, 32});
  const Stage pad = samples::padded(x, zero());
  const Stage sum =
      reduce("sum", {6, 5, 8}, Reducer::Sum, {3, 3, 32}, [&](const Indices& i, const Indices& k) {
        return cast(DType::I32, pad.tensor(i[0] + k[0], i[1] + k[1], k[2])) *
               cast(DType::I32, w(i[2], k[0], k[1], k[2]));
      });
  const Workload workload({{x}, {zero}, {w, true}}, {pad, sum}, {sum.tensor});
  const Trace trace =
      favourite({"", workload}, resolve_target("cuda:sm_80", 1), GpuInstructions::Warps);
  EXPECT_THAT(to_string(trace), HasSubstr("instruction=cp.async.16.u8"));
  EXPECT_THAT(fitted(replay(workload, trace), "cuda:sm_80"), HasSubstr("call cp.async.16.u8"));
}

TEST(StoreIn, IsRefusedWhereTheStageCannotLie) {
  const Workload workload = samples::dense(4, 8, 5);
  const auto refusal = [&](MemoryScope scope, bool placed, bool unrolled) {
    return error_of([&] {
      Schedule schedule(workload);
      schedule.apply(StoreIn{"t0", scope});
      if (placed) schedule.apply(ComputeAt{"t0", {"t1", "i0"}});
      for (const char* stage : {"t0", "t1"}) {
        if (unrolled) schedule.apply(Unroll{{stage, "i1"}});
      }
      (void)run_passes(lower(schedule).run, resolve_target("x86-64", 1));
    });
  };
  EXPECT_EQ(refusal(MemoryScope::Registers, true, true), "no error");
  EXPECT_THAT(refusal(MemoryScope::Registers, true, false), HasSubstr("not unrolled"));
  EXPECT_THAT(refusal(MemoryScope::Registers, false, true), HasSubstr("computed whole"));
  EXPECT_THAT(refusal(MemoryScope::Shared, true, true), HasSubstr("no GPU"));
}

}  // namespace
}  // namespace hone
