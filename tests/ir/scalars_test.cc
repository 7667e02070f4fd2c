// What the narrow types hold, and what shifts give, against values worked out by hand.
#include <gmock/gmock.h>

#include <cmath>

#include "hone/ir/nodes.h"

namespace hone {
namespace {

double bfloat16_of(DType from, Scalar value) {
  return std::get<double>(cast(DType::BF16, constant(from, value)).as<Constant>()->value);
}

TEST(Bfloat16, RoundsToNearestEven) {
  EXPECT_EQ(bfloat16_of(DType::F32, 257.0), 256);
  EXPECT_EQ(bfloat16_of(DType::F32, -259.0), -260);
  EXPECT_EQ(bfloat16_of(DType::F32, 0x1.ffp127), HUGE_VAL);
  EXPECT_EQ(bfloat16_of(DType::F32, 0x3p-134), 0x1p-132);
  EXPECT_TRUE(std::isnan(bfloat16_of(DType::F32, std::nan(""))));
}

// By way of a float, each of these would become a tie, and go the other way.
TEST(Bfloat16, RoundsOnce) {
  EXPECT_EQ(bfloat16_of(DType::F64, 257 + 1e-9), 258);
  EXPECT_EQ(bfloat16_of(DType::F64, -259 + 1e-9), -258);
  EXPECT_EQ(bfloat16_of(DType::F64, 0x1.feffffffffp127), 0x1.fep127);
  EXPECT_EQ(bfloat16_of(DType::F64, 0x1.00000001p-134), 0x1p-133);
  EXPECT_EQ(bfloat16_of(DType::I32, int64_t{257 << 20} + 1), 0x102p20);
  EXPECT_EQ(bfloat16_of(DType::I64, -(int64_t{257} << 54) - 1), -0x102p54);
  EXPECT_EQ(bfloat16_of(DType::U64, static_cast<int64_t>((uint64_t{257} << 55) + 1)), 0x102p55);
}

TEST(Nibbles, WrapIntegersAndSaturateFloats) {
  EXPECT_EQ(constant(DType::I4, int64_t{9}).as_int(), -7);
  EXPECT_EQ(constant(DType::U4, int64_t{-1}).as_int(), 15);
  EXPECT_EQ(constant(DType::I4, 9.0).as_int(), 7);
  EXPECT_EQ(constant(DType::I4, -1e30).as_int(), -8);
  EXPECT_EQ(constant(DType::I4, -1.9).as_int(), -1);
  EXPECT_EQ(constant(DType::U4, -1.0).as_int(), 0);
  EXPECT_EQ(constant(DType::U4, std::nan("")).as_int(), 0);
}

TEST(Nibbles, ShareAByteWithTheFirstInItsLowHalf) {
  Array array = Array::zeros(DType::I4, {3});
  ASSERT_EQ(array.size(), 3);
  array.set(1, int64_t{-2});
  array.set(0, int64_t{5});
  array.set(2, int64_t{-8});
  EXPECT_THAT(array.bytes, testing::ElementsAre(std::byte{0xe5}, std::byte{0x08}));
  EXPECT_EQ(array.get(1), Scalar(int64_t{-2}));
  EXPECT_ANY_THROW(array.set(3, int64_t{0}));
}

TEST(Shifts, MoveEveryBitOutBeyondTheWidth) {
  using enum DType;
  for (const DType type : {I4, I8, I16, I32, I64, U4, U8, U16, U32, U64}) {
    SCOPED_TRACE(to_string(type));
    const auto number = [&](int64_t value) { return constant(type, value); };
    const auto left = [&](int64_t count) {
      return binary(BinaryOp::ShiftLeft, number(-1), number(count));
    };
    const auto right = [&](int64_t count) {
      return binary(BinaryOp::ShiftRight, number(-1), number(count));
    };
    const int64_t last = bits_of(type) - 1;
    EXPECT_EQ(left(last), number(static_cast<int64_t>(uint64_t{1} << last)));
    EXPECT_EQ(right(last), number(is_unsigned(type) ? 1 : -1));
    for (const int64_t count : {last + 1, int64_t{-1}}) {
      EXPECT_EQ(left(count), number(0));
      EXPECT_EQ(right(count), number(is_unsigned(type) ? 0 : -1));
    }
  }
}

}  // namespace
}  // namespace hone
