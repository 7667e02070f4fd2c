#pragma once
#include <array>
#include <string>
#include <string_view>

#include "hone/ir/instruction.h"

namespace hone {

/// A function that a kernel's text needs.
struct Helper {
  std::string name, parameters, body;
};

/// How instructions are called and waited for, and how a producer works. Only CUDA has these.
struct InstructionDialect {
  Helper (*helper)(const Instruction& row);
  /// By `Queue`. A wait takes the groups that may be pending.
  std::array<std::string_view, 2> commit, wait;
  std::string_view shared_fence, register_fence;
  /// Keeps the uses of a register on their side of a fence or a wait. It takes the letter of the
  /// register's kind, and the register.
  std::string_view pin;

  /// The definitions of `TensorMap` and `Ring`, and what a map comes as; that takes its name.
  std::string_view map_type, ring_type, map_parameter;
  std::string_view consumers_barrier;  // their number
  /// Each takes how many registers a thread is to have.
  std::string_view give_registers, take_registers;
  std::string_view start_early;
};

/// All that differs between CUDA C++ and OpenCL C. Where a text has `{}`, a comment says for what.
struct Dialect {
  /// What comes first in a file, and after it if the file has doubles.
  std::string_view opening, enabling_doubles;
  std::string_view kernel_qualifiers;  // the threads of a block
  std::string_view helper_qualifiers;

  /// The parameters that a buffer comes as, and the line, if any, that makes a pointer of them.
  /// Both take the type of the elements, the name, and `no_alias` or nothing.
  std::string_view buffer_parameters, buffer_pointer;
  std::string_view no_alias;
  /// What qualifies a pointer into each scope.
  std::string_view in_global, in_shared;
  /// What declares all of a block's shared memory, if it comes in one piece, and what one array:
  /// that takes the type of its elements, its name, its length, and its offset in bytes.
  std::string_view shared_memory, shared_array;
  std::string_view aligned;  // the bytes

  std::string_view block_index, thread_index, barrier;
  /// Whether the optimiser must not see that two tests of a thread's index agree. PoCL 3.1 would
  /// copy the barriers between them into both branches, and then miscompile those.
  bool hides_thread_tests = false;
  /// Whether a loop that has a barrier must also end with one. Otherwise the next barrier that
  /// threads meet depends on whether the loop goes on, and PoCL 3.1 may miscompile the code
  /// between.
  bool ends_loops_with_barrier = false;

  std::string_view long_type, long_suffix;
  std::string_view float_from_bits, bits_from_float;
  /// The bodies of conversions of `x`.
  std::string_view float_from_half, half_from_float, half_from_double;

  const InstructionDialect* instructions = nullptr;
};

extern const Dialect cuda_dialect;
extern const Dialect opencl_dialect;

}  // namespace hone
