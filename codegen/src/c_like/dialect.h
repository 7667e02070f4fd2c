#pragma once
#include <string>
#include <string_view>

#include "hone/ir/instruction.h"

namespace hone {

/// A function that a kernel's text needs.
struct Helper {
  std::string name, parameters, body;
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
  std::string_view shared_array;  // its declarator and its alignment
  std::string_view aligned;       // the bytes

  std::string_view block_index, thread_index, barrier;
  /// Whether the optimiser must not see that two tests of a thread's index agree. PoCL 3.1 would
  /// copy the barriers between them into both branches, and then miscompile those.
  bool hides_thread_tests = false;

  std::string_view long_type, long_suffix;
  std::string_view float_from_bits, bits_from_float;
  /// The bodies of conversions of `x`.
  std::string_view float_from_half, half_from_float, half_from_double;

  // Only for a dialect that has instructions.
  Helper (*instruction)(const Instruction& row) = nullptr;
  std::string_view commit;
  std::string_view wait;  // the groups that may be pending
};

extern const Dialect cuda_dialect;
extern const Dialect opencl_dialect;

}  // namespace hone
