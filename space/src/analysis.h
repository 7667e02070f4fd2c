#pragma once
// What the rules read off a stage's formula.
#include <optional>
#include <unordered_map>
#include <vector>

#include "hone/schedule/state.h"
#include "hone/space.h"

namespace hone {

/// Puts numbers to extents and strides, with each symbol at its typical size.
class Sizer {
 public:
  Sizer(const Workload& workload, const SpaceContext& context)
      : workload_(&workload), context_(&context), sizes_(context.sizes) {}

  [[nodiscard]] const SpaceContext& context() const { return *context_; }
  [[nodiscard]] const Target& target() const { return context_->target; }
  [[nodiscard]] int64_t operator()(const Expr& extent) const;
  /// For a stage that is computed a part at a time, of which `axis` has `extent` elements.
  [[nodiscard]] Sizer narrowed(const Var& axis, int64_t extent) const;
  /// With every symbol at `size`, for the decisions that all bands of sizes must share. The default
  /// is a multiple of most tiles.
  [[nodiscard]] Sizer for_all_bands(int64_t size = 96) const;
  /// For a group of scans, which are computed a step at a time.
  [[nodiscard]] Sizer for_one_step(const Group& group) const;
  [[nodiscard]] int64_t extent(const Var& axis) const;
  [[nodiscard]] double volume(const std::vector<Var>& axes) const;
  /// How often the stage's formula is evaluated.
  [[nodiscard]] double iterations(const Stage& stage) const;
  [[nodiscard]] double bytes(const Tensor& tensor) const;
  /// In elements. None if the address is not linear in `axis`.
  [[nodiscard]] std::optional<int64_t> stride(const Load& load, const Var& axis) const;
  /// Whether a vector of `lanes` along `axis` is neither contiguous in `load` nor one element of
  /// it.
  [[nodiscard]] bool gathers(const Load& load, const Var& axis, int64_t lanes) const;
  /// The elements of the widest type in the formula that fit a vector, or fewer if that keeps a
  /// vector within one block of an index such as `axis / 8`.
  [[nodiscard]] int64_t lanes(const Stage& stage, const Var& axis) const;

 private:
  const Workload* workload_;
  const SpaceContext* context_;
  std::vector<int64_t> sizes_;
  std::unordered_map<Var, int64_t> narrowed_;
};

/// The dimension that is indexed by exactly `axis`, if no other uses it.
std::optional<int64_t> dimension_of(const Load& load, const Var& axis);

/// Samples among `options`, favouring those of low estimated cost. The cheapest is the default.
int64_t sample_by_cost(Schedule& schedule, const std::string& decision,
                       const std::vector<int64_t>& options,
                       const std::function<double(int64_t)>& cost);

/// Whether it chooses by position, as padding does.
bool has_guards(const Expr& value);

int64_t product_of(const std::vector<int64_t>& factors);

LoopRef loop_of(const Stage& stage, const Var& axis);

/// Names a decision about a stage.
std::string decision_of(const Stage& stage, std::string_view what);

}  // namespace hone
