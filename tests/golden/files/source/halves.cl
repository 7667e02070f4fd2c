#pragma OPENCL FP_CONTRACT OFF
typedef unsigned short f16;
typedef float f32;
typedef struct __attribute__((aligned(16))) { f16 lane[8]; } f16x8;
static inline f32 f32_from_f16(f16 x) {
  return vload_half(0, (const half*)&x);
}
static inline f16 f16_from_f32(f32 x) {
  f16 y; vstore_half_rte(x, 0, (half*)&y); return y;
}

__kernel __attribute__((reqd_work_group_size(32, 1, 1))) void k_run_kernel0(
    __global char* x0_memory, long x0_offset,
    __global char* x1_memory, long x1_offset,
    __global char* t0_memory, long t0_offset) {
  __global const f16* restrict x0 = (__global const f16*)(x0_memory + x0_offset);
  __global const f16* restrict x1 = (__global const f16*)(x1_memory + x1_offset);
  __global f32* t0 = (__global f32*)(t0_memory + t0_offset);
  __local f16 t0_right[384] __attribute__((aligned(16)));
  __local f16 t0_left[768] __attribute__((aligned(16)));
  const int block = get_group_id(0);
  const int thread = get_local_id(0);
  const volatile int tested_thread = thread;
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
      const f16x8 x0_pack = *(__global const f16x8*)&x0[t0_i0o * 1024 + t0_left_i0 * 64 + t0_left_i1o * 8];
      f16x8 t0_left_pack;
      #pragma unroll
      for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
        t0_left_pack.lane[t0_left_i1i] = x0_pack.lane[t0_left_i1i];
      }
      *(__local f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8] = t0_left_pack;
    }
    else {
      f16x8 t0_left_pack_2;
      #pragma unroll
      for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
        t0_left_pack_2.lane[t0_left_i1i] = (f16)0x0;
      }
      *(__local f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8] = t0_left_pack_2;
    }
  }
  if (tested_thread < 16) {
    const int t0_right_i0 = thread / 2;
    const int t0_right_i1o = thread % 2;
    const f16x8 x1_pack = *(__global const f16x8*)&x1[t0_right_i0 * 64 + t0_right_i1o * 8];
    f16x8 t0_right_pack;
    #pragma unroll
    for (int t0_right_i1i = 0; t0_right_i1i < 8; ++t0_right_i1i) {
      t0_right_pack.lane[t0_right_i1i] = x1_pack.lane[t0_right_i1i];
    }
    *(__local f16x8*)&t0_right[t0_right_i0 * 16 + t0_right_i1o * 8] = t0_right_pack;
  }
  {
    const int t0_left_i0 = thread / 2;
    const int t0_left_i1o = thread % 2;
    if (t0_i0o * 16 + t0_left_i0 < 24) {
      const f16x8 x0_pack_2 = *(__global const f16x8*)&x0[t0_i0o * 1024 + t0_left_i0 * 64 + t0_left_i1o * 8 + 16];
      f16x8 t0_left_pack_3;
      #pragma unroll
      for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
        t0_left_pack_3.lane[t0_left_i1i] = x0_pack_2.lane[t0_left_i1i];
      }
      *(__local f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + 256] = t0_left_pack_3;
    }
    else {
      f16x8 t0_left_pack_4;
      #pragma unroll
      for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
        t0_left_pack_4.lane[t0_left_i1i] = (f16)0x0;
      }
      *(__local f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + 256] = t0_left_pack_4;
    }
  }
  if (tested_thread < 16) {
    const int t0_right_i0 = thread / 2;
    const int t0_right_i1o = thread % 2;
    const f16x8 x1_pack_2 = *(__global const f16x8*)&x1[t0_right_i0 * 64 + t0_right_i1o * 8 + 16];
    f16x8 t0_right_pack_2;
    #pragma unroll
    for (int t0_right_i1i = 0; t0_right_i1i < 8; ++t0_right_i1i) {
      t0_right_pack_2.lane[t0_right_i1i] = x1_pack_2.lane[t0_right_i1i];
    }
    *(__local f16x8*)&t0_right[t0_right_i0 * 16 + t0_right_i1o * 8 + 128] = t0_right_pack_2;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  for (int t0_k0o = 0; t0_k0o < 4; ++t0_k0o) {
    if (t0_k0o + 2 < 4) {
      {
        const int t0_left_i0 = thread / 2;
        const int t0_left_i1o = thread % 2;
        if (t0_i0o * 16 + t0_left_i0 < 24) {
          const f16x8 x0_pack_3 = *(__global const f16x8*)&x0[t0_i0o * 1024 + t0_k0o * 16 + t0_left_i0 * 64 + t0_left_i1o * 8 + 32];
          f16x8 t0_left_pack_5;
          #pragma unroll
          for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
            t0_left_pack_5.lane[t0_left_i1i] = x0_pack_3.lane[t0_left_i1i];
          }
          *(__local f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + (t0_k0o + 2) % 3 * 256] = t0_left_pack_5;
        }
        else {
          f16x8 t0_left_pack_6;
          #pragma unroll
          for (int t0_left_i1i = 0; t0_left_i1i < 8; ++t0_left_i1i) {
            t0_left_pack_6.lane[t0_left_i1i] = (f16)0x0;
          }
          *(__local f16x8*)&t0_left[t0_left_i0 * 16 + t0_left_i1o * 8 + (t0_k0o + 2) % 3 * 256] = t0_left_pack_6;
        }
      }
      if (tested_thread < 16) {
        const int t0_right_i0 = thread / 2;
        const int t0_right_i1o = thread % 2;
        const f16x8 x1_pack_3 = *(__global const f16x8*)&x1[t0_k0o * 16 + t0_right_i0 * 64 + t0_right_i1o * 8 + 32];
        f16x8 t0_right_pack_3;
        #pragma unroll
        for (int t0_right_i1i = 0; t0_right_i1i < 8; ++t0_right_i1i) {
          t0_right_pack_3.lane[t0_right_i1i] = x1_pack_3.lane[t0_right_i1i];
        }
        *(__local f16x8*)&t0_right[t0_right_i0 * 16 + t0_right_i1o * 8 + (t0_k0o + 2) % 3 * 128] = t0_right_pack_3;
      }
    }
    {
      const int t0_i0ii_2 = thread / 4;
      const int t0_i1o_2 = thread % 4;
      #pragma unroll
      for (int t0_k0i = 0; t0_k0i < 16; ++t0_k0i) {
        #pragma unroll
        for (int t0_i0io_2 = 0; t0_i0io_2 < 2; ++t0_i0io_2) {
          #pragma unroll
          for (int t0_i1i_2 = 0; t0_i1i_2 < 2; ++t0_i1i_2) {
            const int v = t0_k0o % 3;
            t0_local[t0_i0io_2 * 2 + t0_i1i_2] = fma(f32_from_f16(t0_left[t0_i0ii_2 * 16 + t0_k0i + t0_i0io_2 * 128 + v * 256]), f32_from_f16(t0_right[t0_i1o_2 * 32 + t0_k0i + t0_i1i_2 * 16 + v * 128]), t0_local[t0_i0io_2 * 2 + t0_i1i_2]);
          }
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
  {
    const int t0_i0ii_3 = thread / 4;
    const int t0_i1o_3 = thread % 4;
    #pragma unroll
    for (int t0_i0io_3 = 0; t0_i0io_3 < 2; ++t0_i0io_3) {
      #pragma unroll
      for (int t0_i1i_3 = 0; t0_i1i_3 < 2; ++t0_i1i_3) {
        if (t0_i0o * 16 + t0_i0ii_3 + t0_i0io_3 * 8 < 24) {
          t0[t0_i0o * 128 + t0_i0ii_3 * 8 + t0_i1o_3 * 2 + t0_i0io_3 * 64 + t0_i1i_3] = t0_local[t0_i0io_3 * 2 + t0_i1i_3];
        }
      }
    }
  }
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k_run_kernel1(
    f16 x2,
    __global char* t1_memory, long t1_offset,
    __global char* t0_memory, long t0_offset) {
  __global f16* t1 = (__global f16*)(t1_memory + t1_offset);
  __global const f32* restrict t0 = (__global const f32*)(t0_memory + t0_offset);
  const int block = get_group_id(0);
  const int thread = get_local_id(0);
  const volatile int tested_thread = thread;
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
