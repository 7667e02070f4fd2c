#include "expressions.h"

#include <fmt/format.h>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/overloaded.h"
#include "hone/ir/printer.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

enum Precedence : uint8_t {
  conditional,
  disjunction,
  conjunction,
  bitwise,
  comparison,
  sum,
  product,
  prefix,
  atom
};

Precedence precedence_of(BinaryOp op) {
  if (is_comparison(op)) return comparison;
  if (op == BinaryOp::And) return conjunction;
  if (op == BinaryOp::Or) return disjunction;
  return is_additive(op) ? sum : product;
}

bool is_wide(const Expr& index) {
  return index.range().min <= INT32_MIN || index.range().max > INT32_MAX;
}

Expr as_single(const Expr& half) { return cast(DType::F32, half); }

}  // namespace

std::string ExpressionWriter::unique(const std::string& stem) {
  std::string name = stem;
  while (!names_.emplace(name, 1).second) name = fmt::format("{}_{}", stem, ++names_.at(stem));
  return name;
}

std::string ExpressionWriter::declare(const Tensor& tensor, bool by_value) {
  return arrays_.insert_or_assign(tensor, Array{unique(tensor.name()), by_value})
      .first->second.name;
}

std::string ExpressionWriter::declare_pack(const Tensor& tensor) {
  std::string name = declare(tensor);
  arrays_.at(tensor).name += ".lane";
  return name;
}

// A variable that is defined again, in a later scope, keeps its name.
std::string ExpressionWriter::declare(const Var& var) {
  if (!variables_.contains(var)) variables_.emplace(var, unique(var.name()));
  return variables_.at(var);
}

std::string ExpressionWriter::type_of(const Expr& expr) {
  return expr.type() == DType::Index && !is_wide(expr) ? "int" : prelude_.type(expr.type());
}

std::vector<std::string> ExpressionWriter::write(const std::vector<Expr>& exprs) {
  uses_.clear();
  known_.clear();
  std::vector<Expr> parts;
  parts.reserve(exprs.size());
  for (const Expr& expr : exprs) count_uses(parts.emplace_back(lowered(expr)));
  std::vector<std::string> texts;
  texts.reserve(parts.size());
  for (const Expr& part : parts) texts.push_back(value(part).text);
  return texts;
}

std::string ExpressionWriter::place(const Load& element) {
  return fmt::format("{}[{}]", arrays_.at(element.tensor).name, write(element.indices[0]));
}

Expr ExpressionWriter::lowered(const Expr& expr) {
  Expr node = map_children(expr, lowered);
  if (const auto* one = node.as<Unary>(); one != nullptr && is_coarse(node.type())) {
    return cast(node.type(), unary(one->op, as_single(one->a)));
  }
  if (const auto* two = node.as<Binary>(); two != nullptr && is_coarse(two->a.type())) {
    return cast(node.type(), binary(two->op, as_single(two->a), as_single(two->b)));
  }
  return node;
}

void ExpressionWriter::count_uses(const Expr& expr) {
  if (++uses_[expr] == 1) for_each_child(expr, [&](const Expr& child) { count_uses(child); });
}

ExpressionWriter::Text ExpressionWriter::value(const Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return {found->second, atom};
  Text text = compute(expr);
  if (uses_[expr] < 2 || expr.as<Constant>() != nullptr || expr.as<Variable>() != nullptr)
    return text;
  const std::string name = unique("v");
  lines_.add(fmt::format("const {} {} = {};", type_of(expr), name, text.text));
  known_.emplace(expr, name);
  return {name, atom};
}

ExpressionWriter::Text ExpressionWriter::compute(const Expr& expr) {
  return std::visit(
      Overloaded{[&](const Constant& node) {
                   const std::string text = prelude_.literal(expr.type(), node.value);
                   return Text{text, text[0] == '-' || text[0] == '(' ? prefix : atom};
                 },
                 [&](const Variable&) { return Text{variables_.at(*Var::from(expr)), atom}; },
                 [&](const Unary& node) { return compute(node, expr.type()); },
                 [&](const Binary& node) { return compute(node, expr); },
                 [&](const Select& node) { return choose(node, expr); },
                 [&](const Cast& node) { return convert(node.value, expr.type()); },
                 [&](const Load& node) {
                   const Array& array = arrays_.at(node.tensor);
                   const std::string text =
                       array.by_value
                           ? array.name
                           : fmt::format("{}[{}]", array.name, value(node.indices[0]).text);
                   return expr.type() == DType::Bool ? Text{text + " != 0", comparison}
                                                     : Text{text, atom};
                 },
                 [&](const auto&) -> Text { fail<Bug>("{} was not lowered", to_string(expr)); }},
      expr.node().kind);
}

ExpressionWriter::Text ExpressionWriter::compute(const Unary& node, DType type) {
  if (node.op == UnaryOp::Not) return {"!" + value(node.a).within(atom), prefix};
  if (is_float(type)) {
    if (node.op == UnaryOp::Neg) return {"-" + value(node.a).within(atom), prefix};
    if (node.op == UnaryOp::Abs) return call("fabs", {node.a});
    return call(node.op == UnaryOp::Round ? "rint" : std::string(to_string(node.op)), {node.a});
  }
  const Expr negated = constant(type, int64_t{0}) - node.a;
  if (node.op == UnaryOp::Neg) return compute(negated);
  if (is_unsigned(type)) return value(node.a);
  ++uses_[node.a];
  return compute(maximum(node.a, negated));
}

