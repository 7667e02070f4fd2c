#include "nibbles.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/overloaded.h"
#include "hone/ir/accesses.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

Expr i32(const Expr& value) { return cast(DType::I32, value); }
Expr shift_left(const Expr& a, const Expr& count) {
  return binary(BinaryOp::ShiftLeft, a, i32(count));
}

/// The element of `type` that begins at `first_bit` of `word`.
Expr extract(DType type, const Expr& word, const Expr& first_bit = 0) {
  if (!is_unsigned(type))
    return binary(BinaryOp::ShiftRight, shift_left(word, simplify(28 - first_bit)), i32(28));
  const Expr low = first_bit == 0 ? word : binary(BinaryOp::ShiftRight, word, i32(first_bit));
  return binary(BinaryOp::BitAnd, low, i32(15));
}

/// Floats saturate, and integers wrap.
Expr convert(DType type, const Expr& value) {
  if (!is_float(value.type())) return extract(type, i32(value));
  const Expr whole = i32(cast(DType::I16, value));  // vectors saturate faster to a short type
  return minimum(maximum(whole, i32(identity(Reducer::Max, type))),
                 i32(identity(Reducer::Min, type)));
}

bool has_nibbles(const Stmt& body) {
  return contains(body, [](const Stmt& stmt) {
    bool found = false;
    for_each_expr(stmt, [&](const Expr& expr) {
      visit(expr, [&](const Expr& node) { found = found || is_nibble(node.type()); });
    });
    for_each_access(stmt, [&](const Load& element, bool /*writes*/) {
      found = found || is_nibble(element.tensor.type());
    });
    return found;
  });
}

bool is_parallel(const Stmt& stmt) {
  return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Parallel;
}

/// Fills `bytes` from `elements`, a chunk in each iteration of a loop of the kind `outer`.
Stmt packing_loops(const Tensor& bytes, const Tensor& elements, LoopKind outer) {
  const bool on_gpu = outer == LoopKind::GpuBlock;
  const int64_t chunk_bytes = on_gpu ? 64 : 4096;
  const Var chunk("chunk", simplify(ceil_div(bytes.dim(0), chunk_bytes)));
  const Var pair("pair", simplify(minimum(bytes.dim(0) - chunk * chunk_bytes, chunk_bytes)));
  const Expr byte = simplify(chunk * chunk_bytes + pair);
  const auto nibble = [&](const Expr& at) { return extract(DType::U4, i32(elements(at))); };
  const Expr second = 2 * byte + 1;
  const Expr has_second = equal(elements.dim(0) % 2, 0) || second < elements.dim(0);
  const Expr both = binary(BinaryOp::BitOr, nibble(2 * byte),
                           shift_left(select(has_second, nibble(second), i32(0)), 4));
  const Store store{bytes, {byte}, simplify(cast(DType::U8, both))};
  return For{chunk, outer, For{pair, on_gpu ? LoopKind::GpuThread : LoopKind::Serial, store}};
}

class NibbleLowerer {
 public:
  LoopNest run(LoopNest nest, const Target& target) {
    const Accesses accesses = accesses_of(nest.body);
    std::vector<Tensor> written;
    for (Tensor& buffer : nest.buffers) {
      if (!is_nibble(buffer.type())) continue;
      const Tensor bytes(buffer.name(), DType::U8, {ceil_div(buffer.span(), 2)});
      packed_.emplace(buffer, bytes);
      if (accesses.written.contains(buffer)) {
        require(buffer.span() == element_count(buffer.shape()),
                "{} holds 4-bit elements, so its strides may leave no gaps", buffer.name());
        written.push_back(buffer);
        unpack(buffer, buffer.name() + "_unpacked", {buffer.span()});
      }
      std::ranges::replace(nest.by_value, buffer, bytes);
      buffer = bytes;
    }
    nest.body = lower(nest.body);
    const LoopKind outer = target.is_gpu()                    ? LoopKind::GpuBlock
                           : contains(nest.body, is_parallel) ? LoopKind::Parallel
                                                              : LoopKind::Serial;
    for (const Tensor& buffer : written) {
      const Tensor& elements = unpacked_.at(buffer);
      const Stmt packing = packing_loops(packed_.at(buffer), elements, outer);
      nest.body = Allocate{elements, sequence({nest.body, packing})};
    }
    return nest;
  }

