#pragma once
// Makes a kernel's text valid C++ for the host. Blocks run one at a time.
#include <math.h>

#include <type_traits>
#include <utility>

#include "machine.h"

static emulation::Machine* machine;

#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define threadIdx (machine->thread_index())
#define blockIdx (machine->block_index())
#define __syncthreads() machine->synchronise()
#define __syncwarp() machine->synchronise_warp()
#define __shfl_xor_sync(lanes, value, mask) machine->shuffle(value, mask)
#define __cvta_generic_to_shared(address) machine->shared_address(address)
#define __cvta_generic_to_global(address) reinterpret_cast<size_t>(address)
#define __int_as_float(bits) __builtin_bit_cast(float, bits)
#define __float_as_int(value) __builtin_bit_cast(int, value)

template <class Value>
emulation::Operand operand(const char* constraint, const Value& value) {
  return {constraint, const_cast<Value*>(&value), sizeof value};
}

template <auto Kernel, class... Parameters>
emulation::Entry entry_of(void (*)(Parameters...), int most_threads) {
  struct Signature {
    static const int* sizes() {
      static const int all[] = {
          (std::is_pointer_v<Parameters> ? -1 : 1) * int{sizeof(Parameters)}..., 0};
      return all;
    }
  };
  return {Signature::sizes(), most_threads, [](emulation::Machine* running, void** values) {
            machine = running;
            [&]<size_t... I>(std::index_sequence<I...>) {
              Kernel(*static_cast<Parameters*>(values[I])...);
            }(std::index_sequence_for<Parameters...>{});
          }};
}
