#include "c_like/dialect.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/target/gpu_facts.h"

namespace hone {
namespace {

/// The row's spelling, with the parameters that `Instruction` promises it.
Helper wrap(const Instruction& row) {
  std::vector<std::string> parameters;
  std::string addresses;
  const std::vector<Load> elements = row.elements();
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::string& name = elements[i].tensor.name();
    const DType type = elements[i].tensor.type();
    const OperandLayout& layout = row.operands[i];
    if (layout.scope != MemoryScope::Registers) {
      parameters.push_back(fmt::format("const void* {}_generic", name));
      addresses +=
          layout.scope == MemoryScope::Shared
              ? fmt::format(
                    "const unsigned {0} = (unsigned)__cvta_generic_to_shared({0}_generic);\n  ",
                    name)
              : fmt::format("const size_t {0} = __cvta_generic_to_global({0}_generic);\n  ", name);
      continue;
    }
    const char* word = type == DType::F32 ? "float" : type == DType::I32 ? "int" : "unsigned";
    for (int64_t n = 0; n < size_of(type, layout.slot_count()) / word_bytes; ++n)
      parameters.push_back(fmt::format("{}{} {}_{}", word, i == 0 ? "&" : "", name, n));
  }
  std::string name = row.name;
  std::ranges::replace(name, '.', '_');
  return {name, fmt::format("{}", fmt::join(parameters, ", ")), addresses + row.spelling};
}

}  // namespace

constexpr Dialect cuda_dialect{
    .kernel_qualifiers = R"(extern "C" __global__ void __launch_bounds__({}))",
    .helper_qualifiers = "__device__ __forceinline__",
    .buffer_parameters = "{0}* {2}{1}",
    .no_alias = "__restrict__ ",
    .shared_array = "__shared__ __align__({1}) {0};",
    .aligned = "__align__({})",
    .block_index = "blockIdx.x",
    .thread_index = "threadIdx.x",
    .barrier = "__syncthreads();",
    .long_type = "long long",
    .long_suffix = "LL",
    .float_from_bits = "__int_as_float",
    .bits_from_float = "__float_as_int",
    .float_from_half = R"x(f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;)x",
    .half_from_float = R"x(f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;)x",
    .half_from_double = R"x(f16 y; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(y) : "d"(x)); return y;)x",
    .instruction = wrap,
    .commit = R"x(asm volatile("cp.async.commit_group;" : : : "memory");)x",
    .wait = R"x(asm volatile("cp.async.wait_group {};" : : : "memory");)x",
};

}  // namespace hone
