#include "ptx.h"

#include <cctype>
#include <cstring>
#include <map>

#include "hone/core/fail.h"
#include "hone/core/scalar.h"

namespace emulation {
namespace {

using hone::DType;
using hone::fail;

/// Where element `i` of a lane's fragment lies, for the lane's groupID and threadID_in_group.
using Layout = Place (*)(int group, int thread, int i);

struct Shape {
  int m, k;
  Layout a, b;
};

// "Matrix Fragments for mma.m16n8k16 with floating point type", and its neighbours.
const std::map<std::string, Shape> shapes{
    {"m16n8k8.32",
     {16, 8, [](int g, int t, int i) { return Place{i % 2 == 0 ? g : g + 8, i < 2 ? t : t + 4}; },
      [](int g, int t, int i) { return Place{i == 0 ? t : t + 4, g}; }}},
    {"m16n8k8.16",
     {16, 8, [](int g, int t, int i) { return Place{i < 2 ? g : g + 8, t * 2 + i % 2}; },
      [](int g, int t, int i) { return Place{t * 2 + i, g}; }}},
    {"m16n8k16.16",
     {16, 16,
      [](int g, int t, int i) {
        return Place{i < 2 || (4 <= i && i < 6) ? g : g + 8, t * 2 + i % 2 + (i < 4 ? 0 : 8)};
      },
      [](int g, int t, int i) { return Place{t * 2 + i % 2 + (i < 2 ? 0 : 8), g}; }}},
    {"m8n8k16.8",
     {8, 16, [](int g, int t, int i) { return Place{g, t * 4 + i}; },
      [](int g, int t, int i) { return Place{t * 4 + i, g}; }}},
    {"m16n8k32.8",
     {16, 32,
      [](int g, int t, int i) {
        return Place{i < 4 || (8 <= i && i < 12) ? g : g + 8, t * 4 + i % 4 + (i < 8 ? 0 : 16)};
      },
      [](int g, int t, int i) { return Place{t * 4 + i % 4 + (i < 4 ? 0 : 16), g}; }}}};

const std::map<std::string, DType> types{
    {"f16", DType::F16}, {"f32", DType::F32}, {"f64", DType::F64},   {"s8", DType::I8},
    {"u8", DType::U8},   {"s32", DType::I32}, {"bf16", DType::BF16}, {"tf32", DType::TF32}};

/// Element `i` of the fragment whose registers start at operand `first`, from the low bits up.
std::byte* element(const Instruction& instruction, int first, DType type, int i) {
  const int64_t offset = i * hone::size_of(type);
  return reinterpret_cast<std::byte*>(&instruction.at<uint32_t>(first + offset / 4)) + offset % 4;
}

Matrix gather(const Warp& warp, int first, DType type, int count, Layout layout) {
  Matrix matrix{};
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < count; ++i) {
      const auto [row, column] = layout(lane / 4, lane % 4, i);
      matrix[row][column] =
          hone::to_double(hone::read_scalar(element(*warp[lane], first, type, i), type));
    }
  }
  return matrix;
}

}  // namespace

Instruction::Instruction(const char* text, std::initializer_list<Operand> given) {
  constexpr std::string_view predicate = "{ .reg .pred p; ";
  if (std::string_view(text).starts_with(predicate)) text += predicate.size();
  opcode.assign(text, std::strcspn(text, " ;"));
  static const std::map<char, size_t> sizes{{'h', 2}, {'r', 4}, {'f', 4}, {'l', 8}, {'d', 8}};
  for (const char* at = text; (at = std::strchr(at, '%')) != nullptr;) {
    const auto position = static_cast<size_t>(std::atoi(++at));
    if (position >= given.size()) fail("{} names operand {}", opcode, position);
    const Operand& operand = operands.emplace_back(given.begin()[position]);
    if (sizes.at(std::string_view(operand.constraint).back()) != operand.size) {
      fail("{} has {} bytes for the constraint {}", opcode, operand.size, operand.constraint);
    }
  }
  for (const char* at = text; (at = std::strchr(at, ' ')) != nullptr;) {
    if (std::isdigit(*++at) != 0) literals.push_back(std::atoi(at));
  }
}

