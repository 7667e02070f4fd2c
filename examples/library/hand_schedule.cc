// A dense layer with a schedule written by hand: a space without decisions.
#include <hone/compiler.h>

#include <iostream>

using namespace hone;

constexpr int64_t rows = 30, depth = 64, columns = 100;

Workload dense_layer() {
  const Tensor x("x", DType::F32, {rows, depth});
  const Tensor w("w", DType::F32, {columns, depth});
  const Stage sum =
      reduce("sum", {rows, columns}, Reducer::Sum, {depth},
             [&](const auto& i, const auto& k) { return x(i[0], k[0]) * w(i[1], k[0]); });
  const Stage relu = compute("relu", {rows, columns}, [&](const auto& i) {
    return maximum(sum.tensor(i), constant(DType::F32, 0.0));
  });
  // To a schedule, the operands are x0 and x1, and the stages t0 and t1.
  return Workload({{x}, {.tensor = w, .layout_free = true}}, {sum, relu}, {relu.tensor});
}

void by_hand(Schedule& s, const SpaceContext& /*context*/) {
  // The weights are stored in panels of 16 columns: [column / 16, depth, column % 16].
  s.apply(RewriteLayout{"t0", "x1", {{0, 16}, {1, 1}, {0, 1}}});

  // Neither factor divides its extent, so the last tiles get code of their own.
  const auto [bands, row] = s.apply(Split{{"t1", "i0"}, 4, Tail::Peel});
  const auto [panels, lane] = s.apply(Split{{"t1", "i1"}, 16, Tail::Peel});
  s.apply(Reorder{{panels, bands, row, lane}});
  s.apply(Unroll{row});
  s.apply(Vectorize{lane});

  // Each tile's sums stay in registers until they are rectified.
  s.apply(ComputeAt{"t0", bands});
  const std::vector<LoopRef> loops = s.loops("t0");
  s.apply(Reorder{{loops[2], loops[0], loops[1]}});
  s.apply(Unroll{loops[0]});
  s.apply(Vectorize{loops[1]});
}

Array filled(std::vector<int64_t> shape, double value) {
  Array array = Array::zeros(DType::F32, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, value);
  return array;
}

int main() {
  const Workload workload = dense_layer();
  Schedule schedule(workload);
  by_hand(schedule, {});
  std::cout << workload.text() << "\n"
            << to_string(schedule) << "\n"
            << show_loops(schedule) << "\n";

  try {
    schedule.apply(Parallel{{"t0", "k0"}});
  } catch (const Refusal& refusal) {
    std::cout << "refused: " << refusal.what() << "\n\n";
  }

  // With no trials, tuning only checks, times and records the default, which is this schedule.
  // Compiling takes the fastest on record, so after an edit that may be an earlier one.
  const Compiler compiler("dense", workload);
  compiler.tune({.trials = 0, .space = by_hand});
  compiler.compile({.library = "dense.so", .strict = true, .get_weight = [](const TensorInfo&) {
                      return filled({columns, depth}, 0.5);
                    }});
  const Array y = CompiledModel("dense.so").run({filled({rows, depth}, 3)})[0];
  std::cout << "the last element is " << to_double(y.get(y.size() - 1)) << "\n";
}
