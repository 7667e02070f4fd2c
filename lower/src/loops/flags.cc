#include "flags.h"

namespace hone {
namespace {

Stmt with_flags_clear(const Stmt& stmt, const Tensor& flags) {
  const auto* store = stmt.as<Store>();
  if (store == nullptr)
    return map_children(stmt, [&](const Stmt& child) { return with_flags_clear(child, flags); });
  const Expr value = rewrite(store->value, [&](const Expr& node) {
    return node.as<Load>() != nullptr && node.as<Load>()->tensor == flags ? boolean(false) : node;
  });
  return Store{store->tensor, store->indices, value, store->reducer};
}

}  // namespace

Stmt if_any_flag(const Scratch& flags, const Region& region, const Stmt& then,
                 const Stmt& otherwise) {
  constexpr int64_t most_lanes = 64;
  std::vector<Var> loops;
  Indices element;
  for (const auto& [min, extent] : region)
    element.push_back(
        min +
        loops.emplace_back(flags.tensor.name() + "_scan" + std::to_string(loops.size()), extent));
  // Wider than a flag, so that it can be held in a register.
  const Tensor found(flags.tensor.name() + "_any", DType::I16, {});
  const Expr none = constant(found.type(), int64_t{0});
  Stmt scan =
      Store{found, {}, cast(found.type(), flags.tensor(relative(element, flags))), Reducer::Max};
  for (size_t i = loops.size(); i-- > 0;) {
    const bool is_vector = i + 1 == loops.size() && loops[i].extent().range().max <= most_lanes;
    scan = For{loops[i], is_vector ? LoopKind::Vectorized : LoopKind::Serial, scan};
  }
  const If choice{none < found(), then, with_flags_clear(otherwise, flags.tensor)};
  return Allocate{found, sequence({Store{found, {}, none}, scan, choice})};
}

}  // namespace hone
