#include "instruction_match.h"

#include <algorithm>
#include <utility>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/lower/lanes.h"

namespace hone {
namespace {

/// `outermost`, and the loops inside it that are not rolled.
std::vector<const For*> loops_from(const For& outermost) {
  std::vector<const For*> loops{&outermost};
  while (const auto* inner = loops.back()->body.as<For>()) {
    require(inner->kind == LoopKind::Unrolled || inner->kind == LoopKind::Vectorized ||
                inner->kind == LoopKind::Tensorized,
            "loop {} within it is {}; unroll or vectorize that", inner->var, inner->kind);
    loops.push_back(inner);
  }
  return loops;
}

std::vector<bool> users_of(const Var& var, const std::vector<Load>& elements) {
  std::vector<bool> users;
  users.reserve(elements.size());
  for (const Load& element : elements) users.push_back(depends_on(element, var));
  return users;
}

Stmt unrolled_over(const std::vector<Var>& loops, Stmt body) {
  for (size_t i = loops.size(); i-- > 0;) body = For{loops[i], LoopKind::Unrolled, body};
  return body;
}

MemoryScope scope_of(const Tensor& tensor, const InstructionSite& site) {
  const auto found = site.allocations.find(tensor);
  return found == site.allocations.end() ? MemoryScope::Global : found->second.scope;
}

bool uses_any_of(const Expr& expr, const Expr& other) {
  return std::ranges::any_of(variables_in(other), [&](const Var& var) { return uses(expr, var); });
}

// In these two, `slot` is a sum of digits.

/// Each thread must have computed just the elements that it passes, and in whole words.
void require_own(const Load& element, const Expr& thread, const Expr& slot,
                 const InstructionSite& site) {
  const std::optional<IndexMap>& map = site.allocations.at(element.tensor).map;
  require(map && map->owner && simplify(map->at(*map->owner, element.indices) - thread) == 0,
          "the threads that pass {} do not have it in their own registers", element.tensor.name());
  const int64_t packed = word_bytes / size_of(element.tensor.type());
  const Expr word = simplify(map->at(map->slot, element.indices) - slot % packed);
  require(
      packed <= 1 || (simplify(word % packed) == 0 && !uses_any_of(word, simplify(slot % packed))),
      "the elements of {} that share a register are not neighbours", element.tensor.name());
}

/// A tile's rows must be neighbours in their panel, from one at which the swizzle starts again.
void require_tile(Load element, const OperandLayout& layout, const Expr& slot,
                  const InstructionSite& site) {
  const Tensor& tensor = element.tensor;
  const auto allocation = site.allocations.find(tensor);
  const int64_t size = size_of(tensor.type());
  const int64_t pitch = layout.swizzle / size;
  require(allocation != site.allocations.end() && allocation->second.swizzle == layout.swizzle &&
              tensor.is_dense() && tensor.shape().back() == pitch,
          "{} must be swizzled by {} bytes", tensor.name(), layout.swizzle);
  const Expr column =
      simplify(std::exchange(element.indices.back(), 0) - slot % layout.row_length());
  const Expr rows = simplify(tensor.offset(element.indices) - slot / layout.row_length() * pitch);
  require(!uses_any_of(column, slot) && !uses_any_of(rows, slot) &&
              simplify(column * size % widest_access_bytes) == 0 &&
              simplify(rows % (8 * pitch)) == 0,
          "the part of {} that it takes is no aligned tile", tensor.name());
}

/// The lane or slot number with those of `digits` that are `chosen`, for the element at `indices`.
Expr number_of(const Indices& indices, const std::vector<Digit>& digits,
               const std::function<bool(const Digit&)>& chosen) {
  Expr number = 0;
  for (const Digit& digit : digits) {
    if (chosen(digit))
      number = number * digit.count + indices[digit.dim] / digit.stride % digit.count;
  }
  return number;
}

/// `number` as a sum over a new variable for each digit, whose value goes into `values`.
Expr in_digits(const Expr& number, const std::vector<Digit>& digits, Substitution& values) {
  const Indices parts = digits_of(number, digits);
  Expr sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const Var digit("digit", digits[i].count);
    values.emplace(digit, parts[i]);
    sum = sum * digits[i].count + digit;
  }
  return sum;
}

Expr with_values(const Expr& index, const Substitution& values) {
  const Expr replaced = values.empty() ? index : substitute(index, values);
  return replaced.is(index) ? index : simplify(replaced);
}

bool has_constant_extent(const Var& loop) { return loop.extent().as_int().has_value(); }

}  // namespace

