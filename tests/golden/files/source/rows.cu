typedef float f32;
__device__ __forceinline__ f32 max_f32(f32 a, f32 b) {
  return a > b || a != a ? a : b;
}

extern "C" __global__ void __launch_bounds__(1) k_run_kernel0(
    const f32* __restrict__ x0,
    f32* t3) {
  const int block = blockIdx.x;
  const int thread = threadIdx.x;
  const int only = 0;
  {
    const int first = 0;
    f32 t2[2];
    f32 t1[16];
    f32 t0[2];
    for (int t0_i0 = 0; t0_i0 < 2; ++t0_i0) {
      f32 t0_local[1];
      t0_local[0] = (f32)__int_as_float((int)0xff800000);
      for (int t0_k0 = 0; t0_k0 < 8; ++t0_k0) {
        t0_local[0] = max_f32(t0_local[0], x0[t0_i0 * 8 + t0_k0]);
      }
      t0[t0_i0] = t0_local[0];
    }
    for (int t1_i0 = 0; t1_i0 < 2; ++t1_i0) {
      for (int t1_i1 = 0; t1_i1 < 8; ++t1_i1) {
        const f32 v = x0[t1_i0 * 8 + t1_i1];
        t1[t1_i0 * 8 + t1_i1] = (v - t0[t1_i0]) * v;
      }
    }
    for (int t2_i0 = 0; t2_i0 < 2; ++t2_i0) {
      f32 t2_local[1];
      t2_local[0] = 0.0f;
      for (int t2_k0 = 0; t2_k0 < 8; ++t2_k0) {
        t2_local[0] = t2_local[0] + t1[t2_i0 * 8 + t2_k0];
      }
      t2[t2_i0] = t2_local[0];
    }
    for (int t3_i0 = 0; t3_i0 < 2; ++t3_i0) {
      for (int t3_i1 = 0; t3_i1 < 8; ++t3_i1) {
        t3[t3_i0 * 8 + t3_i1] = t1[t3_i0 * 8 + t3_i1] - t2[t3_i0];
      }
    }
  }
}
