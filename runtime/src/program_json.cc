#include "program_json.h"

#include <array>

#include "hone/core/scalar.h"

namespace hone {

void to_json(Json& json, const SizeFormula& formula) {
  if (formula.op == SizeFormula::Op::Constant) {
    json = formula.value;
    return;
  }
  json = Json::array({size_operator_names()[static_cast<size_t>(formula.op)]});
  if (formula.op == SizeFormula::Op::Symbol) json.push_back(formula.value);
  for (const SizeFormula& operand : formula.operands) json.push_back(operand);
}

void from_json(const Json& json, SizeFormula& formula) {
  if (json.is_number_integer()) {
    formula = json.get<int64_t>();
    return;
  }
  const auto operand = [&](size_t position) { return json.at(position).get<SizeFormula>(); };
  switch (const auto op = parse_name<SizeFormula::Op>(size_operator_names(), json.at(0))) {
    case SizeFormula::Op::Symbol: formula = SizeFormula::symbol(json.at(1).get<int64_t>()); break;
    case SizeFormula::Op::Select:
      formula = SizeFormula::select(operand(1), operand(2), operand(3));
      break;
    default: formula = SizeFormula::binary(op, operand(1), operand(2));
  }
}

void to_json(Json& json, DType type) { json = to_string(type); }

void from_json(const Json& json, DType& type) {
  const auto name = json.get<std::string>();
  const auto parsed = parse_dtype(name);
  if (!parsed) fail("the manifest has the unknown element type '{}'", name);
  type = *parsed;
}

namespace program {
namespace {

// In the order of their enumerations, and of `Step`.
constexpr auto space_names =
    std::to_array<std::string_view>({"none", "input", "output", "weights", "arena"});
constexpr auto step_names = std::to_array<std::string_view>(
    {"call", "check", "agree", "let", "read", "lay_out", "deliver", "copy", "host", "if", "while"});

}  // namespace

void to_json(Json& json, Space space) { json = space_names.at(static_cast<size_t>(space)); }
void from_json(const Json& json, Space& space) { space = parse_name<Space>(space_names, json); }

// nlohmann/json finds these by argument-dependent lookup, which skips unnamed namespaces.
static void to_json(Json& json, Operation operation) {
  json = operation_names.at(static_cast<size_t>(operation));
}

static void from_json(const Json& json, Operation& operation) {
  operation = parse_name<Operation>(operation_names, json);
}

static void to_json(Json& json, const Check& check) {
  json = {{"holds", check.holds}, {"message", check.message}};
  if (check.otherwise) json["otherwise"] = *check.otherwise;
}

static void from_json(const Json& json, Check& check) {
  json.at("holds").get_to(check.holds);
  json.at("message").get_to(check.message);
  if (json.contains("otherwise")) check.otherwise = json.at("otherwise").get<int64_t>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Growth, input, axis, kept, end, spare)

static void to_json(Json& json, const Deliver& step) {
  json = {{"output", step.output}, {"shape", step.shape}};
  if (step.growth) json["growth"] = *step.growth;
}

static void from_json(const Json& json, Deliver& step) {
  json.at("output").get_to(step.output);
  json.at("shape").get_to(step.shape);
  if (json.contains("growth")) step.growth = json.at("growth").get<Growth>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, space, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Call, position, when)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Agree, inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Let, symbol, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Read, symbol, tensor, type, element)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LayOut, arena, first_slot, bytes)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Copy, from, bytes, arena, slot, kept)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Host::Tensor, place, type, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Host, operation, operands, numbers, results)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(If, condition, if_true, if_false)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(While, condition, body)

void to_json(Json& json, const Step& step) {
  std::visit([&](const auto& kind) { json = kind; }, step);
  json["step"] = step_names.at(step.index());
}

void from_json(const Json& json, Step& step) {
  static const std::array<Step, step_names.size()> blanks = {
      Call{}, Check{}, Agree{}, Let{}, Read{}, LayOut{}, Deliver{}, Copy{}, Host{}, If{}, While{}};
  step = blanks.at(parse_name<size_t>(step_names, json.at("step")));
  std::visit([&](auto& kind) { json.get_to(kind); }, step);
}

}  // namespace program
}  // namespace hone