const Store& store_in(const For& loop) {
  const auto* store = loops_from(loop).back()->body.as<Store>();
  require(store != nullptr, "it holds a guard or several statements, and not one store");
  return *store;
}

InstructionMatch::InstructionMatch(const Instruction& row, const For& loop,
                                   const std::vector<Load>& loads)
    : row_(&row), formal_(row.elements()), actual_(loads) {
  const Store& store = store_in(loop);
  actual_.insert(actual_.begin(), {store.tensor, store.indices});
  for (const auto* list : {&row.formula().reduced, &row.formula().axes}) {
    for (const Var& var : *list) axes_.push_back({.var = var, .share = row.share_of(var)});
  }
  const std::vector<const For*> loops = loops_from(loop);
  for (const For* inner : loops) {
    const std::vector<bool> users = users_of(inner->var, actual_);
    const auto axis = std::ranges::find_if(
        axes_, [&](const Axis& one) { return users_of(one.var, formal_) == users; });
    require(axis != axes_.end(), "none of its axes moves through the same operands as loop {}",
            inner->var);
    require(std::ranges::none_of(
                loops, [&](const For* other) { return uses(inner->var.extent(), other->var); }),
            "the extent of loop {} depends on another", inner->var);
    axis->loops.push_back(inner->var);
  }
  for (Axis& axis : axes_) cut_into_tiles(axis);
}

void InstructionMatch::cut_into_tiles(Axis& axis) const {
  const std::vector<Var>& loops = axis.loops;
  const Expr extent = loops.size() == 1 ? loops[0].extent() : element_count(extents_of(loops));
  // Only a CPU can mask lanes off.
  const bool may_be_short = row_->needs.device == DeviceKind::Cpu &&
                            (loops.size() == 1 || std::ranges::all_of(loops, has_constant_extent));
  require(may_be_short || (extent.as_int() && *extent.as_int() % axis.share == 0),
          "its axis {} takes {} iterations at a time, but the loops {} have {}", axis.var,
          axis.share, as_indices(loops), extent);
  axis.active = extent;
  if (extent.range().max <= axis.share) return;
  const int64_t most = (extent.range().max + axis.share - 1) / axis.share;
  const Var& tile = axis.tile.emplace(loops[0].name() + "_tile", most);
  axis.active = minimum(simplify(minimum(axis.share, extent - tile * axis.share)), axis.share);
}

double InstructionMatch::cycles() const {
  double cycles = row_->cycles;
  for (const Axis& axis : axes_) {
    if (axis.tile) cycles *= static_cast<double>(axis.tile->extent().range().max);
  }
  return cycles;
}

bool InstructionMatch::is_used_by(size_t operand, const Axis& axis) const {
  return depends_on(formal_[operand], axis.var);
}

const InstructionMatch::Axis& InstructionMatch::axis_of(size_t operand, size_t dim) const {
  return *std::ranges::find(axes_, formal_[operand].indices[dim], &Axis::var);
}

