#include <algorithm>

#include "hone/gpu/kernel.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// One row of one of the 8 x 8 matrices that `ldmatrix` loads.
constexpr int64_t row_bytes = 16;

/// One operand, and the unrolled loops that move through it.
struct Side {
  Load element;
  std::vector<Var> loops;

  [[nodiscard]] Expr offset() const { return element.tensor.offset(element.indices); }
  [[nodiscard]] int64_t count() const { return element_count(extents_of(loops)).range().max; }
  [[nodiscard]] Substitution at(const Expr& position) const {
    return unflatten(position, loops, extents_of(loops));
  }
};

Load with(Load element, std::initializer_list<Substitution> parts) {
  Substitution all;
  for (const Substitution& part : parts) all.insert(part.begin(), part.end());
  for (Expr& index : element.indices) index = simplify(substitute(index, all));
  return element;
}

bool has_constant_extent(const Var& loop) { return loop.extent().as_int().has_value(); }

}  // namespace

std::optional<WarpProduct> match_warp_product(const For& loop, const GpuKernel& kernel,
                                              const ThreadNest& nest, const Var& thread) {
  std::vector<Var> unrolled;
  const Stmt* inner = &loop.body;
  for (const For* next = inner->as<For>(); next != nullptr && next->kind == LoopKind::Unrolled;
       next = inner->as<For>()) {
    unrolled.push_back(next->var);
    inner = &next->body;
  }
  const auto* store = inner->as<Store>();
  const auto factors = store != nullptr ? narrow_factors(store->value) : std::nullopt;
  if (!factors || store->reducer != Reducer::Sum || nest.count() % warp_size != 0 ||
      !std::ranges::all_of(nest.loops, has_constant_extent) ||
      !std::ranges::all_of(unrolled, has_constant_extent)) {
    return std::nullopt;
  }
  const Load sum{store->tensor, store->indices};
  const int64_t size = size_of(factors->first.tensor.type());
  if (loop.var.extent() != warp_product_bytes / size) return std::nullopt;

  Side rows{factors->first};
  Side columns{factors->second};
  for (const Var& var : unrolled) {
    const bool in_rows = uses(rows.offset(), var);
    if (in_rows == uses(columns.offset(), var) || !uses(sum.tensor(sum.indices), var))
      return std::nullopt;
    (in_rows ? rows : columns).loops.push_back(var);
  }

  const Var warp("warp", nest.count() / warp_size);
  const Var group("group", 8);
  const Var quarter("quarter", 4);
  const auto by_lane = [&](const Side& side) {
    return simplify(substitute(side.offset(), nest.at(warp * warp_size + group * 4 + quarter)));
  };
  if (uses(by_lane(rows), quarter)) std::swap(rows, columns);
  const auto is_loadable = [&](const Side& side, const Var& ignored) {
    const Expr start = substitute(side.offset(), {{loop.var, 0}});
    return kernel.is_shared(side.element.tensor) && side.count() % 2 == 0 &&
           !uses(by_lane(side), ignored) && constant_stride(side.offset(), loop.var) == 1 &&
           simplify(start * size % row_bytes) == 0;
  };
  if (!is_loadable(rows, quarter) || !is_loadable(columns, group)) return std::nullopt;

  // Each eight lanes name the rows of one matrix. A row is found where the lane that holds its
  // sums would look for it.
  WarpProduct product{{"row_pair", rows.count() / 2},
                      {"column_pair", columns.count() / 2},
                      rows.element,
                      columns.element};
  const Expr first = thread / warp_size * warp_size;
  const int64_t half = row_bytes / size;
  product.rows = with(rows.element, {nest.at(first + thread % 8 * 4),
                                     rows.at(product.row_pair * 2 + thread / 8 % 2),
                                     {{loop.var, thread / 16 % 2 * half}}});
  product.columns = with(columns.element, {nest.at(first + thread / 2 % 4),
                                           columns.at(product.column_pair * 2 + thread % 2),
                                           {{loop.var, thread / 8 % 2 * half}}});
  for (const int row : {0, 1}) {
    for (const int column : {0, 1}) {
      product.sums.push_back(with(sum, {rows.at(product.row_pair * 2 + row),
                                        columns.at(product.column_pair * 2 + column)}));
    }
  }
  return product;
}

}  // namespace hone
