#pragma once
#include <functional>
#include <unordered_map>
#include <vector>

#include "hone/ir/nodes.h"

namespace hone {

using ExprFunction = std::function<Expr(const Expr&)>;

/// `expr` with `function` applied to each direct child; `expr` itself if none changes.
/// A variable's extent is not its child.
Expr map_children(const Expr& expr, const ExprFunction& function);
void for_each_child(const Expr& expr, const std::function<void(const Expr&)>& function);

/// Rebuilds `expr` from the leaves up, passing each node through `function` after its children.
Expr rewrite(const Expr& expr, const ExprFunction& function);
/// Calls `function` on each node, parents first.
void visit(const Expr& expr, const std::function<void(const Expr&)>& function);

using Substitution = std::unordered_map<Var, Expr>;
/// Replaces variables, all at once. It does not simplify.
Expr substitute(const Expr& expr, const Substitution& substitution);

/// What `expr` casts to a larger type, or else `expr` itself.
Expr unwidened(const Expr& expr);

bool depends_on(const Load& load, const Var& axis);
/// Each distinct variable, symbols included, in order of appearance.
std::vector<Var> variables_in(const Expr& expr);

}  // namespace hone
