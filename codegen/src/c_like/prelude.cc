#include "prelude.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "hone/core/narrow_types.h"
#include "hone/core/printable.h"
#include "hone/core/scalar.h"
#include "hone/ir/stage.h"
#include "hone/lower/lanes.h"

namespace hone {
namespace {

std::string c_type(DType type, std::string_view long_type) {
  if (type == DType::F32) return "float";
  if (type == DType::F64) return "double";
  const int64_t size = size_of(type);
  const std::string_view width = size == 1   ? "char"
                                 : size == 2 ? "short"
                                 : size == 4 ? "int"
                                             : long_type;
  return fmt::format("{} {}", is_unsigned(type) || is_coarse(type) ? "unsigned" : "signed", width);
}

}  // namespace

std::string Prelude::text() const {
  const bool has_doubles = std::ranges::count(names_, "f64") > 0;
  return fmt::format("{}{}{}", dialect_.opening, has_doubles ? dialect_.enabling_doubles : "",
                     definitions_);
}

std::string Prelude::define(const std::string& name, const std::string& definition) {
  if (std::ranges::count(names_, name) == 0) {
    names_.push_back(name);
    definitions_ += definition + "\n";
  }
  return name;
}

std::string Prelude::function(std::string_view result, const std::string& name,
                              std::string_view parameters, std::string_view body) {
  return define(name, fmt::format("{} {} {}({}) {{\n  {}\n}}", dialect_.helper_qualifiers, result,
                                  name, parameters, body));
}

std::string Prelude::type(DType type) {
  if (type == DType::Bool) return "bool";
  if (type == DType::Index) type = DType::I64;
  return define(std::string(to_string(type)),
                fmt::format("typedef {} {};", c_type(type, dialect_.long_type), type));
}

std::string Prelude::pack(DType stored, int64_t lanes) {
  const std::string element = memory_type(stored);
  const std::string name = fmt::format("{}x{}", element, lanes);
  const int64_t alignment = pack_alignment(lanes * size_of(stored));
  const std::string aligned = fmt::format(fmt::runtime(dialect_.aligned), alignment);
  return define(
      name, fmt::format("typedef struct {} {{ {} lane[{}]; }} {};", aligned, element, lanes, name));
}

std::string Prelude::literal(DType type, Scalar value) {
  if (is_coarse(type)) {
    uint32_t bits = 0;
    write_scalar(reinterpret_cast<std::byte*>(&bits), type, value);
    return fmt::format("({}){:#x}", this->type(type), bits);
  }
  if (is_float(type)) {
    const double number = std::get<double>(value);
    if (!std::isfinite(number)) {
      return fmt::format("({}){}((int){:#x})", this->type(type), dialect_.float_from_bits,
                         std::bit_cast<uint32_t>(static_cast<float>(number)));
    }
    const std::string digits = type == DType::F32 ? fmt::format("{}", static_cast<float>(number))
                                                  : fmt::format("{}", number);
    const bool looks_whole = digits.find_first_of(".e") == std::string::npos;
    return digits + (looks_whole ? ".0" : "") + (type == DType::F32 ? "f" : "");
  }
  const int64_t number = std::get<int64_t>(value);
  if (type == DType::Bool) return number != 0 ? "true" : "false";
  const bool is_small = INT32_MIN < number && number <= INT32_MAX;
  if (is_small && (type == DType::Index || type == DType::I32)) return std::to_string(number);
  if (is_small) return fmt::format("({}){}", this->type(type), number);
  return fmt::format("({}){:#x}U{}", this->type(type), static_cast<uint64_t>(number),
                     dialect_.long_suffix);
}

std::string Prelude::operation(BinaryOp op, DType type) {
  const std::string t = this->type(type);
  const auto on_two = [&](std::string_view name, const std::string& result) {
    return function(t, fmt::format("{}_{}", name, type), fmt::format("{0} a, {0} b", t),
                    "return " + result + ";");
  };
  const std::string or_nan = is_float(type) ? " || a != a" : "";
  if (op == BinaryOp::Min) return on_two("min", "a < b" + or_nan + " ? a : b");
  if (op == BinaryOp::Max) return on_two("max", "a > b" + or_nan + " ? a : b");
  if (op == BinaryOp::Checked) {
    return function(t, "checked", fmt::format("i64 i, i64 n, {}int* status", dialect_.in_global),
                    "if (0 <= i && i < n) return i;\n  *status = 1;\n  return 0;");
  }
  if (op == BinaryOp::ShiftLeft || op == BinaryOp::ShiftRight) {
    // C leaves a count outside the width undefined, and a negative number's shift to the left.
    const std::string word = this->type(size_of(type) > 4 ? DType::U64 : DType::U32);
    const std::string fits = fmt::format("({})b < {}", word, bits_of(type));
    if (op == BinaryOp::ShiftLeft)
      return on_two("shift_left", fmt::format("{} ? ({})(({})a << b) : 0", fits, t, word));
    return on_two("shift_right", fmt::format("{} ? a >> b : {}", fits,
                                             is_unsigned(type) ? "0" : "a < 0 ? -1 : 0"));
  }
  const bool quotient = op == BinaryOp::Div;
  if (is_unsigned(type))
    return quotient ? on_two("div", "b == 0 ? 0 : a / b") : on_two("mod", "b == 0 ? 0 : a % b");
  // The most negative value divided by -1 would overflow.
  const std::string rounded_up = "(a % b != 0 && (a < 0) != (b < 0))";
  const bool floors = type == DType::Index;
  if (!quotient)
    return on_two("mod", "b == 0 || b == -1 ? 0 : a % b" + (floors ? " + b * " + rounded_up : ""));
  return on_two("div", fmt::format("b == 0 ? 0 : b == -1 ? ({})(0 - ({})a) : a / b{}", t,
                                   this->type(DType::U64), floors ? " - " + rounded_up : ""));
}

// Rounding to a float first could make a tie where there was none, so an inexact float is replaced
// by whichever neighbour has an odd last bit.
std::string Prelude::dropping_bits(DType from, DType to) {
  std::string body = fmt::format("const float y = (float)x;\n  unsigned bits = {}(y);\n  ",
                                 dialect_.bits_from_float);
  if (from != DType::F32 && bits_of(from) > 16) {
    body += fmt::format(
        "const {} back = {}(y);\n  "
        "if (back != x) bits = (bits - (x > 0 ? back > x : back < x)) | 1;\n  ",
        type(from), is_float(from) ? "" : conversion(DType::F32, from));
  }
  const int dropped = dropped_bits(to);
  const std::string upper =
      fmt::format("y != y ? {0:#x} : (bits + {1:#x} + (bits >> {2} & 1)) >> {2}",
                  0x7fc00000 >> dropped, (1 << (dropped - 1)) - 1, dropped);
  return body + (is_half(to) ? fmt::format("return {};", upper)
                             : fmt::format("return ({}) << {};", upper, dropped));
}

std::string Prelude::conversion(DType from, DType to) {
  const std::string source = type(from);
  const std::string result = type(to);
  std::string body;
  if (from == DType::BF16) {
    body = fmt::format("return {}((int)((unsigned)x << 16));", dialect_.float_from_bits);
  } else if (from == DType::TF32) {
    body = fmt::format("return {}((int)x);", dialect_.float_from_bits);
  } else if (dropped_bits(to) > 0) {
    body = dropping_bits(from, to);
  } else if (from == DType::F16) {
    body = dialect_.float_from_half;
  } else if (to == DType::F16) {
    body = from == DType::F32 ? dialect_.half_from_float : dialect_.half_from_double;
  } else {
    const double limit =
        std::ldexp(1, static_cast<int>(8 * size_of(to)) - (is_unsigned(to) ? 0 : 1));
    const auto extreme = [&](double direction) {
      return literal(to, fit(direction * HUGE_VAL, to));
    };
    body = fmt::format("return x != x ? 0 : x <= {} ? {} : x >= {} ? {} : ({})x;",
                       literal(from, is_unsigned(to) ? 0.0 : -limit), extreme(-1),
                       literal(from, limit), extreme(1), result);
  }
  return function(result, fmt::format("{}_from_{}", to, from), source + " x", body);
}

std::string Prelude::instruction(const Instruction& row) {
  const Helper helper = dialect_.instructions->helper(row);
  return function("void", helper.name, helper.parameters, helper.body);
}

}  // namespace hone
