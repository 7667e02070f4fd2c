#include "c_like/dialect.h"

namespace hone {

constexpr Dialect opencl_dialect{
    // Only the products that a kernel hands to fma() may skip their rounding.
    .opening = "#pragma OPENCL FP_CONTRACT OFF\n",
    .enabling_doubles = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    .kernel_qualifiers = "__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
    .helper_qualifiers = "static inline",
    // The host has no addresses of the device, so a buffer comes as an allocation and an offset.
    .buffer_parameters = "__global char* {1}_memory, long {1}_offset",
    .buffer_pointer = "__global {0}* {2}{1} = (__global {0}*)({1}_memory + {1}_offset);",
    .no_alias = "restrict ",
    .in_global = "__global ",
    .in_shared = "__local ",
    .shared_array = "__local {} {}[{}] __attribute__((aligned(16)));",
    .aligned = "__attribute__((aligned({})))",
    .block_index = "get_group_id(0)",
    .thread_index = "get_local_id(0)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    .hides_thread_tests = true,
    .ends_loops_with_barrier = true,
    .long_type = "long",
    .long_suffix = "L",
    .float_from_bits = "as_float",
    .bits_from_float = "as_int",
    .float_from_half = "return vload_half(0, (const half*)&x);",
    .half_from_float = "f16 y; vstore_half_rte(x, 0, (half*)&y); return y;",
    .half_from_double = "f16 y; vstore_half_rte(x, 0, (half*)&y); return y;",
};

}  // namespace hone
