#pragma once
// The words of the canonical text, for the printer and the parser.
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "hone/expr.h"

namespace hone {

/// How tightly an operator binds. `call` is for those written as functions.
enum Precedence : uint8_t { call, disjunction, conjunction, comparison, sum, product };

struct Spelling {
  std::string_view text;
  Precedence precedence;
};

// Each is in the order of its enumeration.
inline constexpr std::array<Spelling, 20> binary_spellings{{
    {"+", sum},         {"-", sum},         {"*", product},      {"/", product},
    {"%", product},     {"min", call},      {"max", call},       {"pow", call},
    {"checked", call},  {"bitand", call},   {"bitor", call},     {"bitxor", call},
    {"shl", call},      {"shr", call},      {"&&", conjunction}, {"||", disjunction},
    {"==", comparison}, {"!=", comparison}, {"<", comparison},   {"<=", comparison},
}};
inline constexpr std::array<std::string_view, 13> unary_names{
    "neg", "abs", "not", "sqrt",  "exp",  "log",  "tanh",
    "erf", "sin", "cos", "floor", "ceil", "round"};
inline constexpr std::array<std::string_view, 6> reducer_names{"sum", "product", "min",
                                                               "max", "reduce",  "last"};
inline constexpr std::array<std::string_view, 7> loop_kind_names{
    "serial", "parallel", "vectorized", "unrolled", "tensorized", "blocks", "threads"};
inline constexpr std::array<std::string_view, 3> scope_names{"global", "shared", "registers"};

/// "i < 8"
std::string bounded(const Var& var);

template <class Items, class Print>
std::string joined(const Items& items, const Print& print) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + print(item);
  return text;
}

}  // namespace hone
