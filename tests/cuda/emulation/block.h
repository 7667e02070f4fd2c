#pragma once
#include <functional>

#include "machine.h"

namespace emulation {

struct Grid {
  const Entry* kernel;
  int blocks, threads;
  size_t shared_bytes;
};

/// Runs every block of a kernel. A thread runs on until it must wait for others, so a missing
/// barrier shows. `finish_earlier` is called whenever it waits for the kernel before it. Throws
/// `hone::Error` for what would fail or hang on a GPU.
void run_grid(const Grid& grid, void** parameters, const std::function<void()>& finish_earlier);

}  // namespace emulation
