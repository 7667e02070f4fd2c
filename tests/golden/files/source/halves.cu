typedef unsigned short f16;
typedef float f32;
__device__ __forceinline__ void cp_async_16_f16(const void* t0_generic, const void* x0_generic) {
  const unsigned t0 = (unsigned)__cvta_generic_to_shared(t0_generic);
  const size_t x0 = __cvta_generic_to_global(x0_generic);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
      : : "r"(t0), "l"(x0) : "memory");
}
typedef struct __align__(16) { f16 lane[8]; } f16x8;
__device__ __forceinline__ void ldmatrix_x4_f16(unsigned& t0_0, unsigned& t0_1, unsigned& t0_2, unsigned& t0_3, const void* x0_generic) {
  const unsigned x0 = (unsigned)__cvta_generic_to_shared(x0_generic);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(t0_0), "=r"(t0_1), "=r"(t0_2), "=r"(t0_3) : "r"(x0) : "memory");
}
__device__ __forceinline__ void ldmatrix_x2_f16(unsigned& t0_0, unsigned& t0_1, const void* x0_generic) {
  const unsigned x0 = (unsigned)__cvta_generic_to_shared(x0_generic);
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
      : "=r"(t0_0), "=r"(t0_1) : "r"(x0) : "memory");
}
__device__ __forceinline__ void mma_m16n8k16_f16_f16(float& t0_0, float& t0_1, float& t0_2, float& t0_3, unsigned x0_0, unsigned x0_1, unsigned x0_2, unsigned x0_3, unsigned x1_0, unsigned x1_1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(t0_0), "+f"(t0_1), "+f"(t0_2), "+f"(t0_3) : "r"(x0_0), "r"(x0_1), "r"(x0_2), "r"(x0_3), "r"(x1_0), "r"(x1_1));
}
__device__ __forceinline__ f16 f16_from_f32(f32 x) {
  f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;
}
__device__ __forceinline__ f32 f32_from_f16(f16 x) {
  f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;
}

