#pragma once
#include "machine.h"

namespace emulation {

/// Runs every block of a kernel. A thread runs on until it must wait for others, so a missing
/// barrier shows. Throws `hone::Error` for what would fail or hang on a GPU.
void run_grid(const Entry& kernel, int blocks, int threads, void** parameters);

}  // namespace emulation
