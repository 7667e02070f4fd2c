typedef unsigned short f16;
struct __align__(128) TensorMap { unsigned long long words[16]; };
template <int Depth>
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
};
__device__ __forceinline__ void cp_async_bulk_im2col_f16(const void* t0_generic, const void* x0_generic, unsigned barrier, int corner_0, int corner_1, int corner_2, int corner_3, unsigned short tap_0, unsigned short tap_1) {
  const unsigned t0 = (unsigned)__cvta_generic_to_shared(t0_generic);
  const size_t x0 = (size_t)x0_generic;
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
      : : "r"(t0), "l"(x0), "r"(barrier), "r"(corner_0), "r"(corner_1), "r"(corner_2), "r"(corner_3), "h"(tap_0), "h"(tap_1) : "memory");
}
__device__ __forceinline__ void cp_async_bulk_tile_f16(const void* t0_generic, const void* x0_generic, unsigned barrier, int corner_0, int corner_1, int corner_2) {
  const unsigned t0 = (unsigned)__cvta_generic_to_shared(t0_generic);
  const size_t x0 = (size_t)x0_generic;
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
      : : "r"(t0), "l"(x0), "r"(barrier), "r"(corner_0), "r"(corner_1), "r"(corner_2) : "memory");
}
typedef float f32;
__device__ __forceinline__ void wgmma_m64n32k16_f16_f16(float& t0_0, float& t0_1, float& t0_2, float& t0_3, float& t0_4, float& t0_5, float& t0_6, float& t0_7, float& t0_8, float& t0_9, float& t0_10, float& t0_11, float& t0_12, float& t0_13, float& t0_14, float& t0_15, const void* x0_generic, const void* x1_generic) {
  const unsigned long long x0 = ((unsigned)__cvta_generic_to_shared(x0_generic) & 0x3ffff) >> 4 | 0x4000004000010000ULL;
  const unsigned long long x1 = ((unsigned)__cvta_generic_to_shared(x1_generic) & 0x3ffff) >> 4 | 0x4000004000010000ULL;
  asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 0, 0;"
      : "+f"(t0_0), "+f"(t0_1), "+f"(t0_2), "+f"(t0_3), "+f"(t0_4), "+f"(t0_5), "+f"(t0_6), "+f"(t0_7), "+f"(t0_8), "+f"(t0_9), "+f"(t0_10), "+f"(t0_11), "+f"(t0_12), "+f"(t0_13), "+f"(t0_14), "+f"(t0_15) : "l"(x0), "l"(x1) : "memory");
}
typedef struct __align__(16) { f16 lane[8]; } f16x8;
__device__ __forceinline__ f16 f16_from_f32(f32 x) {
  f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;
}
__device__ __forceinline__ f32 f32_from_f16(f16 x) {
  f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;
}

