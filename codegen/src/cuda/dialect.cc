#include "c_like/dialect.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/target/gpu_facts.h"

namespace hone {
namespace {

/// The line that gives an operand in memory the form that `Instruction` promises its spelling.
std::string operand_in_memory(const Instruction& row, size_t operand, const std::string& name) {
  const OperandLayout& layout = row.operands[operand];
  if (operand > 0 && row.source != Instruction::Source::Slice)
    return fmt::format("const size_t {0} = (size_t){0}_generic;", name);
  if (layout.scope == MemoryScope::Global)
    return fmt::format("const size_t {0} = __cvta_generic_to_global({0}_generic);", name);
  const std::string address = fmt::format("(unsigned)__cvta_generic_to_shared({}_generic)", name);
  if (operand == 0 || layout.swizzle == 0)
    return fmt::format("const unsigned {} = {};", name, address);
  return fmt::format("const unsigned long long {} = ({} & 0x3ffff) >> 4 | {:#x}ULL;", name, address,
                     tile_descriptor);
}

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
      addresses += operand_in_memory(row, i, name) + "\n  ";
      continue;
    }
    const char* word = type == DType::F32 ? "float" : type == DType::I32 ? "int" : "unsigned";
    for (int64_t n = 0; n < size_of(type, layout.slot_count()) / word_bytes; ++n)
      parameters.push_back(fmt::format("{}{} {}_{}", word, i == 0 ? "&" : "", name, n));
  }
  if (row.source != Instruction::Source::Slice)
    parameters.emplace_back("unsigned barrier, int corner_0, int corner_1, int corner_2");
  if (row.source == Instruction::Source::Pixels)
    parameters.emplace_back("int corner_3, unsigned short tap_0, unsigned short tap_1");
  std::string name = row.name;
  std::ranges::replace(name, '.', '_');
  return {name, fmt::format("{}", fmt::join(parameters, ", ")), addresses + row.spelling};
}

// Each slot has a barrier that tells when it is full, and after all those, one that tells when it
// is free. A wait names the parity of the round that it needs to be over, so at first, a wait for
// the round before returns at once.
constexpr std::string_view ring_type = R"x(template <int Depth>
struct Ring {
  unsigned barriers, held;
  int slot, parity;

  __device__ __forceinline__ unsigned filled() const { return barriers + 8 * slot; }
  __device__ __forceinline__ unsigned freed() const { return filled() + 8 * Depth; }
  __device__ __forceinline__ void advance() {
    if (++slot == Depth) slot = 0, parity ^= 1;
  }
  __device__ __forceinline__ void wait(unsigned barrier, int round) const {
    for (unsigned is_over = 0; !is_over;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(is_over) : "r"(barrier), "r"(round) : "memory");
    }
  }

  __device__ __forceinline__ void start(void* memory, int thread, int warps) {
    barriers = (unsigned)__cvta_generic_to_shared(memory), held = slot = parity = 0;
    if (thread != 0) return;
    for (int i = 0; i < 2 * Depth; ++i) {
      const unsigned barrier = barriers + 8 * i, arrivals = i < Depth ? 1 : warps;
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(barrier), "r"(arrivals) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
  }
  __device__ __forceinline__ int begin_filling(unsigned bytes) {
    wait(freed(), parity ^ 1);
    const unsigned barrier = filled();
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(barrier), "r"(bytes) : "memory");
    return slot;
  }
  __device__ __forceinline__ int begin_using() {
    wait(filled(), parity);
    __syncwarp();
    return slot;
  }
  __device__ __forceinline__ void hold() { held = freed(), advance(); }
  __device__ __forceinline__ void free_held(int thread) {
    __syncwarp();
    if (held != 0 && thread % 32 == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(held) : "memory");
    held = 0;
  }
  __device__ __forceinline__ void end_using(int thread) { hold(), free_held(thread); }
};)x";

constexpr InstructionDialect cuda_instructions{
    .helper = wrap,
    .commit = {R"x(asm volatile("cp.async.commit_group;" : : : "memory");)x",
               R"x(asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");)x"},
    .wait = {R"x(asm volatile("cp.async.wait_group {};" : : : "memory");)x",
             R"x(asm volatile("wgmma.wait_group.sync.aligned {};" : : : "memory");)x"},
    .shared_fence = R"x(asm volatile("fence.proxy.async.shared::cta;" : : : "memory");)x",
    .register_fence = R"x(asm volatile("wgmma.fence.sync.aligned;" : : : "memory");)x",
    .pin = R"x(asm volatile("" : "+{}"({}) : : "memory");)x",
    .map_type = "struct __align__(128) TensorMap { unsigned long long words[16]; };",
    .ring_type = ring_type,
    .map_parameter = "const __grid_constant__ TensorMap {}",
    .consumers_barrier = R"x(asm volatile("bar.sync 1, {};" : : : "memory");)x",
    .give_registers = R"x(asm volatile("setmaxnreg.dec.sync.aligned.u32 {};");)x",
    .take_registers = R"x(asm volatile("setmaxnreg.inc.sync.aligned.u32 {};");)x",
    .start_early = R"x(asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");)x",
};

}  // namespace

constexpr Dialect cuda_dialect{
    .kernel_qualifiers = R"(extern "C" __global__ void __launch_bounds__({}))",
    .helper_qualifiers = "__device__ __forceinline__",
    .buffer_parameters = "{0}* {2}{1}",
    .no_alias = "__restrict__ ",
    .shared_memory = "extern __shared__ __align__(1024) unsigned char shared_memory[];",
    .shared_array = "{0} (&{1})[{2}] = *({0} (*)[{2}])(shared_memory + {3});",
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
    .instructions = &cuda_instructions,
};

}  // namespace hone
