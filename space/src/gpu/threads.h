#pragma once
// Ways to share a stage's elements among threads, which the GPU's rules have in common.
#include "groups.h"
#include "hone/target/gpu_facts.h"

namespace hone {

/// The powers of two from `least` to `most`; `least` alone if that is larger.
std::vector<int64_t> powers_of_two(int64_t least, int64_t most);
/// The least power of two that is at least `value`.
int64_t power_above(int64_t value);

/// Chooses among `options`, with the nearest to `preferred` as the default.
int64_t sample_near(Schedule& schedule, const std::string& decision,
                    const std::vector<int64_t>& options, int64_t preferred);
/// What a default may take. More would leave few blocks on a multiprocessor, and not every GPU that
/// runs the target's code has it.
int64_t usual_shared_bytes(const Sizer& size);
/// The counts of threads, up to `most`, that a block may have on the target.
std::vector<int64_t> block_sizes(const Sizer& size, int64_t most);
int64_t sample_threads(Schedule& schedule, const Sizer& size, const Stage& stage,
                       int64_t preferred);

/// Pads a stage that is computed within a block, so that its extents there are constant.
void keep_tiles_whole(Schedule& schedule, const std::string& stage);

/// The loops of a stage whose elements a block's threads take in turn.
struct Turns {
  LoopRef turn, thread;
};
/// Joins `loops`, which are adjacent, and gives `threads` of their iterations at a time to the
/// block's threads.
Turns take_turns(Schedule& schedule, const Loops& loops, int64_t threads);
/// The same over the whole GPU, so that the turns are blocks. Returns the loop over threads.
LoopRef one_thread_each(Schedule& schedule, const Loops& loops, int64_t threads);

/// Pads the head and cuts it into blocks of `shape`. Leaves the loops within a block in `loops`.
TaskLoop cut_into_blocks(Schedule& schedule, const Sizer& size, const Stage& head,
                         const std::vector<int64_t>& shape, Loops& loops);

/// Whether the largest operand of `value` is contiguous along `axis`.
bool runs_along(const Sizer& size, const Expr& value, const Var& axis);

}  // namespace hone
