#include "unroll.h"

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/restate.h"

namespace hone {

Stmt unroll_loops(const Stmt& body) {
  const auto unrolls = [](const For& loop) {
    require(!is_gpu_loop(loop.kind), "loop {} is bound to a GPU's {}, but the target has none",
            loop.var.name(), loop.kind);
    // Lanes cannot branch, as they would at a padded stage's guard.
    return loop.kind == LoopKind::Unrolled || loop.var.extent() == 1 ||
           (loop.kind == LoopKind::Vectorized && loop.body.as<If>() != nullptr);
  };
  return restate(body, {.unrolls = unrolls});
}

}  // namespace hone
