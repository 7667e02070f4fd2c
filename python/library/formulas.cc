#include "hone/ir/printer.h"
#include "hone/ir/stage.h"
#include "library/bindings.h"

namespace hone::python {
namespace {

/// A plain number takes the type of what it is combined with.
using Value = std::variant<Expr, int64_t, double>;
using Formula = Function<Value(...)>;

DType type_of(const Value& value) {
  if (const auto* expr = std::get_if<Expr>(&value)) return expr->type();
  return std::holds_alternative<double>(value) ? DType::F32 : DType::Index;
}

Expr typed(const Value& value, DType type) {
  if (const auto* expr = std::get_if<Expr>(&value)) return *expr;
  if (const auto* whole = std::get_if<int64_t>(&value)) {
    const Expr number = constant(type, *whole);
    require(is_float(type) || number.as_int() == *whole, "{} is no {}", *whole, type);
    return number;
  }
  require(is_float(type), "{} is no {}; cast the other side", std::get<double>(value), type);
  return constant(type, std::get<double>(value));
}

Expr as_expr(const Value& value) { return typed(value, type_of(value)); }

std::pair<Expr, Expr> of_one_type(const Value& a, const Value& b) {
  const bool follows_a = std::holds_alternative<Expr>(a) || std::holds_alternative<int64_t>(b);
  const DType type = type_of(follows_a && (a.index() == 0 || b.index() != 0) ? a : b);
  return {typed(a, type), typed(b, type)};
}

using Operation = std::function<Expr(const Expr&, const Expr&)>;

Operation by(BinaryOp op) { return std::bind_front(binary, op); }

/// Python has `&`, `|` and `^` for Booleans and for bits.
Operation by(BinaryOp on_booleans, BinaryOp on_bits) {
  return [=](const Expr& a, const Expr& b) {
    return binary(a.type() == DType::Bool ? on_booleans : on_bits, a, b);
  };
}

Operation dividing(bool floats) {
  return [=](const Expr& a, const Expr& b) {
    require(is_float(a.type()) == floats, "divide floats with /, and integers with //");
    return a / b;
  };
}

void define_operators(nb::class_<Expr>& expr) {
  using enum BinaryOp;
  const auto define = [&](const std::string& name, const Operation& operation, bool is_reflected) {
    expr.def(("__" + name + "__").c_str(),
             [=](const Expr& self, const Value& other) {
               const Expr operand = typed(other, self.type());
               return is_reflected ? operation(operand, self) : operation(self, operand);
             },
             nb::is_operator());
  };
  const std::map<std::string, Operation> arithmetic{{"add", by(Add)},
                                                    {"sub", by(Sub)},
                                                    {"mul", by(Mul)},
                                                    {"truediv", dividing(true)},
                                                    {"floordiv", dividing(false)},
                                                    {"mod", by(Mod)},
                                                    {"pow", by(Pow)},
                                                    {"lshift", by(ShiftLeft)},
                                                    {"rshift", by(ShiftRight)},
                                                    {"and", by(And, BitAnd)},
                                                    {"or", by(Or, BitOr)},
                                                    {"xor", by(Ne, BitXor)}};
  for (const auto& [name, operation] : arithmetic) {
    define(name, operation, false);
    define("r" + name, operation, true);
  }
  for (const auto& [name, mirrored, op] : {std::tuple("lt", "gt", Lt), {"le", "ge", Le}}) {
    define(name, by(op), false);
    define(mirrored, by(op), true);
  }
  define("eq", by(Eq), false);
  define("ne", by(Ne), false);
  expr.def("__neg__", [](const Expr& self) { return -self; })
      .def("__invert__", [](const Expr& self) { return !self; })
      .def("__abs__", [](const Expr& self) { return unary(UnaryOp::Abs, self); });
}

int64_t known_number(const Expr& expr) {
  const std::optional<int64_t> value = expr.as_int();
  require(
      value.has_value(),
      "{} is known only when the kernel runs; use select, &, | and ~, and not if, and, or and not",
      expr);
  return *value;
}

void define_expressions(nb::module_& module) {
  define_enumeration<DType>(module);
  nb::class_<Expr> expr(
      module, "Expr",
      "A scalar expression. A plain number takes the type of what it is combined with.");
  expr.def(nb::init_implicit<int64_t>(), "index"_a)
      .def_prop_ro("type", &Expr::type)
      .def("as_int", &Expr::as_int, comment_on(" as_int()"))
      .def("__index__", known_number)
      .def("__bool__", [](const Expr& self) { return known_number(self) != 0; })
      .def("__repr__", [](const Expr& self) { return to_string(self); });
  define_operators(expr);
  define_class<Var, Expr>(module)
      .def_static("symbol", &Var::symbol, "name"_a, comment_on("Var symbol("))
      .def_prop_ro("name", &Var::name)
      .def_prop_ro("extent", &Var::extent, nb::rv_policy::copy);

  const std::vector<Enumerator> functions = enumerators_of("UnaryOp");
  for (auto op = static_cast<size_t>(UnaryOp::Sqrt); op < functions.size(); ++op) {
    module.def(
        nb::str(nb::str(functions[op].name.c_str()).attr("lower")()).c_str(),
        [op](const Expr& x) { return unary(static_cast<UnaryOp>(op), x); }, "x"_a);
  }
  for (const auto& [name, op] : {std::pair("minimum", BinaryOp::Min),
                                 {"maximum", BinaryOp::Max},
                                 {"checked", BinaryOp::Checked}}) {
    module.def(
        name,
        [op = op](const Value& a, const Value& b) { return std::apply(by(op), of_one_type(a, b)); },
        "a"_a, "b"_a, comment_on_type("BinaryOp"));
  }
  module.def("constant", &constant, "type"_a, "value"_a)
      .def(
          "cast", [](DType type, const Value& value) { return cast(type, as_expr(value)); },
          "type"_a, "value"_a, comment_on("Expr cast("))
      .def(
          "select",
          [](const Expr& condition, const Value& a, const Value& b) {
            const auto [if_true, if_false] = of_one_type(a, b);
            return select(condition, if_true, if_false);
          },
          "condition"_a, "if_true"_a, "if_false"_a, comment_on("Expr select("))
      .def("tuple_of", &tuple_of, "fields"_a, comment_on("Expr tuple_of("))
      .def("field", &field, "tuple"_a, "position"_a);
}

using Extent = std::variant<Expr, int64_t>;
using Extents = std::vector<Extent>;

Shape shape_of(const Extents& extents) {
  Shape shape;
  for (const Extent& extent : extents)
    shape.push_back(std::visit([](const auto& own) { return Expr(own); }, extent));
  return shape;
}

Expr element_of(const Tensor& tensor, const std::variant<Expr, int64_t, Extents>& at) {
  if (const auto* several = std::get_if<Extents>(&at)) return tensor(shape_of(*several));
  return tensor(at.index() == 0 ? std::get<Expr>(at) : Expr(std::get<int64_t>(at)));
}

/// The axes and then the reduced axes of a stage, named after the parameters of `formula`.
std::vector<Var> axes_for(nb::handle formula, const Extents& shape, const Extents& extents) {
  std::vector<Var> axes = make_axes("i", shape_of(shape));
  std::ranges::copy(make_axes("k", shape_of(extents)), std::back_inserter(axes));
  const nb::object names =
      nb::module_::import_("inspect").attr("getfullargspec")(formula).attr("args");
  for (size_t i = 0; i < std::min(axes.size(), nb::len(names)); ++i)
    axes[i] = Var(nb::cast<std::string>(names[i]), axes[i].extent());
  return axes;
}

nb::object call_at(nb::handle formula, const Indices& axes) {
  return call(formula, *nb::tuple(nb::cast(axes)));
}

Expr value_at(nb::handle formula, const Indices& axes) {
  return as_expr(result_as<Value>(call_at(formula, axes), "an expression"));
}

Stage make_stage(const std::string& name, const Extents& shape,
                 const std::variant<Reducer, Combiner>& reducer, const Extents& extents,
                 const Formula& formula) {
  const std::vector<Var> axes = axes_for(formula, shape, extents);
  const auto middle = axes.begin() + std::ssize(shape);
  const auto* own = std::get_if<Combiner>(&reducer);
  Stage stage = reduce(name, {axes.begin(), middle},
                       own != nullptr ? Reducer::Custom : std::get<Reducer>(reducer),
                       {middle, axes.end()}, value_at(formula, as_indices(axes)));
  if (own != nullptr) stage.combiner = *own;
  return stage;
}

Stage make_update(const std::string& name, const Extents& shape, const Formula& initial,
                  Reducer reducer, const Extents& extents,
                  const Function<std::pair<Extents, Value>(...)>& write) {
  return update(name, shape_of(shape), std::bind_front(value_at, initial), reducer,
                shape_of(extents), [&](Indices axes, const Indices& k) {
                  axes.insert(axes.end(), k.begin(), k.begin() + std::ssize(extents));
                  const auto [at, value] = result_as<std::pair<Extents, Value>>(
                      call_at(write, axes), "indices and a value");
                  return Write{shape_of(at), as_expr(value)};
                });
}

void define_stages(nb::module_& module) {
  define_class<Tensor>(module)
      .def(
          "__init__",
          [](Tensor* self, const std::string& name, DType type, const Extents& shape) {
            new (self) Tensor(name, type, shape_of(shape));
          },
          "name"_a, "type"_a, "shape"_a)
      .def_prop_ro("name", &Tensor::name)
      .def_prop_ro("type", &Tensor::type)
      .def_prop_ro("shape", &Tensor::shape, nb::rv_policy::copy)
      .def("__getitem__", element_of, "Reads one element.")
      .def("__eq__", std::equal_to<Tensor>(), nb::is_operator())
      .def("__hash__", &Tensor::id)
      .def("__repr__", [](const Tensor& self) { return to_string(self); });
  define_enumeration<Reducer>(module);
  define_class<Combiner>(module).def(
      "__init__",
      [](Combiner* self, const Expr& identity, const Function<Expr(Expr, Expr)>& combine) {
        new (self) Combiner(
            identity, [&](const Expr& a, const Expr& b) { return value_at(combine, {a, b}); });
      },
      "identity"_a, "combine"_a, comment_on("Combiner(Expr identity"));
  define_class<Stage>(module)
      .def_ro("tensor", &Stage::tensor)
      .def_ro("axes", &Stage::axes)
      .def_ro("reduced", &Stage::reduced)
      .def_ro("reducer", &Stage::reducer)
      .def_ro("value", &Stage::value)
      .def_prop_ro("name", [](const Stage& self) { return self.tensor.name(); })
      .def("inputs", &Stage::inputs, comment_on(" inputs()"))
      .def(
          "__getitem__",
          [](const Stage& self, const std::variant<Expr, int64_t, Extents>& at) {
            return element_of(self.tensor, at);
          },
          "Reads one element.")
      .def("__repr__", [](const Stage& self) { return to_string(self); });
  // With only `__getitem__`, Python would iterate over them for ever.
  for (const char* name : {"Tensor", "Stage"}) module.attr(name).attr("__iter__") = nb::none();
  module
      .def(
          "compute",
          [](const std::string& name, const Extents& shape, const Formula& formula) {
            return make_stage(name, shape, Reducer::Sum, {}, formula);
          },
          "name"_a, "shape"_a, "formula"_a,
          "A stage whose element at `i` is `formula(*i)`. Its loops are named after those "
          "parameters.")
      .def("reduce", make_stage, "name"_a, "shape"_a, "reducer"_a, "extents"_a, "formula"_a,
           "A stage whose element at `i` combines `formula(*i, *k)` for every `k` within "
           "`extents`. Its loops are named after those parameters.")
      .def("scan", &scan, "state"_a, "axis"_a, "stage"_a, comment_on("Stage scan("))
      .def("update", make_update, "name"_a, "shape"_a, "initial"_a, "reducer"_a, "extents"_a,
           "write"_a, comment_on("Stage update("));
}

void make_workload(Workload* self, const std::vector<std::variant<Tensor, Operand>>& given,
                   const std::vector<Stage>& stages,
                   const std::vector<std::variant<Tensor, Stage>>& wanted,
                   const std::vector<Var>& symbols) {
  std::vector<Operand> operands;
  operands.reserve(given.size());
  for (const auto& operand : given)
    operands.push_back(std::visit([](const auto& own) { return Operand{own}; }, operand));
  std::vector<Tensor> results;
  results.reserve(wanted.size());
  for (const auto& result : wanted)
    results.push_back(result.index() == 0 ? std::get<Tensor>(result)
                                          : std::get<Stage>(result).tensor);
  if (results.empty() && !stages.empty()) results.push_back(stages.back().tensor);
  new (self) Workload(operands, stages, results, symbols);
}

std::string formulas_of(const Workload& workload) {
  const Workload& named = workload.as_named() != nullptr ? *workload.as_named() : workload;
  std::string text;
  for (const Operand& operand : named.operands()) text += to_string(operand.tensor) + "\n";
  for (const Stage& stage : named.stages()) text += to_string(stage) + "\n";
  return text;
}

}  // namespace

void define_formulas(nb::module_& module) {
  define_expressions(module);
  define_stages(module);
  define_class<Operand>(module)
      .def(nb::init<Tensor, bool>(), "tensor"_a, "layout_free"_a = false)
      .def_ro("tensor", &Operand::tensor)
      .def_ro("layout_free", &Operand::layout_free, comment_on("bool layout_free"));
  define_class<Workload>(module)
      .def("__init__", make_workload, "operands"_a, "stages"_a, "results"_a = nb::tuple(),
           "symbols"_a = nb::tuple(),
           "`stages` come in dependency order. With no `results`, the last is the result. Refuses "
           "what is not well formed.")
      .def_prop_ro("operands", &Workload::operands)
      .def_prop_ro("stages", &Workload::stages)
      .def_prop_ro("results", &Workload::results)
      .def_prop_ro("symbols", &Workload::symbols)
      .def_prop_ro("text", &Workload::text, comment_on("& text()"))
      .def_prop_ro("key", &Workload::key, comment_on("& key()"))
      .def("given_name", &Workload::given_name, "name"_a, comment_on("& given_name("))
      .def("__repr__", formulas_of);
}

}  // namespace hone::python
