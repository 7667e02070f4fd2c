#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "hone/ir/nodes.h"
#include "hone/target.h"

namespace hone {

/// The types and helper functions that kernels use, in CUDA C++ or OpenCL C. Each method that
/// returns a name adds its definition, once.
class Prelude {
 public:
  explicit Prelude(const Target& target) : target_(target) {}

  [[nodiscard]] bool is_cuda() const { return target_.device == DeviceKind::Cuda; }
  [[nodiscard]] int capability() const { return target_.gpu.capability; }
  [[nodiscard]] std::string text() const;

  /// Halves are their bits. In memory a Bool is a byte.
  std::string type(DType type);
  std::string memory_type(DType stored) { return type(stored == DType::Bool ? DType::U8 : stored); }
  /// `lanes` elements, as the array `lane`, that move by the widest accesses.
  std::string pack(DType stored, int64_t lanes);
  std::string literal(DType type, Scalar value);

  /// Min or Max; Div or Mod of integers; Checked, which takes the status word too.
  std::string operation(BinaryOp op, DType type);
  /// From F16 to F32, from F32 or F64 to F16, or from F32 or F64 to an integer.
  std::string conversion(DType from, DType to);

  // These are CUDA's alone.
  std::string load_matrices(int count);
  std::string multiply_matrices(DType rows, DType columns);
  std::string copy_async(int64_t bytes);
  std::string finish_copies();

 private:
  std::string define(const std::string& name, const std::string& definition);
  std::string function(std::string_view result, const std::string& name,
                       std::string_view parameters, std::string_view body);

  const Target& target_;
  std::vector<std::string> names_;
  std::string definitions_;
};

/// What the address of a pack of `bytes` must be a multiple of.
int64_t pack_alignment(int64_t bytes);

}  // namespace hone
