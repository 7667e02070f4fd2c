#pragma once
// How the tiles of a product's factors come to lie in shared memory.
#include "gpu/instructions.h"

namespace hone {

struct FactorTile {
  FactorPlace place;
  /// Of what one step needs, along each axis of its stage.
  std::vector<int64_t> shape;
  int64_t bytes = 0;
};

/// Gives the factor of one side a stage, in the order in which shared memory will hold it.
FactorTile cache_factor(Schedule& schedule, const Sizer& size, const Stage& core,
                        const ProductTiles& tiles, const ProductSide& side);

class Fetcher {
 public:
  /// Decides whether the copy engine fetches `factors`, which it does for all or for none.
  Fetcher(Schedule& schedule, const Sizer& size, const Stage& core, const ProductTiles& tiles,
          GpuInstructions allowed, const std::vector<FactorTile>& factors);

  [[nodiscard]] bool is_in_bulk() const { return is_in_bulk_; }
  void fetch(const FactorTile& factor, const LoopRef& loop);
  /// Decides how far ahead the fetches at `loop` run, which take `bytes` in each of its `steps`.
  /// `room` is the shared memory that they may take in all.
  void pipeline(const LoopRef& loop, int64_t steps, int64_t bytes, int64_t room);

 private:
  void lay_out(const Stage& copy, const std::vector<int64_t>& tile);
  void fetch_by_threads(const Stage& copy, const std::vector<int64_t>& tile);

  Schedule& schedule_;
  const Sizer& size_;
  const Stage& core_;
  const ProductTiles& tiles_;
  GpuInstructions allowed_;
  bool is_in_bulk_ = false;
};

}  // namespace hone