Stmt InstructionMatch::build(InstructionSite& site, const FragmentLoader& load) const {
  const int64_t threads = row_->threads();
  require(threads == 1 || (site.threads && site.threads->count() % threads == 0 &&
                           std::ranges::all_of(site.threads->loops, has_constant_extent)),
          "{} threads must reach it together, in thread loops of constant extents", threads);
  Intrinsic call{row_};
  std::vector<Stmt> statements;
  std::vector<Tensor> fragments;
  for (size_t operand = 0; operand < actual_.size(); ++operand) {
    Slice& slice = call.operands.emplace_back(slice_of(operand, site));
    if (operand == 0 || row_->operands[operand].scope != MemoryScope::Registers) {
      require_layout(operand, slice, site);
      continue;
    }
    if (is_held(operand, site)) continue;
    require(!row_->asynchronous, "{} must lie in registers already", slice.element.tensor.name());
    // Each fragment is loaded once, for all the instructions that use it.
    std::vector<Var> loops;
    for (size_t dim = 0; dim < formal_[operand].indices.size(); ++dim) {
      if (const auto& tile = axis_of(operand, dim).tile) loops.push_back(*tile);
    }
    loops.push_back(slice.slot);
    const auto [source, indices] = slice.element;
    const Tensor& fragment = fragments.emplace_back(
        source.alike(fmt::format("{}_fragment{}", source.name(), operand - 1), extents_of(loops)));
    site.allocations.emplace(fragment, Allocate{fragment, {}, MemoryScope::Registers});
    slice.element = {fragment, as_indices(loops)};
    const Stmt copy = unrolled_over(loops, Store{fragment, as_indices(loops), source(indices)});
    statements.push_back(load(operand, *copy.as<For>()));
  }
  std::vector<Var> tiles;
  for (const Axis& axis : axes_) {
    if (axis.tile) tiles.push_back(*axis.tile);
  }
  statements.push_back(unrolled_over(tiles, call));
  Stmt body = sequence(statements);
  for (const Tensor& fragment : fragments) body = Allocate{fragment, body, MemoryScope::Registers};
  return body;
}

// The result's layout says which thread, in which iteration of its loops, takes on each point of
// the formula. An operand's element for that point is whatever that thread would have read there.
Slice InstructionMatch::slice_of(size_t operand, const InstructionSite& site) const {
  const OperandLayout& result = row_->operands.front();
  const int64_t threads = row_->threads();
  const Expr thread = threads > 1 ? site.threads->thread() : 0;
  const Var slot("s", slots_passed(operand));

  // A warp's layouts take numbers apart again and again. The simplifier does that exactly only for
  // sums of digits, so those stand in until the end.
  const OperandLayout& layout = row_->operands[operand];
  const Load& formal = formal_[operand];
  Substitution digits;
  const Expr own_lane = in_digits(thread % threads, layout.lanes, digits);
  const bool is_intricate = threads > 1 || layout.slots.size() > 2;
  const Expr own_slot = is_intricate ? in_digits(slot, layout.slots, digits) : Expr(slot);
  const Indices own = layout.element(own_lane, own_slot, formal.indices.size());
  // The point's other axes stay free, and must drop out.
  Substitution point;
  for (size_t dim = 0; dim < own.size(); ++dim) point.emplace(axis_of(operand, dim).var, own[dim]);
  Indices in_result = formal_[0].indices;
  for (Expr& index : in_result) index = substitute(index, point);

  Substitution values;
  for (const Axis& axis : axes_) {
    if (!is_used_by(operand, axis) || axis.loops.empty()) continue;
    const auto is_along = [&](const Digit& digit) {
      return formal_[0].indices[digit.dim] == axis.var;
    };
    const Expr within =
        is_used_by(0, axis) ? number_of(in_result, result.slots, is_along) : point.at(axis.var);
    const Expr position = axis.tile ? *axis.tile * axis.share + within : within;
    values.merge(axis.loops.size() == 1 ? Substitution{{axis.loops[0], position}}
                                        : unflatten(position, axis.loops, extents_of(axis.loops)));
  }
  Load element = actual_[operand];
  if (operand > 0 && threads > 1) {
    require(loads_in(element.tensor(element.indices)).size() == 1,
            "the threads of a warp cannot read {} for one another", element);
    const Expr lane = number_of(in_result, result.lanes, [](const Digit&) { return true; });
    values.merge(site.threads->at(thread / threads * threads + lane));
  }
  for (Expr& index : element.indices) index = with_values(index, values);
  for (const Axis& axis : axes_) {
    require(!depends_on(element, axis.var), "{} differs between threads that must share it as {}",
            actual_[operand], formal);
  }
  if (layout.swizzle > 0) require_tile(element, layout, own_slot, site);
  if (is_held(operand, site))
    require_own(element, thread / threads * threads + own_lane, own_slot, site);
  for (Expr& index : element.indices) index = with_values(index, digits);
  return {slot, element};
}