 private:
  const Tensor& unpack(const Tensor& tensor, const std::string& name, const Shape& shape,
                       const std::vector<Expr>& strides = {}) {
    const DType type = is_unsigned(tensor.type()) ? DType::U8 : DType::I8;
    return unpacked_.insert_or_assign(tensor, Tensor(name, type, shape, strides)).first->second;
  }

  /// The element itself, or the byte that holds it.
  Load place_of(const Tensor& tensor, Indices indices) {
    for (Expr& index : indices) index = lower(index);
    if (!is_nibble(tensor.type())) return {tensor, indices};
    if (!packed_.contains(tensor)) return {unpacked_.at(tensor), indices};
    const Expr offset = tensor.offset(indices);
    if (unpacked_.contains(tensor)) return {unpacked_.at(tensor), {offset}};
    return {packed_.at(tensor), {simplify(offset / 2)}};
  }

  Expr lower(const Expr& expr) {
    const DType type = expr.type();
    if (const auto var = Var::from(expr)) return loops_.contains(*var) ? loops_.at(*var) : expr;
    // A result is packed after all else, so it is never updated in place.
    if (const auto* test = expr.as<SameAddress>(); test != nullptr && is_nibble(test->a.type()))
      return boolean(false);
    if (!is_nibble(type)) return lower_children(expr);

    if (expr.as<Constant>() != nullptr) return i32(expr);
    if (const auto* conversion = expr.as<Cast>()) return convert(type, lower(conversion->value));
    if (const auto* load = expr.as<Load>()) {
      const auto [tensor, indices] = place_of(load->tensor, load->indices);
      const Expr first_bit = unpacked_.contains(load->tensor)
                                 ? 0
                                 : simplify(lower(load->tensor.offset(load->indices)) % 2 * 4);
      return extract(type, i32(tensor(indices)), first_bit);
    }
    const Expr result = lower_children(expr);
    return expr.as<Select>() != nullptr ? result : extract(type, result);
  }

  Expr lower_children(const Expr& expr) {
    return map_children(expr, [&](const Expr& child) { return lower(child); });
  }

  /// The matcher has seen to it that 4-bit elements lie side by side, in whole bytes of an operand.
  Slice lower(const Slice& slice) {
    const auto [tensor, start] = slice.at(0);
    if (!is_nibble(tensor.type())) return {slice.slot, place_of(tensor, slice.element.indices)};
    const Var byte(slice.slot.name(), simplify(slice.slot.extent() / 2));
    const auto [bytes, first] = place_of(tensor, start);
    return {byte, {bytes, {first[0] + byte}}};
  }

  Stmt lower(const Stmt& stmt) {
    const Overloaded lower_kind{
        [&](For loop) -> Stmt {
          const Expr extent = lower(loop.var.extent());
          if (!extent.is(loop.var.extent())) {
            const Var counter(loop.var.name(), extent);
            loops_.insert_or_assign(loop.var, counter);
            loop.var = counter;
          }
          loop.body = lower(loop.body);
          return loop;
        },
        [&](const Store& store) -> Stmt {
          const auto [tensor, indices] = place_of(store.tensor, store.indices);
          const Expr value = lower(store.value);
          return Store{tensor, indices, cast(tensor.type(), value), store.reducer};
        },
        [&](const If& branch) -> Stmt {
          return If{lower(branch.condition), lower(branch.then), lower(branch.otherwise)};
        },
        [&](Allocate scope) -> Stmt {
          if (const Tensor own = scope.tensor; is_nibble(own.type()))
            scope.tensor = unpack(own, own.name(), own.shape(), own.strides());
          scope.body = lower(scope.body);
          return scope;
        },
        [&](const Prefetch& hint) -> Stmt {
          const auto [tensor, indices] = place_of(hint.tensor, hint.indices);
          return Prefetch{tensor, indices};
        },
        [&](Intrinsic call) -> Stmt {
          for (Slice& slice : call.operands) slice = lower(slice);
          return call;
        },
        [&](const auto&) {
          return map_children(stmt, [&](const Stmt& child) { return lower(child); });
        }};
    return std::visit(lower_kind, stmt.node().kind);
  }

  /// What stands for a 4-bit tensor: two elements in a byte, or one. A result has both.
  std::unordered_map<Tensor, Tensor> packed_, unpacked_;
  /// The loops whose extents read a 4-bit element.
  Substitution loops_;
};

}  // namespace

LoopNest lower_nibbles(const LoopNest& nest, const Target& target) {
  return has_nibbles(nest.body) ? NibbleLowerer().run(nest, target) : nest;
}

}  // namespace hone
