#pragma once
// The words of the canonical text, for the printer and the parser.
#include <array>
#include <cstdint>
#include <string_view>

namespace hone {

/// How tightly an operator binds. `call` is for those written as functions.
enum Precedence : uint8_t { call, disjunction, conjunction, comparison, sum, product };

struct Spelling {
  std::string_view text;
  Precedence precedence;
};

// Each is in the order of its enumeration.
inline constexpr std::array<Spelling, 15> binary_spellings{{
    {"+", sum},
    {"-", sum},
    {"*", product},
    {"/", product},
    {"%", product},
    {"min", call},
    {"max", call},
    {"pow", call},
    {"checked", call},
    {"&&", conjunction},
    {"||", disjunction},
    {"==", comparison},
    {"!=", comparison},
    {"<", comparison},
    {"<=", comparison},
}};
inline constexpr std::array<std::string_view, 13> unary_names{
    "neg", "abs", "not", "sqrt",  "exp",  "log",  "tanh",
    "erf", "sin", "cos", "floor", "ceil", "round"};
inline constexpr std::array<std::string_view, 4> reducer_names{"sum", "product", "min", "max"};

}  // namespace hone
