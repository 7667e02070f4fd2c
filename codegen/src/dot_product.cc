#include "dot_product.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "hone/ir/simplify.h"

namespace hone {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

unsigned lanes_of(const Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

Value* as_vector_of(Builder& builder, unsigned bits, Value* lanes) {
  return builder.CreateBitCast(
      lanes, llvm::FixedVectorType::get(builder.getIntNTy(bits), lanes_of(lanes) * 32 / bits));
}

/// Of the forms for 4, 8 and 16 lanes, the one for `vector`.
intrinsic::ID by_width(const Value* vector, const std::array<intrinsic::ID, 3>& forms) {
  return forms.at(llvm::Log2_32(lanes_of(vector) / 4));
}

/// Piece `index` of each element, `bits` wide, extended to the element's width.
Value* piece(Builder& builder, Value* vector, unsigned bits, unsigned index, bool is_signed) {
  const unsigned width = vector->getType()->getScalarSizeInBits();
  Value* top = builder.CreateShl(vector, width - bits * (index + 1));
  return is_signed ? builder.CreateAShr(top, width - bits) : builder.CreateLShr(top, width - bits);
}

Value* by_multiplying(Builder& builder, Value* sums, PackedBytes a, PackedBytes b) {
  for (unsigned k = 0; k < dot_product_terms; ++k) {
    sums = builder.CreateAdd(sums, builder.CreateMul(piece(builder, a.lanes, 8, k, a.is_signed),
                                                     piece(builder, b.lanes, 8, k, b.is_signed)));
  }
  return sums;
}

/// The even bytes, then the odd ones, as 16-bit pairs. pmaddubsw would be shorter, but saturates.
Value* by_pairs(Builder& builder, Value* sums, PackedBytes a, PackedBytes b) {
  const intrinsic::ID pairs =
      by_width(sums, {intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd,
                      intrinsic::x86_avx512_pmaddw_d_512});
  for (unsigned half = 0; half < 2; ++half) {
    const auto widened = [&](PackedBytes bytes) {
      return piece(builder, as_vector_of(builder, 16, bytes.lanes), 8, half, bytes.is_signed);
    };
    sums = builder.CreateAdd(sums, builder.CreateIntrinsic(pairs, {}, {widened(a), widened(b)}));
  }
  return sums;
}

/// x86 multiplies unsigned bytes by signed ones, and Arm bytes of one kind.
Value* by_instruction(Builder& builder, Architecture architecture, Value* sums, PackedBytes a,
                      PackedBytes b) {
  if ((a.is_signed == b.is_signed) == (architecture == Architecture::X86_64)) {
    // Flipping the top bit of `a` changes its kind, and adds 0x80, read as the new kind.
    Value* top_bits = llvm::ConstantInt::get(sums->getType(), 0x80808080);
    Value* excess =
        by_instruction(builder, architecture, llvm::Constant::getNullValue(sums->getType()),
                       {top_bits, !a.is_signed}, b);
    return builder.CreateSub(
        by_instruction(builder, architecture, sums,
                       {builder.CreateXor(a.lanes, top_bits), !a.is_signed}, b),
        excess);
  }
  if (architecture == Architecture::AArch64) {
    Value* x = as_vector_of(builder, 8, a.lanes);
    return builder.CreateIntrinsic(
        a.is_signed ? intrinsic::aarch64_neon_sdot : intrinsic::aarch64_neon_udot,
        {sums->getType(), x->getType()}, {sums, x, as_vector_of(builder, 8, b.lanes)});
  }
  if (a.is_signed) std::swap(a, b);
  return builder.CreateIntrinsic(
      by_width(sums, {intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
                      intrinsic::x86_avx512_vpdpbusd_512}),
      {}, {sums, a.lanes, b.lanes});
}

}  // namespace

std::optional<DotProduct> match_dot_product(const For& loop) {
  const auto* lanes = loop.body.as<For>();
  const auto terms = loop.var.extent().as_int();
  if (lanes == nullptr || lanes->kind != LoopKind::Vectorized || !terms ||
      *terms > dot_product_terms)
    return std::nullopt;
  const auto* update = lanes->body.as<Store>();
  if (update == nullptr || update->reducer != Reducer::Sum) return std::nullopt;
  const auto factors = byte_factors(update->value);
  const Var& k = loop.var;
  const Var& lane = lanes->var;
  if (!factors || uses(update->indices[0], k) || uses(lane.extent(), k) ||
      stride_of(update->indices[0], lane) != Expr(1))
    return std::nullopt;

  auto [row, columns] = *factors;
  if (uses(row.indices[0], lane)) std::swap(row, columns);
  row.indices[0] = simplify(row.indices[0] - k);
  columns.indices[0] = simplify(columns.indices[0] - k - lane * dot_product_terms);
  for (const Expr& start : {row.indices[0], columns.indices[0]}) {
    if (uses(start, k) || uses(start, lane)) return std::nullopt;
  }
  // A short sum still reads whole groups of the columns, so those must exist.
  const auto is_whole = [](const Expr& bytes) { return simplify(bytes % dot_product_terms) == 0; };
  if (*terms < dot_product_terms &&
      !(is_whole(columns.indices[0]) && is_whole(columns.tensor.dim(0))))
    return std::nullopt;
  return DotProduct{lane, *update, row, columns, *terms};
}

Value* emit_dot_product(Builder& builder, const Target& target, Value* sums, PackedBytes a,
                        PackedBytes b) {
  const unsigned lanes = lanes_of(sums);
  if (target.architecture == Architecture::AArch64) {
    return lanes == 4 && target.has("dotprod")
               ? by_instruction(builder, target.architecture, sums, a, b)
               : by_multiplying(builder, sums, a, b);
  }
  const bool narrow = lanes == 4 || lanes == 8;
  if ((target.has("avx512vnni") && (lanes == 16 || (narrow && target.has("avx512vl")))) ||
      (narrow && target.has("avxvnni"))) {
    return by_instruction(builder, target.architecture, sums, a, b);
  }
  const bool has_pairs =
      lanes == 4 || (lanes == 8 && target.has("avx2")) || (lanes == 16 && target.has("avx512bw"));
  return has_pairs ? by_pairs(builder, sums, a, b) : by_multiplying(builder, sums, a, b);
}

}  // namespace hone
