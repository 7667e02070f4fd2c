// A new operator, from its formula to its results: the L1 distances between two sets of points.
#include <hone/compiler.h>

#include <iostream>

using namespace hone;

void register_tiles(Schedule& s, const SpaceContext& context) {
  const int64_t lanes = context.target.vector_bytes() / 4;
  const LoopRef i{"d", "row"}, j{"d", "column"}, k{"d", "k"};
  const auto [rows, row] = s.apply(Split{i, s.sample_category("rows", {1, 2, 4, 8}, 1)});
  const auto [vectors, lane] = s.apply(Split{j, lanes});
  const auto [tiles, vector] = s.apply(Split{vectors, s.sample_category("width", {1, 2, 4}, 1)});
  s.apply(Reorder{{rows, tiles, k, row, vector, lane}});
  s.apply(CacheWrite{k});
  s.apply(Unroll{row});
  s.apply(Unroll{vector});
  s.apply(Vectorize{lane});
  if (s.sample_flag("threads", false)) s.apply(Parallel{rows});
}

int main() {
  const Tensor a("a", DType::F32, {128, 64}), b("b", DType::F32, {64, 256});
  const Var row("row", 128), column("column", 256), k("k", 64);
  const Stage d =
      reduce("d", {row, column}, Reducer::Sum, {k}, unary(UnaryOp::Abs, a(row, k) - b(k, column)));

  const Compiler compiler("distances", Workload({{a}, {b}}, {d}, {d.tensor}));
  const TuningSummary summary = compiler.tune({.trials = 16, .space = register_tiles});
  std::cout << summary.tasks[0].gain << " times as fast as the space's default\n";
  compiler.compile({.library = "distances.so", .strict = true});

  Array x = Array::zeros(DType::F32, {128, 64}), y = Array::zeros(DType::F32, {64, 256});
  x.set(0, 3.0);
  y.set(256, -4.0);
  const Array distances = CompiledModel("distances.so").run({x, y})[0];
  std::cout << "the first distance is " << to_double(distances.get(0)) << "\n";
}
