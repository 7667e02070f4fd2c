#pragma once
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model_state.h"

namespace hone {

/// A run's inputs, and the values of the model's symbols, which start from their shapes.
class Binding {
 public:
  explicit Binding(const Model::State& model);

  /// See `Context::replace_default`.
  void replace_default(size_t index, const std::optional<TensorView>& value);
  /// Throws Error, naming the input, if they do not fit. It allocates only the first time.
  void bind(std::span<const TensorView> inputs);

  /// The model's inputs, and then those that have defaults.
  [[nodiscard]] const std::vector<TensorView>& inputs() const { return inputs_; }
  [[nodiscard]] const Manifest::Port& port(size_t input) const;
  [[nodiscard]] bool keeps_default(size_t input) const;
  [[nodiscard]] std::span<int64_t> symbols() { return symbols_; }
  [[nodiscard]] std::span<const std::string> names() const { return names_; }

  /// Throws Error, naming the input, if its shape does not agree with the symbols.
  void check(const program::Agree& step) const;
  /// Throws Error unless a tensor can have the shape.
  void evaluate_shape(const program::Deliver& output, std::vector<int64_t>& shape) const;
  /// An output's shape for these inputs, whose data is not read. Throws Error if that is needed.
  std::vector<int64_t> output_shape(size_t index);

 private:
  struct Replacement {
    DType type;
    std::vector<int64_t> shape;
    void* data;
    std::optional<Gaps> gaps;
    bool on_device;
  };

  void read_symbols();

  const Model::State& model_;
  const Manifest& manifest_;
  std::vector<std::optional<Replacement>> replacements_;
  std::vector<TensorView> inputs_;
  std::vector<std::string> names_;
  std::vector<int64_t> symbols_;
  /// The input that gave each symbol its value.
  std::vector<const Manifest::Port*> sources_;
};

/// Throws Error unless there is a tensor of the right type for each port. `role` is "input" or
/// "output".
void check_count_and_types(std::string_view role, const std::vector<Manifest::Port>& ports,
                           std::span<const TensorView> tensors);

/// "[2, 3]"
std::string shape_text(std::span<const int64_t> shape);

}  // namespace hone