std::vector<std::string> Instruction::parts() const {
  std::vector<std::string> all(1);
  for (const char letter : opcode) {
    if (letter == '.') {
      all.emplace_back();
    } else {
      all.back() += letter;
    }
  }
  return all;
}

DType type_named(const std::string& name) { return types.at(name); }

Place place_of_sum(int lane, int i) {
  return {lane / 4 + (i % 4 < 2 ? 0 : 8), i / 4 * 8 + lane % 4 * 2 + i % 2};
}

Matrix left_factor(const Warp& warp, int first, DType type, int k) {
  const Shape& shape = shapes.at(fmt::format("m16n8k{}.{}", k, hone::bits_of(type)));
  return gather(warp, first, type, 16 * k / lanes, shape.a);
}

void* Instruction::checked(size_t position, size_t size) const {
  if (operands.at(position).size != size)
    fail("operand {} of {} has the wrong size", position, opcode);
  return operands[position].value;
}

void convert(const Instruction& instruction) {
  const std::vector<std::string> parts = instruction.parts();
  const DType to = types.at(parts.end()[-2]);
  const DType from = types.at(parts.back());
  if ((hone::size_of(to) < hone::size_of(from)) != (parts[1] == "rn"))
    fail("{} must round exactly if it narrows", instruction.opcode);
  const auto bytes = [&](size_t i) {
    return static_cast<std::byte*>(instruction.operands.at(i).value);
  };
  hone::write_scalar(bytes(0), to, hone::read_scalar(bytes(1), from));
}

// Lanes 8 * i to 8 * i + 7 give the rows of matrix i. Each four lanes receive one row of each, or
// with .trans, one column.
void load_matrices(const Warp& warp, const std::byte* shared) {
  const int count = warp[0]->parts().at(4)[1] - '0';
  const bool transposes = warp[0]->parts().at(5) == "trans";
  if (warp[0]->opcode !=
      fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16", count, transposes ? ".trans" : ""))
    fail("{} is not emulated", warp[0]->opcode);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 2 * count; ++i) {
      Place place{lane / 4, lane % 4 * 2 + i % 2};
      if (transposes) std::swap(place.row, place.column);
      const std::byte* row = shared + warp[i / 2 * 8 + place.row]->at<int32_t>(count);
      if (reinterpret_cast<uintptr_t>(row) % 16 != 0) fail("a row of ldmatrix is not aligned");
      std::memcpy(element(*warp[lane], 0, DType::F16, i), row + 2 * place.column, 2);
    }
  }
}

// mma.sync.aligned.SHAPE.row.col.D.A.B.C d, a, b, c
void multiply_matrices(const Warp& warp) {
  constexpr int n = 8;
  const std::vector<std::string> parts = warp[0]->parts();
  const DType sum = types.at(parts.at(6));
  const DType left = types.at(parts.at(7));
  const DType right = types.at(parts.at(8));
  const Shape& shape = shapes.at(fmt::format("{}.{}", parts[3], hone::bits_of(left)));
  const int sums = shape.m * n / lanes;
  const int in_a = shape.m * shape.k / lanes;
  const int in_b = shape.k * n / lanes;
  const int first_b = sums + in_a * static_cast<int>(hone::size_of(left)) / 4;
  const int first_c = first_b + in_b * static_cast<int>(hone::size_of(right)) / 4;
  if (parts[4] != "row" || parts[5] != "col" || parts.at(9) != parts[6] ||
      std::ssize(warp[0]->operands) != first_c + sums) {
    fail("{} is malformed", warp[0]->opcode);
  }

  const Layout of_sums = [](int g, int t, int i) { return place_of_sum(4 * g + t, i); };
  const Matrix a = gather(warp, sums, left, in_a, shape.a);
  const Matrix b = gather(warp, first_b, right, in_b, shape.b);
  const Matrix c = gather(warp, first_c, sum, sums, of_sums);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < sums; ++i) {
      const auto [row, column] = of_sums(lane / 4, lane % 4, i);
      double total = c[row][column];
      for (int k = 0; k < shape.k; ++k) total += a[row][k] * b[k][column];
      hone::write_scalar(element(*warp[lane], 0, sum, i), sum, total);
    }
  }
}

}  // namespace emulation
