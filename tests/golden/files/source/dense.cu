typedef float f32;
__device__ __forceinline__ f32 max_f32(f32 a, f32 b) {
  return a > b || a != a ? a : b;
}

extern "C" __global__ void __launch_bounds__(8) k_run_kernel0(
    const f32* __restrict__ x0,
    const f32* __restrict__ x1,
    const f32* __restrict__ x2,
    f32* t1) {
  const int block = blockIdx.x;
  const int thread = threadIdx.x;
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
