#pragma once
#include <span>
#include <string>
#include <vector>

#include "hone/ir/stage.h"

namespace hone {

struct Operand {
  Tensor tensor;
  /// Computed from constants alone, so a schedule may rearrange it ahead of time.
  bool layout_free = false;
  /// One element that the host has before the model runs, so a GPU kernel takes it as an argument.
  bool by_value = false;
};

/// What one kernel computes, with nothing about how. It is immutable and canonical: two workloads
/// that differ only in names are the same.
class Workload {
 public:
  /// `stages` come in dependency order and `results` are tensors of theirs. Operands and results
  /// keep their positions, and `symbols`, which lists every symbol used, its order. Everything is
  /// copied under new names (operands x0.., stages t0.., axes i0.. and k0.., symbols n0..) and
  /// simplified, and stages that no result needs are dropped. Refuses what is not well formed.
  Workload(const std::vector<Operand>& operands, const std::vector<Stage>& stages,
           const std::vector<Tensor>& results, const std::vector<Var>& symbols = {});

  [[nodiscard]] const std::vector<Var>& symbols() const { return symbols_; }
  [[nodiscard]] const std::vector<Operand>& operands() const { return operands_; }
  [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
  [[nodiscard]] const std::vector<Tensor>& results() const { return results_; }

  /// The canonical text: shapes, strides, types, layout freedom and formulas.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// The SHA-256 of `text`, in hexadecimal.
  [[nodiscard]] const std::string& key() const { return key_; }

  /// Arithmetic operations on elements, for the given values of the symbols.
  [[nodiscard]] double flops(std::span<const int64_t> sizes = {}) const;

 private:
  std::vector<Var> symbols_;
  std::vector<Operand> operands_;
  std::vector<Stage> stages_;
  std::vector<Tensor> results_;
  std::string text_;
  std::string key_;
};

}  // namespace hone
