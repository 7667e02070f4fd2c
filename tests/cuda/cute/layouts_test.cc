// The rows and the emulation were both written from the PTX manual, and could share a misreading.
// CuTe's layouts are NVIDIA's own, and run on devices.
#include <gtest/gtest.h>

#include <cute/tensor.hpp>

#include "emulation/hopper.h"
#include "hone/ir/interpreter.h"
#include "hone/target/gpu_facts.h"
#include "hone/target/instructions.h"

namespace {

using namespace cute;
using hone::instruction_named;

/// CuTe maps a thread and a value to a position in a matrix whose rows come first.
template <class Theirs>
void expect_layout(const hone::Instruction& row, size_t operand, Theirs theirs) {
  const hone::OperandLayout& ours = row.operands[operand];
  const int64_t rows = row.elements()[operand].tensor.dim(0).as_int().value();
  ASSERT_EQ(ours.lane_count(), size<0>(theirs)) << row.name;
  ASSERT_EQ(ours.slot_count(), size<1>(theirs)) << row.name;
  for (int lane = 0; lane < ours.lane_count(); ++lane) {
    for (int slot = 0; slot < ours.slot_count(); ++slot) {
      const hone::Indices at = ours.element(lane, slot, 2);
      ASSERT_EQ(hone::evaluate(at[0] + at[1] * rows), theirs(lane, slot))
          << row.name << ", operand " << operand;
    }
  }
}

template <class Operation>
void expect_product(const char* name) {
  using Traits = MMA_Traits<Operation>;
  const hone::Instruction& row = instruction_named(name);
  expect_layout(row, 0, typename Traits::CLayout{});
  if (row.operands[1].swizzle == 0) expect_layout(row, 1, typename Traits::ALayout{});
  if (row.operands[2].swizzle == 0) expect_layout(row, 2, typename Traits::BLayout{});
}

TEST(Cute, HasTheSameFragments) {
  constexpr auto along = GMMA::Major::K;
  constexpr auto across = GMMA::Major::MN;
  expect_product<SM75_16x8x8_F32F16F16F32_TN>("mma.m16n8k8.f16.f16");
  expect_product<SM75_8x8x16_S32S8S8S32_TN>("mma.m8n8k16.i8.i8");
  expect_product<SM80_16x8x16_F32F16F16F32_TN>("mma.m16n8k16.f16.f16");
  expect_product<SM80_16x8x16_F32BF16BF16F32_TN>("mma.m16n8k16.bf16.bf16");
  expect_product<SM80_16x8x8_F32TF32TF32F32_TN>("mma.m16n8k8.tf32.tf32");
  expect_product<SM80_16x8x32_S32U8S8S32_TN>("mma.m16n8k32.u8.i8");
  expect_product<SM90_64x256x16_F32F16F16_SS<along, along>>("wgmma.m64n256k16.f16.f16");
  expect_product<SM90_64x192x16_F32BF16BF16_SS<along, along>>("wgmma.m64n192k16.bf16.bf16");
  expect_product<SM90_64x32x8_F32TF32TF32_SS_TN<>>("wgmma.m64n32k8.tf32.tf32");
  expect_product<SM90_64x128x32_S32U8S8_SS_TN>("wgmma.m64n128k32.u8.i8");
  expect_product<SM90_64x64x16_F32F16F16_RS<along, across>>(
      "wgmma.m64n64k16.f16.f16.registers.trans");
}

/// Both sides map a thread and a value to a bit of the same data, but in an order of CuTe's own. So
/// each element is followed from the thread that names it to the thread that gets it.
template <class Operation>
void expect_load(const char* name) {
  using Traits = Copy_Traits<Operation>;
  const std::vector<hone::OperandLayout>& ours = instruction_named(name).operands;
  std::map<int64_t, int64_t> our_place_of;
  for (int lane = 0; lane < ours[1].lanes.back().count; ++lane) {
    for (int slot = 0; slot < 8; ++slot)
      our_place_of[typename Traits::SrcLayout{}(lane, 16 * slot)] =
          hone::evaluate(ours[1].element(lane, slot, 1)[0]);
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int slot = 0; slot < ours[0].slot_count(); ++slot) {
      ASSERT_EQ(hone::evaluate(ours[0].element(lane, slot, 1)[0]),
                our_place_of.at(typename Traits::DstLayout{}(lane, 16 * slot)))
          << name;
    }
  }
}

TEST(Cute, LoadsMatricesAlike) {
  expect_load<SM75_U32x4_LDSM_N>("ldmatrix.x4.f16");
  expect_load<SM75_U32x2_LDSM_N>("ldmatrix.x2.f16");
  expect_load<SM75_U16x8_LDSM_T>("ldmatrix.x4.trans.f16");
  expect_load<SM75_U16x4_LDSM_T>("ldmatrix.x2.trans.f16");
}

alignas(1024) std::array<half_t, 128 * 64> memory;

template <class Atom, class Extents>
auto tile_in_memory(Atom atom, Extents extents) {
  return make_tensor(make_smem_ptr(memory.data()), tile_to_shape(atom, extents));
}

int64_t offset_of(const half_t& element) { return &element - memory.data(); }

template <int Bytes, class Atom>
void expect_swizzle(Atom atom) {
  constexpr int columns = Bytes / 2;
  const auto tile = tile_in_memory(atom, Shape<_64, Int<columns>>{});
  for (int offset = 0; offset < 64 * columns; ++offset)
    ASSERT_EQ(hone::evaluate(hone::swizzled(offset, 2, Bytes)),
              offset_of(tile(offset / columns, offset % columns)));
}

TEST(Cute, SwizzlesAlike) {
  expect_swizzle<128>(GMMA::Layout_K_SW128_Atom<half_t>{});
  expect_swizzle<64>(GMMA::Layout_K_SW64_Atom<half_t>{});
  expect_swizzle<32>(GMMA::Layout_K_SW32_Atom<half_t>{});
}

/// For each step of 16 terms, as kernels take them. On the host, CuTe leaves the address out.
template <GMMA::Major Major, class Tile>
void expect_descriptors(const Tile& tile, int step_bytes) {
  constexpr bool is_transposed = Major == GMMA::Major::MN;
  constexpr auto rows = size<0>(typename Tile::layout_type{});
  GmmaDescriptor theirs = SM90::GMMA::make_gmma_desc<Major>(
      local_tile(tile, make_shape(rows, _16{}), make_coord(0, 0)));
  theirs.bitfield.start_address_ = 0;
  // With one panel across, nothing is a leading offset away.
  if (is_transposed) theirs.bitfield.leading_byte_offset_ = 1;
  EXPECT_EQ(theirs.desc_, hone::tile_descriptor);
  for (int row = 0; row < rows; ++row) {
    for (int term = 0; term < 64; ++term) {
      const uint64_t descriptor = hone::tile_descriptor | (term / 16 * step_bytes) >> 4;
      ASSERT_EQ(emulation::address_in_tile(descriptor, row, term % 16, 2, is_transposed),
                2 * offset_of(tile(row, term)));
    }
  }
}

TEST(Cute, DescribesTilesAlike) {
  expect_descriptors<GMMA::Major::K>(
      tile_in_memory(GMMA::Layout_K_SW128_Atom<half_t>{}, Shape<_128, _64>{}), 32);
  expect_descriptors<GMMA::Major::MN>(
      tile_in_memory(GMMA::Layout_MN_SW128_Atom<half_t>{}, Shape<_64, _64>{}), 16 * 128);
}

}  // namespace
