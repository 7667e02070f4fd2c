#include "prefetch.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/ir/simplify.h"
#include "hone/ir/traverse.h"

namespace hone {

namespace {

/// The memory that inner loops move through, and that the loops just outside them read again.
struct Panel {
  int64_t elements = 0;
  Expr position = 0;    // how far into it the loops are
  Expr iterations = 1;  // of all those loops together
  int64_t least_iterations = 1;
  Expr iterations_done = 0;
  bool is_reread = false;
};

Panel panel_of(const Expr& offset, std::span<const Var> loops) {
  Panel panel;
  for (size_t i = loops.size(); i-- > 0;) {
    const Interval& extent = loops[i].extent().range();
    const std::optional<int64_t> stride = constant_stride(offset, loops[i]);
    if (!extent.has_max() || !stride) break;
    if (panel.is_reread && *stride != 0) break;  // this loop moves on to the next panel
    panel.is_reread = *stride == 0;
    panel.iterations_done = panel.iterations_done + loops[i] * panel.iterations;
    // How often a symbolic number of rows reads the panel is known only when the kernel runs.
    const bool varies =
        panel.is_reread && std::ranges::any_of(variables_in(loops[i].extent()), &Var::is_symbol);
    panel.iterations = panel.iterations * (varies ? maximum(loops[i].extent(), 1) : extent.max);
    panel.least_iterations *= varies ? 1 : extent.max;
    panel.position = panel.position + loops[i] * *stride;
    panel.elements = std::max(panel.elements, *stride * extent.max);
  }
  return panel;
}

int64_t elements_in(int64_t bytes, const Tensor& tensor) {
  return 8 * bytes / bits_of(field_types(tensor).front());
}

}  // namespace

Stmt prefetch_lines(const Load& element, const Expr& distance, int64_t lines) {
  std::vector<Stmt> hints;
  for (int64_t line = 0; line < lines; ++line) {
    Indices indices = element.indices;
    indices.back() =
        simplify(indices.back() + distance + line * elements_in(cache_line_bytes, element.tensor));
    hints.emplace_back(Prefetch{element.tensor, indices});
  }
  return sequence(hints);
}

Stmt prefetch_next_panel(const Load& element, std::span<const Var> loops) {
  constexpr int64_t most_lines = 32;
  constexpr int64_t nearest_bytes = 2048;  // what memory delivers within its latency, and more
  const Panel panel = panel_of(element.tensor.offset(element.indices), loops);
  const int64_t line = elements_in(cache_line_bytes, element.tensor);
  const int64_t lines =
      std::min(ceil_div(panel.elements, panel.least_iterations * line), most_lines);
  if (!panel.is_reread)
    return prefetch_lines(element, elements_in(nearest_bytes, element.tensor), lines);

  const Expr step = simplify(ceil_div(panel.elements, panel.iterations));
  const Expr distance = panel.elements - panel.position + panel.iterations_done * step;
  if (step.as_int()) return prefetch_lines(element, distance, lines);
  return sequence({prefetch_lines(element, distance, 1),
                   If{step > line, prefetch_lines(element, distance + line, lines - 1), {}}});
}

}  // namespace hone