extern "C" __global__ void __launch_bounds__(32) k_run_kernel0(
    const f16* __restrict__ x0,
    const f16* __restrict__ x1,
    f32* t0) {
  extern __shared__ __align__(1024) unsigned char shared_memory[];
  f16 (&t0_right)[384] = *(f16 (*)[384])(shared_memory + 0);
  f16 (&t0_left)[768] = *(f16 (*)[768])(shared_memory + 768);
  const int block = blockIdx.x;
  const int thread = threadIdx.x;
  const int t0_i0o = block;
  f32 t0_local[4];
  {
    const int t0_i0ii = thread / 4;
    const int t0_i1o = thread % 4;
    #pragma unroll
    for (int t0_i0io = 0; t0_i0io < 2; ++t0_i0io) {
      #pragma unroll
      for (int t0_i1i = 0; t0_i1i < 2; ++t0_i1i) {
        t0_local[t0_i0io * 2 + t0_i1i] = 0.0f;
      }
    }
  }
  {
    const int t0_left_i0 = thread / 2;
    const int t0_left_i1o = thread % 2;
    if (t0_i0o * 16 + t0_left_i0 < 24) {
      cp_async_16_f16(&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8], &x0[t0_i0o * 1024 + t0_left_i0 * 64 + t0_left_i1o * 8]);
    }
    else {
      f16x8 t0_left_pack;
      #pragma unroll
      for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
        t0_left_pack.lane[t0_left_i1i] = (f16)0x0;
      }
      *(f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8] = t0_left_pack;
    }
  }
  if (thread < 16) {
    const int t0_right_i0 = thread / 2;
    const int t0_right_i1o = thread % 2;
    cp_async_16_f16(&t0_right[t0_right_i0 * 16 + t0_right_i1o * 8], &x1[t0_right_i0 * 64 + t0_right_i1o * 8]);
  }
  asm volatile("cp.async.commit_group;" : : : "memory");
  {
    const int t0_left_i0 = thread / 2;
    const int t0_left_i1o = thread % 2;
    if (t0_i0o * 16 + t0_left_i0 < 24) {
      cp_async_16_f16(&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + 256], &x0[t0_i0o * 1024 + t0_left_i0 * 64 + t0_left_i1o * 8 + 16]);
    }
    else {
      f16x8 t0_left_pack_2;
      #pragma unroll
      for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
        t0_left_pack_2.lane[t0_left_i1i] = (f16)0x0;
      }
      *(f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + 256] = t0_left_pack_2;
    }
  }
  if (thread < 16) {
    const int t0_right_i0 = thread / 2;
    const int t0_right_i1o = thread % 2;
    cp_async_16_f16(&t0_right[t0_right_i0 * 16 + t0_right_i1o * 8 + 128], &x1[t0_right_i0 * 64 + t0_right_i1o * 8 + 16]);
  }
  asm volatile("cp.async.commit_group;" : : : "memory");
  __syncthreads();
  for (int t0_k0o = 0; t0_k0o < 4; ++t0_k0o) {
    asm volatile("cp.async.wait_group 1;" : : : "memory");
    __syncthreads();
    if (t0_k0o + 2 < 4) {
      {
        const int t0_left_i0 = thread / 2;
        const int t0_left_i1o = thread % 2;
        if (t0_i0o * 16 + t0_left_i0 < 24) {
          cp_async_16_f16(&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + (t0_k0o + 2) % 3 * 256], &x0[t0_i0o * 1024 + t0_k0o * 16 + t0_left_i0 * 64 + t0_left_i1o * 8 + 32]);
        }
        else {
          f16x8 t0_left_pack_3;
          #pragma unroll
          for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
            t0_left_pack_3.lane[t0_left_i1i] = (f16)0x0;
          }
          *(f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + (t0_k0o + 2) % 3 * 256] = t0_left_pack_3;
        }
      }
      if (thread < 16) {
        const int t0_right_i0 = thread / 2;
        const int t0_right_i1o = thread % 2;
        cp_async_16_f16(&t0_right[t0_right_i0 * 16 + t0_right_i1o * 8 + (t0_k0o + 2) % 3 * 128], &x1[t0_k0o * 16 + t0_right_i0 * 64 + t0_right_i1o * 8 + 32]);
      }
    }
    asm volatile("cp.async.commit_group;" : : : "memory");
    {
      const int t0_i0ii_2 = thread / 4;
      const int t0_i1o_2 = thread % 4;
      union { f16 lane[4]; unsigned word[2]; } t0_right_fragment1;
      union { f16 lane[8]; unsigned word[4]; } t0_left_fragment0;
      ldmatrix_x4_f16(t0_left_fragment0.word[0], t0_left_fragment0.word[1], t0_left_fragment0.word[2], t0_left_fragment0.word[3], &t0_left[t0_i1o_2 * 16 + t0_i0ii_2 / 4 * 8 + t0_k0o % 3 * 256 + t0_i0ii_2 % 2 * 64 + t0_i0ii_2 / 2 % 2 * 128]);
      ldmatrix_x2_f16(t0_right_fragment1.word[0], t0_right_fragment1.word[1], &t0_right[t0_i1o_2 * 16 + t0_i0ii_2 % 4 / 2 * 8 + t0_k0o % 3 * 128 + t0_i0ii_2 % 2 * 64]);
      mma_m16n8k16_f16_f16(t0_local[0], t0_local[1], t0_local[2], t0_local[3], t0_left_fragment0.word[0], t0_left_fragment0.word[1], t0_left_fragment0.word[2], t0_left_fragment0.word[3], t0_right_fragment1.word[0], t0_right_fragment1.word[1]);
    }
  }
  {
    const int t0_i0ii_3 = thread / 4;
    const int t0_i1o_3 = thread % 4;
    #pragma unroll
    for (int t0_i0io_2 = 0; t0_i0io_2 < 2; ++t0_i0io_2) {
      #pragma unroll
      for (int t0_i1i_2 = 0; t0_i1i_2 < 2; ++t0_i1i_2) {
        if (t0_i0o * 16 + t0_i0ii_3 + t0_i0io_2 * 8 < 24) {
          t0[t0_i0o * 128 + t0_i0ii_3 * 8 + t0_i1o_3 * 2 + t0_i0io_2 * 64 + t0_i1i_2] = t0_local[t0_i0io_2 * 2 + t0_i1i_2];
        }
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(1) k_run_kernel1(
    f16 x2,
    f16* t1,
    const f32* __restrict__ t0) {
  const int block = blockIdx.x;
  const int thread = threadIdx.x;
  const int only = 0;
  {
    const int first = 0;
    for (int t1_i0 = 0; t1_i0 < 24; ++t1_i0) {
      for (int t1_i1 = 0; t1_i1 < 8; ++t1_i1) {
        t1[t1_i0 * 8 + t1_i1] = f16_from_f32(t0[t1_i0 * 8 + t1_i1] * (f32_from_f16(x2) + 0.5f));
      }
    }
  }
}
