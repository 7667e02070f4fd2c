#pragma once
#include <span>
#include <vector>

#include "hone/runtime/manifest.h"
#include "hone/runtime/model.h"

namespace hone {

/// A manifest's formulas, evaluated for the shapes of some inputs.
class Binding {
 public:
  struct Call {
    /// For each argument, from the start of its input or output, of the weights or of the arena.
    std::vector<int64_t> offsets;
    std::vector<int64_t> symbols;
  };

  explicit Binding(const Manifest& manifest);

  /// Throws Error, naming the input, if they do not fit. It allocates only the first time.
  void bind(std::span<const TensorView> inputs);
  /// Throws Error unless `outputs` have the bound types and shapes.
  void check_outputs(std::span<const TensorView> outputs) const;

  [[nodiscard]] const std::vector<std::vector<int64_t>>& output_shapes() const {
    return output_shapes_;
  }
  [[nodiscard]] int64_t arena_bytes() const { return arena_bytes_; }
  [[nodiscard]] const std::vector<Call>& calls() const { return calls_; }

 private:
  void read_symbols(std::span<const TensorView> inputs);
  void check_extents(std::span<const TensorView> inputs) const;
  void evaluate_all();
  void evaluate(const std::vector<Formula>& formulas, std::vector<int64_t>& values) const;

  const Manifest* manifest_;
  std::vector<int64_t> symbols_;
  /// The input that gave each symbol its value.
  std::vector<const Manifest::Port*> sources_;
  /// Whether the members below are those for `symbols_`.
  bool current_ = false;
  std::vector<std::vector<int64_t>> output_shapes_;
  std::vector<int64_t> slot_offsets_;
  int64_t arena_bytes_ = 0;
  std::vector<Call> calls_;
};

}  // namespace hone
