#include "prefetch.h"

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/ir/simplify.h"
#include "hone/ir/traverse.h"

namespace hone {

Stmt prefetch_lines(const Load& element, const Expr& distance, int64_t lines) {
  std::vector<Stmt> hints;
  for (int64_t line = 0; line < lines; ++line) {
    Indices indices = element.indices;
    indices.back() = simplify(indices.back() + distance +
                              line * cache_line_bytes / size_of(element.tensor.type()));
    hints.emplace_back(Prefetch{element.tensor, indices});
  }
  return sequence(hints);
}

Stmt prefetch_next_panel(const Load& element, std::span<const Var> loops) {
  constexpr int64_t most_lines = 32;
  constexpr int64_t nearest_bytes = 2048;  // what memory delivers within its latency, and more
  const Expr offset = element.tensor.offset(element.indices);
  Expr progress = 0;  // the iterations so far, of those below
  int64_t iterations = 1;
  Expr into_panel = 0;
  int64_t panel = 0;
  bool repeats = false;
  for (size_t i = loops.size(); i-- > 0;) {
    const Interval& extent = loops[i].extent().range();
    const auto stride = stride_of(offset, loops[i]).value_or(loops[i]).as_int();
    if (!extent.has_max() || !stride || (repeats && *stride != 0)) break;
    repeats = *stride == 0;
    progress = progress + loops[i] * iterations;
    iterations *= extent.max;
    into_panel = into_panel + loops[i] * *stride;
    panel = std::max(panel, *stride * extent.max);
  }
  const int64_t bytes = size_of(element.tensor.type());
  const int64_t step = ceil_div(panel, iterations);
  const int64_t lines = std::min(ceil_div(step * bytes, cache_line_bytes), most_lines);
  if (!repeats) return prefetch_lines(element, nearest_bytes / bytes, lines);
  return prefetch_lines(element, panel - into_panel + progress * step, lines);
}

}  // namespace hone
