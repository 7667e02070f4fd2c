// What a graph does besides its formulas, in the order in which the model asks for it.
#pragma once
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hone/expr.h"
#include "hone/runtime/program.h"

namespace hone {

struct Graph;

namespace control {

/// As `program::Check`.
struct Check {
  Expr holds;
  std::string message;
  std::optional<int64_t> otherwise;
};

using program::Agree;

struct Let {
  Var symbol;
  Expr value;
};

/// Gives each symbol the value of an element of the operand.
struct Read {
  std::vector<Var> symbols;
};

/// Its results are variables: tensors whose contents come from `Assign`.
struct Declare {};

/// The first half of the operands is copied into the variables that are the second half, each after
/// the elements that it keeps.
struct Assign {
  std::vector<Expr> kept;
};

struct Host {
  program::Operation operation;
  std::vector<Expr> numbers;
};

/// Has two regions.
struct If {
  Expr condition;
};

/// Has one region.
struct While {
  Expr condition;
};

}  // namespace control

struct Control {
  std::variant<control::Check, control::Agree, control::Let, control::Read, control::Declare,
               control::Assign, control::Host, control::If, control::While>
      action;
  /// With regions, these are the captures of one after another.
  std::vector<Tensor> operands;
  /// No formula defines them.
  std::vector<Tensor> results;
  std::vector<Graph> regions;
};

}  // namespace hone
