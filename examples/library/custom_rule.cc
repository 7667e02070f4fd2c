// custom_rule MODEL.onnx: adds a rule for max pooling to the built-in space, and tunes a whole
// model.
#include <hone/compiler.h>

#include <iostream>

using namespace hone;

/// Unrolls the window, around a vector of channels.
bool unrolled_window(Schedule& s, const Group& group, const SpaceContext& context) {
  const Stage& pool = group.core;
  if (pool.reducer != Reducer::Max || pool.reduced.size() != 2 || pool.axes.empty()) return false;
  // As one more decision, it competes with the built-in rules.
  const std::string& name = pool.tensor.name();
  if (!s.sample_flag(name + ".unrolled_window", true)) return false;

  const std::vector<LoopRef> loops = s.loops(name);
  const LoopRef &channels = loops.end()[-3], &down = loops.end()[-2], &across = loops.end()[-1];
  const int64_t lanes = context.target.vector_bytes() / size_of(pool.tensor.type());
  const int64_t width = s.sample_category(name + ".width", {lanes / 2, lanes}, lanes);
  const LoopRef lane = s.apply(Split{channels, width, Tail::Peel}).second;
  s.apply(Reorder{{down, across, lane}});
  s.apply(CacheWrite{down});
  s.apply(Unroll{down});
  s.apply(Unroll{across});
  s.apply(Vectorize{lane});
  // If the pool has an epilogue, the built-in rules schedule that.
  return !group.has_epilogue();
}

int main(int argc, char** argv) try {
  if (argc != 2) throw UsageError("usage: custom_rule MODEL.onnx");
  const Compiler compiler(argv[1]);
  const TuningSummary summary =
      compiler.tune({.trials = 12, .space = built_in_space_with({unrolled_window})});
  for (const TaskFigures& task : summary.tasks) {
    std::cout << task.name << ": " << task.seconds * 1e6 << " us\n";
  }
  // `tune compile` would do as well: records hold steps, so they need none of this code.
  compiler.compile({.library = "model.so", .strict = true});
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
