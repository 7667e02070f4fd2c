#pragma once
#include <cstdint>

namespace hone {

/// Where a tensor lies.
enum class MemoryScope : uint8_t {
  Global,     // the main memory of a CPU or a GPU
  Shared,     // the memory of one GPU block
  Registers,  // each thread's own
};

}  // namespace hone
