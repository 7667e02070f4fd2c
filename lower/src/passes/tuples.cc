#include "tuples.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "hone/core/fail.h"

namespace hone {
namespace {

class TupleSplitter {
 public:
  Stmt split(const Stmt& stmt) {
    const auto inside = [&](const Stmt& child) { return split(child); };
    if (const auto* store = stmt.as<Store>()) return split(*store);
    if (const auto* hint = stmt.as<Prefetch>(); hint != nullptr) return split(*hint);
    if (const auto* scope = stmt.as<Allocate>();
        scope != nullptr && !scope->tensor.fields().empty())
      return split(*scope);
    if (const auto* branch = stmt.as<If>())
      return map_children(If{split(branch->condition), branch->then, branch->otherwise}, inside);
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Vectorized) return map_children(stmt, inside);
    // Nothing can be allocated in a vectorized loop, so its temporaries have a place for each lane.
    lane_ = loop->var;
    const Stmt vector = map_children(stmt, inside);
    lane_.reset();
    return with_temporaries(vector);
  }

 private:
  Stmt split(Allocate scope) {
    const Tensor whole = scope.tensor;
    std::vector<Tensor> parts;
    for (const DType type : whole.fields())
      parts.emplace_back(fmt::format("{}_{}", whole.name(), parts.size()), type, whole.shape(),
                         whole.strides());
    parts_.insert_or_assign(whole, parts);
    scope.body = split(scope.body);
    for (size_t k = parts.size(); k-- > 0;) {
      scope.tensor = parts[k];
      scope.body = Stmt(scope);
    }
    return scope.body;
  }

  Stmt split(Prefetch hint) {
    for (Expr& index : hint.indices) index = split(index);
    if (hint.tensor.fields().empty()) return hint;
    std::vector<Stmt> hints;
    for (const Tensor& part : parts_.at(hint.tensor))
      hints.emplace_back(Prefetch{part, hint.indices});
    return sequence(hints);
  }

  Stmt split(Store store) {
    for (Expr& index : store.indices) index = split(index);
    if (store.tensor.fields().empty())
      return Store{store.tensor, store.indices, split(store.value), store.reducer};
    const bool reads_itself =
        std::ranges::count(loads_in(store.value), store.tensor, &Load::tensor) > 0;
    std::vector<Stmt> computing;
    std::vector<Stmt> writing;
    for (const Tensor& part : parts_.at(store.tensor)) {
      Expr value = split(field(store.value, writing.size()));
      if (reads_itself) {
        const Tensor& held =
            temporaries_.emplace_back(part.name() + "_next", part.type(),
                                      lane_ ? Shape{lane_->extent().range().max} : Shape{});
        const Indices place = lane_ ? Indices{*lane_} : Indices{};
        computing.emplace_back(Store{held, place, std::exchange(value, held(place))});
      }
      writing.emplace_back(Store{part, store.indices, value});
    }
    const Stmt both = sequence({sequence(computing), sequence(writing)});
    return lane_ ? both : with_temporaries(both);
  }

  [[nodiscard]] Expr split(const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) {
      const auto* part = node.as<Field>();
      if (part == nullptr) return node;
      const Load& load = *part->tuple.as<Load>();
      return parts_.at(load.tensor)[part->position](load.indices);
    });
  }

  Stmt with_temporaries(Stmt body) {
    for (const Tensor& tensor : std::exchange(temporaries_, {})) body = Allocate{tensor, body};
    return body;
  }

  std::unordered_map<Tensor, std::vector<Tensor>> parts_;
  std::vector<Tensor> temporaries_;
  std::optional<Var> lane_;
};

}  // namespace

Stmt split_tuples(const Stmt& body) {
  const bool has_tuples = contains(body, [](const Stmt& stmt) {
    return stmt.as<Allocate>() != nullptr && !stmt.as<Allocate>()->tensor.fields().empty();
  });
  return has_tuples ? TupleSplitter().split(body) : body;
}

}  // namespace hone
