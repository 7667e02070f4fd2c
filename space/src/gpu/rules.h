#pragma once
// The rules for one group on a GPU. One that returns a loop leaves room there for earlier groups.
#include <optional>

#include "gpu/threads.h"

namespace hone {

/// What a block computes of a group that is not computed whole.
struct BlockPart {
  LoopRef loop;
  std::vector<int64_t> shape;
  int64_t threads;
};

struct Blocks {
  TaskLoop loop;
  int64_t threads;
};

/// A thread for each element, or for each few of them, which does its whole reduction.
void schedule_elements(Schedule& schedule, const Sizer& size, const Group& group);
/// The same with nothing to decide, for any stage at all.
void schedule_plainly(Schedule& schedule, const Sizer& size, const Stage& stage);

/// A block for each row, or each few, if threads should share a reduction or its result.
std::optional<Blocks> schedule_rows(Schedule& schedule, const Sizer& size, const Group& group);
/// Any group within another's blocks.
void schedule_in_block(Schedule& schedule, const Sizer& size, const Group& group,
                       const BlockPart& part);
/// Leaves most of a reduction to a single value to earlier kernels.
void spread_total(Schedule& schedule, const Sizer& size, const Stage& total);

/// A stage that `is_sequential`: a thread for each of its independent rows, or else one block.
void schedule_sequence_on_gpu(Schedule& schedule, const Sizer& size, const Stage& stage);

/// A block for some queries of each head. Returns its loop over the blocks of keys.
Blocks schedule_online_softmax_on_gpu(Schedule& schedule, const Sizer& size, const Group& group,
                                      const OnlineSoftmaxStages& stages);

/// The same with the scores in registers. Returns false if it does not suit tensor cores, or the
/// decision is against them.
bool schedule_attention_on_tensor_cores(Schedule& schedule, const Sizer& size, const Group& group,
                                        const OnlineSoftmaxStages& stages, GpuInstructions allowed);
/// Where a few queries have many keys, it may leave those to several blocks, and schedule only what
/// combines their tuples. It then returns the stage that has those.
std::optional<std::string> split_keys(Schedule& schedule, const Sizer& size, const Group& group,
                                      const OnlineSoftmaxStages& stages);

/// Whether each factor of `core` is used for several of its elements, as in a matrix product.
bool is_tiled_product(const Sizer& size, const Stage& core);
/// Tiles in shared memory and in registers, on tensor cores if it can. `part` is none for a group
/// that is computed whole.
std::optional<Blocks> schedule_product(Schedule& schedule, const Sizer& whole, Group group,
                                       const std::optional<BlockPart>& part,
                                       GpuInstructions allowed);
// Each of these may leave the sums of a product to a new stage, and schedule only what remains.
/// Returns whether it has.
bool schedule_by_three_products(Schedule& schedule, const Sizer& size, const Group& group,
                                GpuInstructions allowed);
/// For a product with too few tiles to fill the GPU. Returns the new stage, if there is one.
std::optional<std::string> split_sum(Schedule& schedule, const Sizer& size, const Group& group);

}  // namespace hone
