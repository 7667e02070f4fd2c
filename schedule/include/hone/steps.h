#pragma once
// The schedule primitives. Each is a struct listed in `Step`; recording, replay, JSON and printing
// follow from its name and fields. Stored traces hold these names, so none may change.
// Fields beyond the first `required_fields` are left out of a trace while they are empty.
// Give one to `Schedule::apply`, which returns what its own `apply` does. That function, and all
// that HONE_FIELDS declares, are Hone's own and no promise.
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "hone/memory_scope.h"

/// Lists a step's fields, by name and by reference.
#define HONE_FIELDS(...)                                        \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  [[nodiscard]] auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }

namespace hone {

class ScheduleState;

/// A loop of a stage, written "t1.i0". A stage starts with one loop for each axis, of the same
/// name.
struct LoopRef {
  std::string stage;
  std::string name;
  bool operator==(const LoopRef&) const = default;
};

std::string to_string(const LoopRef& loop);

/// A choice that the search made, and may make differently. It changes nothing by itself: the steps
/// after it hold the values that followed from it.
struct Sample {
  static constexpr std::string_view name = "sample";
  std::string decision;          // the same wherever the space makes this choice
  std::vector<int64_t> options;  // neighbours are alike
  int64_t value = 0;
  HONE_FIELDS(decision, options, value)
  void apply(ScheduleState& state) const;
};

/// How the short last tile of a split is run.
enum class Tail : uint8_t {
  Clamp,  // by the same code, with a shorter inner loop or masked lanes
  Peel,   // by a copy of the code, so that the inner extent is constant in both
};

/// Splits a loop `i0` into `i0o` and `i0i`, or `row` into `row.outer` and `row.inner`. The inner
/// has at most `factor` iterations.
///   for i < n: s   ->   for io < ceil(n / f): for ii < min(f, n - io * f): s
struct Split {
  static constexpr std::string_view name = "split";
  LoopRef loop;
  int64_t factor = 1;
  Tail tail = Tail::Clamp;
  HONE_FIELDS(loop, factor, tail)
  std::pair<LoopRef, LoopRef> apply(ScheduleState& state) const;
};

/// Joins adjacent loops into one.
///   for i < m: for j < n: s   ->   for i_j < m * n: s
struct Fuse {
  static constexpr std::string_view name = "fuse";
  std::vector<LoopRef> loops;
  HONE_FIELDS(loops)
  LoopRef apply(ScheduleState& state) const;
};

/// Puts loops of one stage in the given order, in the places that they held.
/// Unless a split divides evenly, its inner loop stays inside the outer, on which it depends.
struct Reorder {
  static constexpr std::string_view name = "reorder";
  std::vector<LoopRef> loops;
  HONE_FIELDS(loops)
  void apply(ScheduleState& state) const;
};

/// Shares a loop's iterations among threads.
struct Parallel {
  static constexpr std::string_view name = "parallel";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Runs a stage's innermost loop as the lanes of one vector.
struct Vectorize {
  static constexpr std::string_view name = "vectorize";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Repeats a loop's body once for each iteration.
struct Unroll {
  static constexpr std::string_view name = "unroll";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Runs `loop`, and the unrolled or vectorized loops inside it, as instructions from the target's
/// table. `loop` is a step of a sum, or the innermost loop of a copy.
/// - A CPU's dot products take a few steps of a sum, as many as the row says: four, of bytes. One
///   operand is contiguous along the sum, and the other is packed as [..., lane, steps].
/// - A GPU's tensor cores take 32 bytes' worth of steps, of 8-bit, 16-bit or TF32 products.
/// - A GPU's shuffles take four steps of a sum or a maximum that `Replicate` has given four copies.
/// - A GPU's asynchronous copies take 4, 8 or 16 bytes from global to shared memory.
///
/// With no `instruction`, it takes the quickest that match, and if none does, the loop is merely
/// unrolled, or as a copy vectorized. With one, loops that differ from it are refused when they are
/// lowered for a target. `loads` then names, for each operand that the instruction takes in
/// registers, the one that brings it there; where that is missing or empty, plain loads do, unless
/// it lies there already. A loop of one iteration is left plain.
struct Tensorize {
  static constexpr std::string_view name = "tensorize";
  static constexpr size_t required_fields = 1;
  LoopRef loop;
  std::string instruction{};
  std::vector<std::string> loads{};
  HONE_FIELDS(loop, instruction, loads)
  void apply(ScheduleState& state) const;
};

/// Replaces each read of a stage by its formula.
struct Inline {
  static constexpr std::string_view name = "inline";
  std::string stage;
  HONE_FIELDS(stage)
  void apply(ScheduleState& state) const;
};

/// Computes, in each iteration of `loop`, just the part of `stage` that the iteration reads.
struct ComputeAt {
  static constexpr std::string_view name = "compute_at";
  std::string stage;
  LoopRef loop;
  HONE_FIELDS(stage, loop)
  void apply(ScheduleState& state) const;
};

/// One dimension of a packed tensor: the source's index along `dim`, divided by `block`, and
/// wrapped at the next larger block of the same `dim`. So [k, n] in panels of 16 columns is
/// {{1, 16}, {0, 1}, {1, 1}}: [n / 16, k, n % 16]. Partial blocks are padded with zeros.
struct PackedDim {
  int64_t dim = 0;
  int64_t block = 1;
  bool operator==(const PackedDim&) const = default;
};
using Layout = std::vector<PackedDim>;

/// Makes `stage` read `tensor` through a packed copy. Returns the new stage that makes the copy.
struct CacheRead {
  static constexpr std::string_view name = "cache_read";
  std::string stage;
  std::string tensor;
  Layout layout;
  HONE_FIELDS(stage, tensor, layout)
  std::string apply(ScheduleState& state) const;
};

/// A `CacheRead` of a layout-free operand whose copy is made once, while weights are prepared.
struct RewriteLayout {
  static constexpr std::string_view name = "rewrite_layout";
  std::string stage;
  std::string tensor;
  Layout layout;
  HONE_FIELDS(stage, tensor, layout)
  std::string apply(ScheduleState& state) const;
};

/// Makes a reduction accumulate in a local tile, in registers if its loops are unrolled or
/// vectorized, for the duration of `loop`, and write the tile back afterwards.
struct CacheWrite {
  static constexpr std::string_view name = "cache_write";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Turns a reduction axis into `factor` interleaved partial results, which can be vector lanes or
/// threads. Returns the new stage that holds them along its last axis.
///   t[i] = sum(k) v(k)   ->   p[i, j] = sum(k) v(k * f + j);  t[i] = sum(j) p[i, j]
/// With a `run`, each takes that many neighbouring terms at a time, along a last reduced axis.
struct FactorReduction {
  static constexpr std::string_view name = "factor_reduction";
  static constexpr size_t required_fields = 2;
  LoopRef loop;
  int64_t factor = 1;
  int64_t run = 0;
  HONE_FIELDS(loop, factor, run)
  std::string apply(ScheduleState& state) const;
};

/// Each iteration of `loop` asks for `lines` cache lines of `tensor`, `distance` elements beyond
/// the first that it reads; or of an update's own tensor, at what is written so many writes later.
struct PrefetchAhead {
  static constexpr std::string_view name = "prefetch";
  LoopRef loop;
  std::string tensor;
  int64_t distance = 0;
  int64_t lines = 1;
  HONE_FIELDS(loop, tensor, distance, lines)
  void apply(ScheduleState& state) const;
};

/// Spreads requests for the next panel of `tensor` evenly over the time for which this one is in
/// use, so that memory and arithmetic overlap. A panel is what `loop` and those around it move
/// through, up to the loops that read it again; the next is taken to follow it in memory.
struct PrefetchNext {
  static constexpr std::string_view name = "prefetch_next";
  LoopRef loop;
  std::string tensor;
  HONE_FIELDS(loop, tensor)
  void apply(ScheduleState& state) const;
};

/// Gives `loop` a second body without the guards of padding, for the iterations that need none.
struct Specialize {
  static constexpr std::string_view name = "specialize";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// The stages that `Winograd` adds, in order. `p` counts the tiles of all images, row by row, and
/// `u` and `v` the points at which a tile is evaluated, down and across.
struct WinogradStages {
  std::string filters;      // [u, v, c, k], prepared with the weights
  std::string half_images;  // [p, s, u, c]: each column `s` of a tile, transformed
  std::string images;       // [p, u, v, c]
  std::string products;     // [u, v, p, k], summed over c
  std::string half_sums;    // [p, v, r, k]: transformed back to the rows `r` of a tile