ExpressionWriter::Text ExpressionWriter::compute(const Binary& node, const Expr& expr) {
  const DType type = node.a.type();
  const bool is_index = type == DType::Index;
  switch (node.op) {
    case BinaryOp::Pow: return call("pow", {node.a, node.b});
    case BinaryOp::Checked: {
      const std::string index = value(node.a).text;
      return {fmt::format("{}({}, {}, status)", prelude_.operation(node.op, type), index,
                          value(node.b).text),
              atom};
    }
    case BinaryOp::Min:
    case BinaryOp::Max: {
      const bool is_narrow = is_index && !is_wide(node.a) && !is_wide(node.b);
      return call(prelude_.operation(node.op, is_narrow ? DType::I32 : type), {node.a, node.b});
    }
    case BinaryOp::Div:
    case BinaryOp::Mod:
      if (is_float(type))
        return node.op == BinaryOp::Mod ? call("fmod", {node.a, node.b}) : infix(node);
      if (is_index && node.a.range().min >= 0 && node.b.range().min > 0) return infix(node);
      return call(prelude_.operation(node.op, type), {node.a, node.b});
    case BinaryOp::ShiftLeft:
    case BinaryOp::ShiftRight: return call(prelude_.operation(node.op, type), {node.a, node.b});
    case BinaryOp::BitAnd:
    case BinaryOp::BitOr:
    case BinaryOp::BitXor: {
      const std::string a = value(node.a).within(prefix);
      const char sign = node.op == BinaryOp::BitAnd ? '&' : node.op == BinaryOp::BitOr ? '|' : '^';
      return {fmt::format("({} {} {})", a, sign, value(node.b).within(prefix)), atom};
    }
    case BinaryOp::Add:
    case BinaryOp::Sub:
    case BinaryOp::Mul: break;
    default: return infix(node);
  }
  if (is_float(type) || (is_index && (!is_wide(expr) || is_wide(node.a) || is_wide(node.b))))
    return infix(node);
  // An index that outgrows its operands must be widened first, and an integer must wrap.
  const std::string through = prelude_.type(is_index            ? type
                                            : size_of(type) > 4 ? DType::U64
                                                                : DType::U32);
  const std::string a = value(node.a).within(prefix);
  const std::string text = fmt::format("({0}){1} {2} ({0}){3}", through, a, to_string(node.op),
                                       value(node.b).within(prefix));
  return is_index ? Text{text, precedence_of(node.op)}
                  : Text{fmt::format("({})({})", prelude_.type(type), text), prefix};
}

ExpressionWriter::Text ExpressionWriter::infix(const Binary& node) {
  Precedence precedence = precedence_of(node.op);
  std::string_view sign = to_string(node.op);
  // Both sides must be evaluated, where an index may be checked.
  if (precedence <= conjunction && !loads_in(node.b).empty()) {
    precedence = bitwise;
    sign = sign.substr(1);
  }
  const bool chains = precedence != bitwise && precedence != comparison;
  const std::string a = value(node.a).within(chains ? precedence : sum);
  return {fmt::format("{} {} {}", a, sign, value(node.b).within(chains ? precedence + 1 : sum)),
          precedence};
}

ExpressionWriter::Text ExpressionWriter::choose(const Select& choice, const Expr& expr) {
  const Text condition = value(choice.condition);
  struct Side {
    std::string lines;
    Text result;
  };
  // What one side computes is not there for anything else.
  const auto side_of = [&](const Expr& chosen) {
    const auto known = known_;
    Side side;
    side.lines = lines_.set_aside([&] { side.result = value(chosen); });
    known_ = known;
    return side;
  };
  const Side first = side_of(choice.if_true);
  const Side second = side_of(choice.if_false);
  if (first.lines.empty() && second.lines.empty()) {
    return {fmt::format("{} ? {} : {}", condition.within(disjunction),
                        first.result.within(disjunction), second.result.text),
            conditional};
  }
  const std::string name = unique("v");
  lines_.add(fmt::format("{} {};", type_of(expr), name));
  const auto assign = [&](const std::string& header, const Side& side) {
    lines_.braces(header, [&] {
      lines_.restore(side.lines);
      lines_.add(fmt::format("{} = {};", name, side.result.text));
    });
  };
  assign(fmt::format("if ({})", condition.text), first);
  assign("else", second);
  return {name, atom};
}

ExpressionWriter::Text ExpressionWriter::convert(const Expr& from, DType to) {
  const DType type = from.type();
  const bool is_direct = is_coarse(type) ? to == DType::F32 : to != DType::F16 || is_float(type);
  if (!is_direct) return convert(as_single(from), to);
  if (to == DType::Bool) return {value(from).within(sum) + " != 0", comparison};
  const auto stored = [](DType own) { return own == DType::Index ? DType::I64 : own; };
  if (is_coarse(type) || is_coarse(to) || (is_float(type) && !is_float(to))) {
    return call(prelude_.conversion(stored(type), stored(to)), {from});
  }
  return {fmt::format("({}){}", prelude_.type(to), value(from).within(prefix)), prefix};
}

ExpressionWriter::Text ExpressionWriter::call(const std::string& function,
                                              const std::vector<Expr>& arguments) {
  std::vector<std::string> texts;
  texts.reserve(arguments.size());
  for (const Expr& argument : arguments) texts.push_back(value(argument).text);
  return {fmt::format("{}({})", function, fmt::join(texts, ", ")), atom};
}

}  // namespace hone
