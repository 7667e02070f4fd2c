#include "new_stages.h"

#include "hone/ir/simplify.h"

namespace hone {

Expr NewStages::add(const std::string& part, const std::vector<Var>& axes, const Expr& value,
                    Reducer reducer, const std::vector<Var>& reduced,
                    const std::optional<Expr>& term_limit) {
  Substitution own;
  StageSchedule added(reduce(state_.unused_name(stem_ + "_" + part), extents_of(axes), reducer,
                             extents_of(reduced), [&](const Indices& i, const Indices& k) {
                               for (size_t a = 0; a < i.size(); ++a) own.emplace(axes[a], i[a]);
                               for (size_t r = 0; r < k.size(); ++r) own.emplace(reduced[r], k[r]);
                               return simplify(substitute(value, own));
                             }));
  if (term_limit && !term_limit->as_int()) added.term_limit = substitute(*term_limit, own);
  const Tensor tensor = added.stage.tensor;
  state_.insert_before(reader_, std::move(added));
  return tensor(as_indices(axes));
}

std::vector<Var> axes_in(const Expr& expr, std::vector<Var> axes) {
  std::erase_if(axes, [&](const Var& axis) { return !uses(expr, axis); });
  return axes;
}

BlockedAxis::BlockedAxis(const Expr& extent, int64_t size)
    : block("block", simplify(ceil_div(extent, size))),
      within("within", size),
      position(block * size + within),
      exists(simplify(position < extent)),
      count(simplify(minimum(size, extent - block * size))) {}

}  // namespace hone