bool InstructionMatch::is_held(size_t operand, const InstructionSite& site) const {
  return operand > 0 && row_->threads() > 1 &&
         scope_of(actual_[operand].tensor, site) == MemoryScope::Registers;
}

Expr InstructionMatch::slots_passed(size_t operand) const {
  const OperandLayout& layout = row_->operands[operand];
  const Axis& outermost = axis_of(operand, layout.slots.front().dim);
  if (outermost.active == outermost.share) return layout.slot_count();
  require(layout.slots.front().stride == 1, "it takes {} iterations of the loops {}, and no fewer",
          outermost.share, as_indices(outermost.loops));
  return outermost.active * (layout.slot_count() / outermost.share);
}

void InstructionMatch::require_layout(size_t operand, const Slice& slice,
                                      const InstructionSite& site) const {
  const auto& [slot, element] = slice;
  const MemoryScope scope = row_->operands[operand].scope;
  require(scope_of(element.tensor, site) == scope, "{} must lie in {}, and not in {}",
          element.tensor.name(), scope, scope_of(element.tensor, site));
  // Registers can be named in any order, unless several elements share one.
  if (scope == MemoryScope::Registers && size_of(element.tensor.type()) >= word_bytes) return;
  const auto allocation = site.allocations.find(element.tensor);
  require(allocation == site.allocations.end() || !allocation->second.map,
          "the elements of {} lie by an index map", element.tensor.name());
  if (row_->operands[operand].swizzle > 0) return;
  Expr moving = 0;  // the part of the offset that changes from slot to slot
  for (size_t dim = 0; dim < element.indices.size(); ++dim) {
    if (uses(element.indices[dim], slot))
      moving = moving + element.indices[dim] * element.tensor.strides()[dim];
  }
  require(slot.extent().range().max == 1 || constant_stride(simplify(moving), slot) == 1,
          "the elements {} for {} < {} do not lie side by side", element, slot, slot.extent());
  if (is_nibble(element.tensor.type())) {
    require(!site.written.contains(element.tensor) &&
                simplify(element.tensor.offset(slice.at(0).indices) % 2) == 0,
            "the elements {} for {} < {} are not whole bytes of an operand", element, slot,
            slot.extent());
  }
  if (row_->needs.device == DeviceKind::Cpu) return require_whole_groups(operand, slice);
  require(pack_start(element, slot).has_value(), "the elements {} for {} < {} are not aligned",
          element, slot, slot.extent());
}

// A slice can stop short only along its outermost axis. Along any other it reads on. That is
// harmless for lanes that are not written, and in a sum of products of integers, whose other factor
// is zero.
void InstructionMatch::require_whole_groups(size_t operand, const Slice& slice) const {
  const std::vector<Digit>& digits = row_->operands[operand].slots;
  for (const Digit& digit : std::span(digits).subspan(1)) {
    const Axis& axis = axis_of(operand, digit.dim);
    if (axis.active == axis.share) continue;
    const auto& [tensor, indices] = slice.element;
    bool is_safe = is_used_by(0, axis)
                       ? operand > 0
                       : !is_float(tensor.type()) &&
                             as_binary(row_->formula().value, BinaryOp::Mul) != nullptr;
    for (size_t dim = 0; dim < indices.size(); ++dim) {
      const auto moves = [&](const Var& loop) { return uses(actual_[operand].indices[dim], loop); };
      if (std::ranges::any_of(axis.loops, moves))
        is_safe = is_safe && can_prove(indices[dim] < tensor.dim(dim));
    }
    require(is_safe, "it reads {} of {} at a time, where the loops {} have only {}", axis.share,
            tensor.name(), as_indices(axis.loops), axis.active);
  }
}

}  // namespace hone
