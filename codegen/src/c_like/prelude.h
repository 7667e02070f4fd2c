#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "dialect.h"
#include "hone/ir/nodes.h"

namespace hone {

/// The types and helper functions that kernels use, in CUDA C++ or OpenCL C. Each method that
/// returns a name adds its definition, once.
class Prelude {
 public:
  explicit Prelude(const Dialect& dialect) : dialect_(dialect) {}

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  [[nodiscard]] std::string text() const;

  /// Coarse floats are their bits. In memory a Bool is a byte.
  std::string type(DType type);
  std::string memory_type(DType stored) { return type(stored == DType::Bool ? DType::U8 : stored); }
  /// `lanes` elements, as the array `lane`, that move by the widest accesses.
  std::string pack(DType stored, int64_t lanes);
  std::string literal(DType type, Scalar value);

  /// Min or Max; Div, Mod or a shift of integers; Checked, which takes the status word too.
  std::string operation(BinaryOp op, DType type);
  /// From a coarse float to F32; from F32 or F64 to F16 or to an integer; or from any other to BF16
  /// or TF32.
  std::string conversion(DType from, DType to);

  std::string instruction(const Instruction& row);
  std::string define(const std::string& name, const std::string& definition);

 private:
  std::string dropping_bits(DType from, DType to);
  std::string function(std::string_view result, const std::string& name,
                       std::string_view parameters, std::string_view body);

  const Dialect& dialect_;
  std::vector<std::string> names_;
  std::string definitions_;
};

}  // namespace hone
