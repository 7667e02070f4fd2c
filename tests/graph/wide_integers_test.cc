// Means and norms of integers of every type and size, against arithmetic in 128 bits.
#include "graph/fixture.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

using enum DType;
__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

constexpr int64_t row_count = 400;

Wide element(const Array& array, int64_t position) {
  const auto bits = std::get<int64_t>(array.get(position));
  return is_unsigned(array.type) ? Wide{static_cast<uint64_t>(bits)} : Wide{bits};
}

Wide largest(DType type) {
  return (Wide{1} << (8 * size_of(type) - (is_unsigned(type) ? 0 : 1))) - 1;
}

/// Rows of the type's extremes, and of numbers with any count of bits. In some, one number is
/// nearly all, so that the norm lies just at or beside a whole number.
Array awkward_rows(DType type, int64_t length) {
  Array rows = Array::zeros(type, {row_count, length});
  Random random(1);
  const auto most = static_cast<int64_t>(largest(type));
  for (int64_t row = 0; row < row_count; ++row) {
    const int64_t spare_bits =
        64 - 8 * size_of(type) + random.between(0, 8 * size_of(type) - 1) * (row % 2);
    for (int64_t k = 0; k < length; ++k) {
      const uint64_t bits = random.next();
      int64_t value = is_unsigned(type) ? static_cast<int64_t>(bits >> spare_bits)
                                        : static_cast<int64_t>(bits) >> spare_bits;
      if (row < 3) value = row == 1 ? ~most : most;
      if (row % 3 == 2 && k > 0) value = random.between(0, 1);
      rows.set(row * length + k, value);
    }
  }
  return rows;
}

class WideIntegers : public GraphTest {
 protected:
  /// Calls `check` with each row, and what `op` makes of it.
  void for_each_row(const std::string& op,
                    const std::function<void(const std::vector<Wide>&, Wide, DType)>& check) {
    for (const DType type : {I8, U8, I16, U16, I32, U32, I64, U64}) {
      for (const OnnxBuilder::Dim& extent : std::vector<OnnxBuilder::Dim>{1, 3, "n"}) {
        const int64_t length = extent.index() == 0 ? std::get<int64_t>(extent) : 7;
        restart();
        model.output(
            model.node(op, {model.input("x", type, {row_count, extent})}, {{"axes", Ints{1}}}));
        const Array x = awkward_rows(type, length);
        const Array y = run_plan(plan(), {x}, Ints(extent.index(), length))[0];
        for (int64_t row = 0; row < row_count; ++row) {
          SCOPED_TRACE(testing::Message()
                       << to_string(type) << ", row " << row << " of " << length);
          std::vector<Wide> values(length);
          for (int64_t k = 0; k < length; ++k) values[k] = element(x, row * length + k);
          ASSERT_NO_FATAL_FAILURE(check(values, element(y, row), type));
        }
      }
    }
  }
};

TEST_F(WideIntegers, AMeanIsExact) {
  for_each_row("ReduceMean", [](const std::vector<Wide>& row, Wide mean, DType /*type*/) {
    Wide sum = 0;
    for (const Wide value : row) sum += value;
    ASSERT_TRUE(mean == sum / std::ssize(row));
  });
}

TEST_F(WideIntegers, ANormIsExactIfItFits) {
  int fitting = 0;
  for_each_row("ReduceL2", [&](const std::vector<Wide>& row, Wide norm, DType type) {
    const auto square = [](UnsignedWide value) { return value * value; };
    UnsignedWide sum = 0;
    for (const Wide value : row) {
      if (__builtin_add_overflow(sum, square(value), &sum)) return;
    }
    if (sum > square(largest(type) + 1) - 1) return;
    ++fitting;
    ASSERT_TRUE(norm >= 0 && square(norm) <= sum && sum <= square(norm + 1) - 1);
  });
  EXPECT_GT(fitting, 8 * 2 * row_count);
}

}  // namespace
}  // namespace hone
