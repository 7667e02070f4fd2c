#pragma once
#include <string>

#include "hone/core/printable.h"
#include "hone/ir/stmt.h"

namespace hone {

inline std::string to_string(const Var& var) { return var.name(); }
/// "x0[i, 3]"
std::string to_string(const Load& element);
/// "[2, n0, 64]"
std::string to_string(const Shape& shape);
/// "x0: f32[2, 64]", with its strides if it is not dense.
std::string to_string(const Tensor& tensor);
std::string to_string(const Stage& stage);
std::string to_string(const Stmt& stmt);
std::string to_string(const LoopNest& nest);
std::string_view to_string(LoopKind kind);
std::string_view to_string(MemoryScope scope);
std::string_view to_string(UnaryOp op);
std::string_view to_string(BinaryOp op);

template <>
inline constexpr bool printable<Expr> = true;
template <>
inline constexpr bool printable<Var> = true;
template <>
inline constexpr bool printable<Shape> = true;
template <>
inline constexpr bool printable<LoopKind> = true;
template <>
inline constexpr bool printable<MemoryScope> = true;
template <>
inline constexpr bool printable<Load> = true;

}  // namespace hone