  // The guard, with each filter scaled so that its greatest weight is 1. Integers have none.
  std::string peaks;   // [p]: the magnitude that a tile's rounding errors follow
  std::string floors;  // [p, c]: at most the sum of the magnitudes in any of a tile's windows
  std::string terms;   // [p, k]: at most the sum of the magnitudes of any result's terms
  std::string doubts;  // [p, k]: whether the errors could be large beside those terms
  std::string direct;  // the stage's old formula, which is read where there is doubt
  HONE_FIELDS(filters, half_images, images, products, half_sums, peaks, floors, terms, doubts,
              direct)
};

/// Computes a 3x3 convolution by Winograd's F(2,3) or F(4,3), in square tiles that are `tile` wide.
/// That takes 2.25 or 4 times fewer multiplications, but mixes all of a tile's inputs. So a tile
/// with a NaN, an infinity, or an input far beyond some result's own terms takes the direct sum.
/// On a CPU, compute that at a loop of its reader: it then runs only where it is needed.
/// The stage must be
///   t[..., h, w, k] = sum(c, r, s) image(..., h + r, w + s, c) * filter(k, c, r, s)
/// with a filter that reads only layout-free operands. If the sums are later compared or rounded,
/// every tile takes the direct sum. A convolution of bytes goes by F(2,3) in 16 bits, and is exact.
struct Winograd {
  static constexpr std::string_view name = "winograd";
  std::string stage;
  int64_t tile = 2;
  HONE_FIELDS(stage, tile)
  WinogradStages apply(ScheduleState& state) const;
};

/// Shares a stage's outermost loop among the blocks of a GPU. A stage that is computed at that loop
/// lies in shared memory, or in registers if no thread reads what another wrote, unless `StoreIn`
/// says which.
struct BindBlocks {
  static constexpr std::string_view name = "bind_blocks";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Shares a loop's iterations among the threads of a GPU block.
struct BindThreads {
  static constexpr std::string_view name = "bind_threads";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Lets a stage's loops run past its bounds, so that every tile is whole and tails are predicated.
/// The extent of each axis, then of each reduced axis, is rounded up to its one of `multiples`.
/// A stage that is computed in a loop also covers whatever its readers' padding reaches, with
/// zeros.
struct Pad {
  static constexpr std::string_view name = "pad";
  std::string stage;
  std::vector<int64_t> multiples;
  HONE_FIELDS(stage, multiples)
  void apply(ScheduleState& state) const;
};

/// Makes the left (0) or right (1) factor of a sum of products a stage of its own, and returns it.
/// It has a dimension for each of `axes`, which are all that the factor uses. A widening cast stays
/// with the product.
///   t[i, j] = sum(k, r) x[i + r, k] * w[j, k, r]   ->   a[i, r, k] = x[i + r, k];  t = sum(a * w)
struct CacheFactor {
  static constexpr std::string_view name = "cache_factor";
  std::string stage;
  int64_t factor = 0;
  std::vector<std::string> axes;
  HONE_FIELDS(stage, factor, axes)
  std::string apply(ScheduleState& state) const;
};

/// Leaves a gap after each row of a stage in scratch memory, so that rows start in different banks.
struct SpaceRows {
  static constexpr std::string_view name = "space_rows";
  std::string stage;
  int64_t gap = 0;  // in elements
  HONE_FIELDS(stage, gap)
  void apply(ScheduleState& state) const;
};

/// Keeps a stage that is computed at a loop in a GPU block's shared memory, or in registers. If it
/// cannot lie there, lowering for a target refuses, and says why.
struct StoreIn {
  static constexpr std::string_view name = "store_in";
  std::string stage;
  MemoryScope scope = MemoryScope::Shared;
  HONE_FIELDS(stage, scope)
  void apply(ScheduleState& state) const;
};

/// Computes the stages at `loop` `depth - 1` iterations ahead, into a ring of `depth` copies of
/// their memory. Asynchronous copies are waited for only when their iteration comes.
struct Pipeline {
  static constexpr std::string_view name = "pipeline";
  LoopRef loop;
  int64_t depth = 2;
  HONE_FIELDS(loop, depth)
  void apply(ScheduleState& state) const;
};

/// A `Pipeline` of depth 2.
struct DoubleBuffer {
  static constexpr std::string_view name = "double_buffer";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Hands the pattern that ends in `stage` to a backend's library. See docs/offload.md.
struct Offload {
  static constexpr std::string_view name = "offload";
  std::string stage;
  std::string pattern;
  std::string backend;
  HONE_FIELDS(stage, pattern, backend)
  void apply(ScheduleState& state) const;
};

/// The stages that `OnlineSoftmax` adds, in order. `b` counts the blocks of keys, `r` the keys in
/// one, and `rows` stands for the axes of the batch, the heads and the queries.
struct OnlineSoftmaxStages {
  std::string keys, values;  // [b, ..., r, ...], with zeros after the last key
  std::string dots;          // [b, rows, r]: the first product
  std::string scores;        // [b, rows, r], scaled and masked
  std::string maxima;        // [b, rows]
  std::string powers;        // [b, rows, r] = exp(scores - maxima)
  std::string totals;        // [b, rows]: their sums
  std::string mixes;         // [b, rows, e]: the second product
  std::string running;       // [rows, e]: tuples of a maximum, a total and a mix, reduced over b
  HONE_FIELDS(keys, values, dots, scores, maxima, powers, totals, mixes, running)
};

/// Computes attention for `block` keys at a time, so that no row of scores is ever stored whole.
/// `stage` is the second product, and becomes the final division.
///   t[i, e] = sum(j) softmax(score[i, j]) * v[j, e]
///     ->   running[i, e] = reduce(b) (maxima[b, i], totals[b, i], mixes[b, i, e]);  t = mix /
///     total
/// The combiner rescales both sides to the larger maximum. Compute the stages of a block at the
/// loop over `b`: lowering then skips the blocks that a causal mask or a window hides from a whole
/// tile.
struct OnlineSoftmax {
  static constexpr std::string_view name = "online_softmax";
  std::string stage;
  int64_t block = 1;
  HONE_FIELDS(stage, block)
  OnlineSoftmaxStages apply(ScheduleState& state) const;
};

/// Finds a mean and a variance in one pass over memory. `stage` sums the squared deviations from a
/// mean. Each block of `block` steps of its first reduced axis is summed, and then, while it is
/// still in cache, so are its deviations from a centre of its own. Returns the new stage that holds
/// these for each block, along its first axis. The result is as exact as that of two passes.
struct OnePassVariance {
  static constexpr std::string_view name = "one_pass_variance";
  std::string stage;
  int64_t block = 1;
  HONE_FIELDS(stage, block)
  std::string apply(ScheduleState& state) const;
};

/// Makes `stage` read a tensor of bytes through a copy in 16 bits, so that each is widened only
/// once. Returns the new stage that makes the copy.
struct Widen {
  static constexpr std::string_view name = "widen";
  std::string stage;
  std::string tensor;
  HONE_FIELDS(stage, tensor)
  std::string apply(ScheduleState& state) const;
};

/// Makes one axis of several neighbouring ones of a stage, or of reduced ones in any order. Unlike
/// `Fuse`, it changes the formula, so a tile of the new axis needs no more than a tile of its
/// factors. The stage's axes are named anew.
///   t[h, w, c] = v(h, w, c)   ->   t[p, c] = v(p / W, p % W, c)
struct JoinAxes {
  static constexpr std::string_view name = "join_axes";
  std::vector<LoopRef> loops;
  HONE_FIELDS(loops)
  void apply(ScheduleState& state) const;
};

/// Computes a stage in another order along one axis, in a new stage that it returns. Tensor cores
/// give each of four threads in turn a pair of columns; in this order, each thread's pairs are
/// `run` neighbours, which it can store at once.
struct Interleave {
  static constexpr std::string_view name = "interleave";
  LoopRef loop;
  int64_t run = 2;
  HONE_FIELDS(loop, run)
  std::string apply(ScheduleState& state) const;
};

/// Cuts a reduction axis into parts of `length` terms, for different blocks of a GPU. Returns the
/// new stage that holds their results along its first axis. Those are combined in order, so the
/// result is the same in every run.
///   t[i] = sum(k) v(k)   ->   p[j, i] = sum(k < length) v(j * length + k);  t[i] = sum(j) p[j, i]
struct SplitReduction {
  static constexpr std::string_view name = "split_reduction";
  LoopRef loop;
  int64_t length = 1;
  HONE_FIELDS(loop, length)
  std::string apply(ScheduleState& state) const;
};

/// Gives a stage a last axis of `copies` equal values, so that each of several threads can hold its
/// own. Along a reader's last axis, each `run` of elements reads the next copy.
struct Replicate {
  static constexpr std::string_view name = "replicate";
  std::string stage;
  int64_t copies = 1;
  int64_t run = 1;
  HONE_FIELDS(stage, copies, run)
  void apply(ScheduleState& state) const;
};

/// The stages that `ThreeProducts` adds.
struct ThreeProductsStages {
  std::string left, right;  // each factor's source, in a high and a low part
  std::string sums;
  std::string doubts;  // whether a sum is not finite
  std::string direct;  // the stage's old formula, which is read where there is doubt
  HONE_FIELDS(left, right, sums, doubts, direct)
};

/// Computes a product of floats by three of TF32, which tensor cores take: the factors' high parts
/// with each other, and each with the other's low part. An element that is not finite, or so small
/// that its low part would be lost, sends the results that it reaches to the direct sum. Compute
/// `doubts` and `direct` within a thread of their reader, and the latter runs only there.
/// It refuses sums that are later compared or rounded.
struct ThreeProducts {
  static constexpr std::string_view name = "three_products";
  std::string stage;
  HONE_FIELDS(stage)
  ThreeProductsStages apply(ScheduleState& state) const;
};

/// Keeps a stage in a GPU block's shared memory, in panels whose rows have 32, 64 or 128 `bytes`.
/// The chunks of each row change places, so that a column of them lies in different banks.
struct Swizzle {
  static constexpr std::string_view name = "swizzle";
  std::string stage;
  int64_t bytes = 128;
  HONE_FIELDS(stage, bytes)
  void apply(ScheduleState& state) const;
};

/// Has a GPU's copy engine fetch a padded stage that is swizzled by 128 bytes, in place of its
/// loops. The stage must only move elements: rows of a tensor, or the pixels under one tap of a
/// convolution, along an axis that `JoinAxes` made. One more warp starts the copies, and runs as
/// far ahead of the others as the depth of the loop's `Pipeline`.
struct BulkCopy {
  static constexpr std::string_view name = "bulk_copy";
  std::string stage;
  HONE_FIELDS(stage)
  void apply(ScheduleState& state) const;
};

/// Launches at most so many `blocks` for a loop that is bound to them, which take its iterations in
/// turn. A block can then fetch for its next iteration while it finishes this one.
struct Persist {
  static constexpr std::string_view name = "persist";
  LoopRef loop;
  int64_t blocks = 1;
  HONE_FIELDS(loop, blocks)
  void apply(ScheduleState& state) const;
};

/// Lets the kernel of a loop that is bound to blocks start while the one before it still runs. It
/// waits for that one before it touches global memory.
struct LaunchEarly {
  static constexpr std::string_view name = "launch_early";
  LoopRef loop;
  HONE_FIELDS(loop)
  void apply(ScheduleState& state) const;
};

/// Later releases may add to these.
using Step =
    std::variant<Sample, Split, Fuse, Reorder, Parallel, Vectorize, Unroll, Inline, ComputeAt,
                 CacheRead, RewriteLayout, CacheWrite, FactorReduction, PrefetchAhead, Tensorize,
                 PrefetchNext, Specialize, Winograd, BindBlocks, BindThreads, Pad, CacheFactor,
                 SpaceRows, DoubleBuffer, Offload, OnlineSoftmax, OnePassVariance, StoreIn,
                 Pipeline, Widen, JoinAxes, Interleave, SplitReduction, Replicate, ThreeProducts,
                 Swizzle, BulkCopy, Persist, LaunchEarly>;

}  // namespace hone

#undef HONE_FIELDS
