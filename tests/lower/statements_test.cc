// Scopes, index maps and asynchronous copies, in loop nests that are written out.
#include <gmock/gmock.h>

#include "hone/ir/interpreter.h"
#include "hone/ir/parser.h"
#include "hone/ir/printer.h"
#include "hone/ir/verifier.h"
#include "hone/lower/passes.h"
#include "hone/target/instructions.h"
#include "hone/target/names.h"
#include "support/error_of.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the `Bug` that `action` throws.
std::string bug_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Bug& bug) {
    return bug.what();
  }
  return "no bug";
}

LoopNest in_a_block(const std::string& statements) {
  return parse_loop_nest("kernel(x: f32[8], y: f32[8]):\n  blocks for b < 1:\n" + statements,
                         all_instructions());
}

/// y, where x counts from 0.
std::vector<double> results_of(const LoopNest& nest) {
  std::vector<Array> buffers(2, Array::zeros(DType::F32, {8}));
  for (int64_t i = 0; i < 8; ++i) buffers[0].set(i, i);
  interpret(nest, buffers);
  std::vector<double> results(8);
  for (int64_t i = 0; i < 8; ++i) results[i] = to_double(buffers[1].get(i));
  return results;
}

const auto reversed = ElementsAre(7, 6, 5, 4, 3, 2, 1, 0);

std::string reversing_through(const std::string& allocation) {
  return "    allocate a: f32[8]" + allocation +
         "\n"
         "    threads for t < 8:\n"
         "      a[t] = x[t]\n"
         "    threads for t < 8:\n"
         "      y[t] = a[7 - t]\n";
}

TEST(Statements, EachThreadHasItsOwnRegisters) {
  EXPECT_THAT(results_of(in_a_block(reversing_through(" in shared"))), reversed);
  EXPECT_THAT(bug_of([] { results_of(in_a_block(reversing_through(" in registers"))); }),
              HasSubstr("read before it is written"));
  EXPECT_THAT(
      bug_of([] {
        results_of(in_a_block(reversing_through(" in registers with [i] at 0 of 1 in thread i")));
      }),
      HasSubstr("in the registers of thread 7"));
}

TEST(Statements, AnIndexMapCanSwizzle) {
  const LoopNest nest =
      in_a_block(reversing_through(" in shared with [i] at bitxor(i, i / 4) of 8"));
  const LoopNest mapped = run_passes(nest, resolve_target("cuda:sm_80", 1));
  EXPECT_THAT(to_string(mapped), HasSubstr("a[bitxor(t, t / 4)] = x[t]"));
  EXPECT_THAT(results_of(nest), reversed);
  EXPECT_THAT(results_of(mapped), reversed);
  EXPECT_THAT(results_of(in_a_block(reversing_through(" in shared with [i] at i / 2 of 4"))),
              ElementsAre(7, 7, 5, 5, 3, 3, 1, 1));
}

TEST(Statements, AnAsynchronousCopyLandsOnlyAtItsWait) {
  const auto copying = [](const std::string& between) {
    return in_a_block(
        "    allocate a: f32[8] in shared\n"
        "    threads for t < 2:\n"
        "      call cp.async.16.f32(a[t * 4 + s] for s < 4, x[t * 4 + s] for s < 4)\n" +
        between +
        "    threads for t < 8:\n"
        "      y[t] = a[7 - t]\n");
  };
  EXPECT_THAT(results_of(copying("    commit\n    wait 0\n")), reversed);
  EXPECT_THAT(results_of(copying("    commit\n    commit\n    wait 1\n")), reversed);
  for (const char* too_little : {"", "    wait 0\n", "    commit\n    wait 1\n"})
    EXPECT_THAT(bug_of([&] { results_of(copying(too_little)); }),
                HasSubstr("before it is written"));
  EXPECT_THAT(to_string(fit_to_target(copying(""), resolve_target("cuda:sm_80", 1))),
              HasSubstr("    commit\n    wait 0\n    barrier\n"));
}

TEST(Statements, TheVerifierKnowsTheirRules) {
  const auto fault = [](const std::string& text) {
    return bug_of([&] { verify(in_a_block(text)); });
  };
  EXPECT_THAT(fault("    threads for t < 2:\n      wait 0\n"), HasSubstr("inside a thread loop"));
  EXPECT_THAT(fault("    threads for t < 2:\n      commit\n"), HasSubstr("inside a thread loop"));
  EXPECT_THAT(fault("    unrolled for i < 2 depth 2:\n"), HasSubstr("cannot be a pipeline"));
  EXPECT_THAT(fault("    for i < 2 by cp.async.8.f32:\n"), HasSubstr("names an instruction"));
  EXPECT_THAT(fault("    allocate a: f32[8] with [i] at i + b of 9\n"), HasSubstr("depends on b"));
  EXPECT_THAT(fault("    allocate a: f32[8] with [i] at i + 8 of 8\n"),
              HasSubstr("outside its 8 slots"));
  EXPECT_THAT(fault("    allocate a: f32[8] in shared with [i] at 0 of 1 in thread i\n"),
              HasSubstr("no thread owns"));
  EXPECT_THAT(fault("    call cp.async.8.f32(y[s] for s < 2)\n"), HasSubstr("takes 2 operands"));
  EXPECT_THAT(fault("    call cp.async.8.f32(y[s] for s < 4, x[s] for s < 4)\n"),
              HasSubstr("takes up to 2 of f32"));
  EXPECT_THAT(fault("    call ldmatrix.x2.f16(y[s] for s < 4, x[s] for s < 8)\n"),
              HasSubstr("outside all thread loops"));
}

TEST(Statements, TheParserNamesTheLineAtFault) {
  const auto fault = [](const std::string& text) { return error_of([&] { in_a_block(text); }); };
  EXPECT_THAT(fault("    y[0] = z[0]\n"), HasSubstr("line 3 of a loop nest: 'z' is not defined"));
  EXPECT_THAT(fault("    for i < 2:\n    y[i] = x[i]\n"),
              HasSubstr("line 4 of a loop nest: 'i' is not"));
  EXPECT_THAT(fault("    barrier\n     barrier\n"),
              HasSubstr("line 4 of a loop nest: it is indented"));
  EXPECT_THAT(fault("    call twist(y[s] for s < 1)\n"), HasSubstr("no known instruction"));
  EXPECT_THAT(fault("    allocate a: f32[8] in attic\n"), HasSubstr("no known scope"));
  EXPECT_THAT(fault("    wait b + 1 2\n"), HasSubstr("line 3"));
}

}  // namespace
}  // namespace hone
