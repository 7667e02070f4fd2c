#pragma once
#include "scratch.h"

namespace hone {

/// Runs `then` if any flag within `region` is set. If none is, it runs `otherwise`, from which the
/// choices that those flags make are gone.
Stmt if_any_flag(const Scratch& flags, const Region& region, const Stmt& then,
                 const Stmt& otherwise);

}  // namespace hone
