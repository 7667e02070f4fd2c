#pragma OPENCL FP_CONTRACT OFF
typedef float f32;
static inline f32 max_f32(f32 a, f32 b) {
  return a > b || a != a ? a : b;
}

__kernel __attribute__((reqd_work_group_size(8, 1, 1))) void k_run_kernel0(
    __global char* x0_memory, long x0_offset,
    __global char* x1_memory, long x1_offset,
    __global char* x2_memory, long x2_offset,
    __global char* t1_memory, long t1_offset) {
  __global const f32* restrict x0 = (__global const f32*)(x0_memory + x0_offset);
  __global const f32* restrict x1 = (__global const f32*)(x1_memory + x1_offset);
  __global const f32* restrict x2 = (__global const f32*)(x2_memory + x2_offset);
  __global f32* t1 = (__global f32*)(t1_memory + t1_offset);
  const int block = get_group_id(0);
  const int thread = get_local_id(0);
  const volatile int tested_thread = thread;
  const int t1_i0 = block;
  f32 t0[1];
  {
    const int t0_i1 = thread;
    f32 t0_local[1];
    t0_local[0] = 0.0f;
    for (int t0_k0 = 0; t0_k0 < 5; ++t0_k0) {
      t0_local[0] = fma(x0[t1_i0 * 5 + t0_k0], x1[t0_i1 * 5 + t0_k0], t0_local[0]);
    }
    t0[0] = t0_local[0];
  }
  {
    const int t1_i1 = thread;
    t1[t1_i0 * 8 + t1_i1] = max_f32(t0[0] + x2[t1_i1], 0.0f);
  }
}