extern "C" __global__ void __launch_bounds__(160) k_run_kernel0(
    const f16* x0,
    const f16* x2,
    f16* t1,
    const f16* t0_interleaved_right_packed,
    const __grid_constant__ TensorMap map0,
    const __grid_constant__ TensorMap map1) {
  extern __shared__ __align__(1024) unsigned char shared_memory[];
  f16 (&t0_interleaved_left)[24576] = *(f16 (*)[24576])(shared_memory + 0);
  f16 (&t0_interleaved_right)[12288] = *(f16 (*)[12288])(shared_memory + 49152);
  const int block = blockIdx.x;
  const int thread = threadIdx.x;
  const int t1_i0o = 0;
  const int t1_i1o = 0;
  asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");
  Ring<6> ring0;
  ring0.start(shared_memory + 73728, thread, 4);
  __syncthreads();
  if (thread >= 128) {
    if (thread == 128) {
      for (int t0_interleaved_k1o_k2o_k0o_f = 0; t0_interleaved_k1o_k2o_k0o_f < 9; ++t0_interleaved_k1o_k2o_k0o_f) {
        {
          const int ring0_slot = ring0.begin_filling(12288);
          cp_async_bulk_im2col_f16(&t0_interleaved_left[ring0_slot * 4096], &map0, ring0.filled(), 0, -1, -1, 0, t0_interleaved_k1o_k2o_k0o_f % 3, t0_interleaved_k1o_k2o_k0o_f / 3);
          cp_async_bulk_tile_f16(&t0_interleaved_right[ring0_slot * 2048], &map1, ring0.filled(), 0, 0, t0_interleaved_k1o_k2o_k0o_f);
          ring0.advance();
        }
      }
    }
  }
  else {
    f32 t0_interleaved[16];
    {
      const int t0_interleaved_i0oo = thread / 32;
      const int t0_interleaved_i0i = thread / 4 % 8;
      const int t0_interleaved_i1oi = thread % 4;
      #pragma unroll
      for (int t0_interleaved_i0oi = 0; t0_interleaved_i0oi < 2; ++t0_interleaved_i0oi) {
        #pragma unroll
        for (int t0_interleaved_i1oo = 0; t0_interleaved_i1oo < 4; ++t0_interleaved_i1oo) {
          #pragma unroll
          for (int t0_interleaved_i1i = 0; t0_interleaved_i1i < 2; ++t0_interleaved_i1i) {
            t0_interleaved[t0_interleaved_i0oi * 8 + t0_interleaved_i1oo * 2 + t0_interleaved_i1i] = 0.0f;
          }
        }
      }
    }
    for (int t0_interleaved_k1o_k2o_k0o_f = 0; t0_interleaved_k1o_k2o_k0o_f < 9; ++t0_interleaved_k1o_k2o_k0o_f) {
      const int ring0_slot = ring0.begin_using();
      #pragma unroll
      for (int word = 0; word < 16; ++word) {
        asm volatile("" : "+f"(t0_interleaved[word]) : : "memory");
      }
      asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
      {
        const int t0_interleaved_i0oo_2 = thread / 32;
        const int t0_interleaved_i0i_2 = thread / 4 % 8;
        const int t0_interleaved_i1oi_2 = thread % 4;
        #pragma unroll
        for (int t0_interleaved_k0io = 0; t0_interleaved_k0io < 4; ++t0_interleaved_k0io) {
          wgmma_m64n32k16_f16_f16(t0_interleaved[0], t0_interleaved[1], t0_interleaved[8], t0_interleaved[9], t0_interleaved[2], t0_interleaved[3], t0_interleaved[10], t0_interleaved[11], t0_interleaved[4], t0_interleaved[5], t0_interleaved[12], t0_interleaved[13], t0_interleaved[6], t0_interleaved[7], t0_interleaved[14], t0_interleaved[15], &t0_interleaved_left[ring0_slot * 4096 + ((t0_interleaved_k0io * 2) ^ 0) * 8], &t0_interleaved_right[ring0_slot * 2048 + ((t0_interleaved_k0io * 2) ^ 0) * 8]);
        }
      }
      asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
      asm volatile("wgmma.wait_group.sync.aligned 1;" : : : "memory");
      #pragma unroll
      for (int word_2 = 0; word_2 < 16; ++word_2) {
        asm volatile("" : "+f"(t0_interleaved[word_2]) : : "memory");
      }
      ring0.free_held(thread);
      ring0.hold();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : : : "memory");
    #pragma unroll
    for (int word_3 = 0; word_3 < 16; ++word_3) {
      asm volatile("" : "+f"(t0_interleaved[word_3]) : : "memory");
    }
    ring0.free_held(thread);
    {
      const int t1_i0ioo = thread / 32;
      const int t1_i0ii = thread / 4 % 8;
      const int t1_i1io = thread % 4;
      #pragma unroll
      for (int t1_i0ioi = 0; t1_i0ioi < 2; ++t1_i0ioi) {
        if (t1_i0ioo * 16 + t1_i0ii + t1_i0ioi * 8 < 60) {
          const f16x8 x2_pack = *(const f16x8*)&x2[t1_i0ioo * 512 + t1_i0ii * 32 + t1_i1io * 8 + t1_i0ioi * 256];
          f16x8 t1_pack;
          #pragma unroll
          for (int t1_i1ii = 0; t1_i1ii < 8; ++t1_i1ii) {
            t1_pack.lane[t1_i1ii] = f16_from_f32(t0_interleaved[t1_i0ioi * 8 + t1_i1ii] + f32_from_f16(x2_pack.lane[t1_i1ii]));
          }
          *(f16x8*)&t1[t1_i0ioo * 512 + t1_i0ii * 32 + t1_i1io * 8 + t1_i0ioi * 256] = t1_pack;
        }
      }
    }
  }
}
