#include "hone/ir/traverse.h"

#include <algorithm>

namespace hone {

Expr map_children(const Expr& expr, const ExprFunction& function) {
  bool changed = false;
  const auto map = [&](const Expr& child) {
    Expr mapped = function(child);
    changed |= !mapped.is(child);
    return mapped;
  };
  const auto map_all = [&](const std::vector<Expr>& children) {
    std::vector<Expr> mapped;
    mapped.reserve(children.size());
    for (const Expr& child : children) mapped.push_back(map(child));
    return mapped;
  };
  // Children are mapped from left to right, since `function` may number what it meets.
  if (const auto* node = expr.as<Binary>()) {
    const Expr a = map(node->a);
    const Expr b = map(node->b);
    if (changed) return binary(node->op, a, b);
  } else if (const auto* load = expr.as<Load>()) {
    Indices indices = map_all(load->indices);
    if (changed) return load->tensor(std::move(indices));
  } else if (const auto* choice = expr.as<Select>()) {
    const Expr condition = map(choice->condition);
    const Expr if_true = map(choice->if_true);
    const Expr if_false = map(choice->if_false);
    if (changed) return select(condition, if_true, if_false);
  } else if (const auto* operation = expr.as<Unary>()) {
    const Expr a = map(operation->a);
    if (changed) return unary(operation->op, a);
  } else if (const auto* conversion = expr.as<Cast>()) {
    const Expr value = map(conversion->value);
    if (changed) return cast(expr.type(), value);
  } else if (const auto* tuple = expr.as<Tuple>()) {
    std::vector<Expr> fields = map_all(tuple->fields);
    if (changed) return tuple_of(std::move(fields));
  } else if (const auto* part = expr.as<Field>()) {
    const Expr whole = map(part->tuple);
    if (changed) return field(whole, part->position);
  } else if (const auto* update = expr.as<Update>()) {
    Update mapped{map(update->initial), map_all(update->axes), map_all(update->positions),
                  map(update->term)};
    if (changed) return make_update(std::move(mapped));
  } else if (const auto* test = expr.as<SameAddress>()) {
    const auto [a, b] = SameAddress{map(test->a), map(test->b)};
    if (changed) return same_address(a, b);
  }
  return expr;
}

void for_each_child(const Expr& expr, const std::function<void(const Expr&)>& function) {
  if (const auto* node = expr.as<Binary>()) {
    function(node->a);
    function(node->b);
  } else if (const auto* load = expr.as<Load>()) {
    for (const Expr& index : load->indices) function(index);
  } else if (const auto* choice = expr.as<Select>()) {
    function(choice->condition);
    function(choice->if_true);
    function(choice->if_false);
  } else if (const auto* operation = expr.as<Unary>()) {
    function(operation->a);
  } else if (const auto* conversion = expr.as<Cast>()) {
    function(conversion->value);
  } else if (const auto* tuple = expr.as<Tuple>()) {
    std::ranges::for_each(tuple->fields, function);
  } else if (const auto* part = expr.as<Field>()) {
    function(part->tuple);
  } else if (const auto* update = expr.as<Update>()) {
    function(update->initial);
    std::ranges::for_each(update->axes, function);
    std::ranges::for_each(update->positions, function);
    function(update->term);
  } else if (const auto* test = expr.as<SameAddress>()) {
    function(test->a);
    function(test->b);
  }
}

Expr rewrite(const Expr& expr, const ExprFunction& function) {
  return function(map_children(expr, [&](const Expr& child) { return rewrite(child, function); }));
}

void visit(const Expr& expr, const std::function<void(const Expr&)>& function) {
  function(expr);
  for_each_child(expr, [&](const Expr& child) { visit(child, function); });
}

Expr substitute(const Expr& expr, const Substitution& substitution) {
  return rewrite(expr, [&](const Expr& node) {
    const auto var = Var::from(node);
    const auto found = var ? substitution.find(*var) : substitution.end();
    return found == substitution.end() ? node : found->second;
  });
}

Expr unwidened(const Expr& expr) {
  const auto* conversion = expr.as<Cast>();
  if (conversion == nullptr) return expr;
  const DType from = conversion->value.type();
  const bool widens =
      bits_of(from) < bits_of(expr.type()) || (from == DType::TF32 && expr.type() == DType::F32);
  return widens ? conversion->value : expr;
}

bool uses(const Expr& expr, const Var& var) {
  bool found = false;
  visit(expr, [&](const Expr& node) { found |= node.is(var); });
  return found;
}

bool depends_on(const Load& load, const Var& axis) {
  return std::ranges::any_of(load.indices, [&](const Expr& index) { return uses(index, axis); });
}

std::vector<Var> variables_in(const Expr& expr) {
  std::vector<Var> variables;
  visit(expr, [&](const Expr& node) {
    const auto var = Var::from(node);
    if (var && std::ranges::find(variables, *var) == variables.end()) variables.push_back(*var);
  });
  return variables;
}

std::vector<Load> loads_in(const Expr& expr) {
  std::vector<Expr> seen;
  std::vector<Load> loads;
  visit(expr, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    if (load == nullptr || std::ranges::find(seen, node) != seen.end()) return;
    seen.push_back(node);
    loads.push_back(*load);
  });
  return loads;
}

}  // namespace hone
