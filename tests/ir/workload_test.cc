#include <gmock/gmock.h>

#include "hone/core/fail.h"
#include "hone/ir/sha256.h"
#include "hone/ir/stage.h"
#include "hone/ir/verifier.h"
#include "support/onnx_builder.h"
#include "support/sample_workloads.h"

namespace hone {
namespace {

using samples::f32;
using samples::real;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Stored records are found by the hash of this text.
TEST(Workload, HasACanonicalText) {
  const Var rows = Var::symbol("rows");
  const Workload workload = samples::dense(rows, 3, 2, {rows});
  EXPECT_EQ(workload.text(),
            "symbol n0\n"
            "operand x0: f32[n0, 2]\n"
            "constant x1: f32[3, 2]\n"
            "constant x2: f32[3]\n"
            "stage t0: f32[n0, 3] at [i0, i1] = sum(k0 < 2) x0[i0, k0] * x1[i1, k0]\n"
            "stage t1: f32[n0, 3] at [i0, i1] = max(t0[i0, i1] + x2[i1], f32(0))\n"
            "result t1\n");
  EXPECT_EQ(workload.key(), sha256(workload.text()));
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(workload.flops(std::vector<int64_t>{5}), 5 * 3 * (2 * 2 + 2));
}

Workload doubled(const Tensor& x, bool layout_free = false) {
  const Stage twice =
      compute(x.name() + "_twice", x.shape(), [&](const Indices& i) { return x(i) + x(i); });
  return {{{x, layout_free}}, {twice}, {twice.tensor}};
}

TEST(Workload, KeysIgnoreNamesAndNothingElse) {
  const std::string key = doubled({"a", DType::F32, {2, 3}}).key();
  EXPECT_EQ(doubled({"b", DType::F32, {2, 3}}).key(), key);
  EXPECT_NE(doubled({"a", DType::F32, {3, 2}}).key(), key);
  EXPECT_NE(doubled({"a", DType::F16, {2, 3}}).key(), key);
  EXPECT_NE(doubled({"a", DType::F32, {2, 3}, {1, 2}}).key(), key);
  EXPECT_NE(doubled({"a", DType::F32, {2, 3}}, true).key(), key);
}

TEST(Workload, RefusesWhatIsNotDefined) {
  const Tensor x = f32({Var::symbol("length")});
  const Stage same = compute("same", x.shape(), [&](const Indices& i) { return x(i); });
  EXPECT_EQ(Workload({{x}}, {same}, {same.tensor}).symbols().size(), 1);
  EXPECT_THAT([&] { Workload({{x}}, {same}, {same.tensor}, {Var::symbol("other")}); },
              ThrowsMessage<Refusal>(HasSubstr("length is used but not defined")));
  const Stage copy = compute("copy", {2}, [](const Indices& i) { return f32({2})(i); });
  EXPECT_THAT([&] { Workload({}, {copy}, {copy.tensor}); },
              ThrowsMessage<Refusal>(HasSubstr("neither an operand")));
  EXPECT_THAT([&] { x(0) + 1; }, ThrowsMessage<Refusal>(HasSubstr("of types f32 and index")));
}

TEST(Interpreter, GivesValuesWorkedOutOnPaper) {
  const auto results =
      interpret(samples::dense(2, 2, 3), {array_of(DType::F32, {2, 3}, {1, 2, 3, 4, 5, 6}),
                                          array_of(DType::F32, {2, 3}, {1, 0, -1, 2, 1, 0}),
                                          array_of(DType::F32, {2}, {1, 0.5})});
  EXPECT_EQ(results.at(0), array_of(DType::F32, {2, 2}, {0, 4.5, 0, 13.5}));
}

TEST(Interpreter, CatchesWildAndEarlyReads) {
  const Tensor out = f32({2});
  const Tensor local = f32({2});
  std::vector<Array> buffers{allocate(out)};
  const auto run = [&](const Expr& value) {
    interpret({{}, {out}, Allocate{local, Store{out, {0}, value}}}, buffers);
  };
  EXPECT_THAT([&] { run(out(2)); }, ThrowsMessage<Bug>(HasSubstr("index 2 is outside")));
  EXPECT_THAT([&] { run(local(1)); }, ThrowsMessage<Bug>(HasSubstr("read before it is written")));
}

TEST(Verifier, NamesEachFault) {
  const Tensor x = f32({4});
  const Var i("i", 4);
  const Var j("j", 4);
  const Stmt store = Store{x, {i}, real(0)};
  const auto rejects = [&](const Stmt& body, const std::string& fault) {
    EXPECT_THAT([&] { verify({{}, {x}, body}); }, ThrowsMessage<Bug>(HasSubstr(fault)));
  };
  EXPECT_NO_THROW(verify({{}, {x}, For{i, LoopKind::Parallel, For{j, LoopKind::Parallel, store}}}));
  rejects(store, "i is used but not defined");
  rejects(Store{f32({4}), {0}, real(0)}, "tensor x is used but not defined");
  rejects(Store{x, {0}, 0}, "index is stored in x");
  rejects(For{i, LoopKind::Serial, For{i, LoopKind::Serial, store}}, "i is defined twice");
  rejects(For{i, LoopKind::Vectorized, For{j, LoopKind::Serial, store}},
          "inside a vectorized loop");
  rejects(For{i, LoopKind::Parallel, sequence({store, For{j, LoopKind::Parallel, store}})},
          "not directly");
}

}  // namespace
}  // namespace hone
