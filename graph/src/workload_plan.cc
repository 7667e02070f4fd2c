// The plan of a workload that was written by hand.
#include <algorithm>
#include <cctype>
#include <set>

#include "dims.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "read_bounds.h"

namespace hone {
namespace {

using Kind = Storage::Kind;

/// Says things in the names that the workload was given.
class GivenNames {
 public:
  explicit GivenNames(const Workload& workload) : workload_(workload) {
    for (const Var& symbol : workload.symbols()) {
      symbols_.push_back(Var::symbol(workload.given_name(symbol.name())));
      substitution_.emplace(symbol, symbols_.back());
      require(std::ranges::count(symbols_, symbols_.back().name(), &Var::name) == 1,
              "two symbols are called '{}'", symbols_.back().name());
    }
  }

  [[nodiscard]] const std::vector<Var>& symbols() const { return symbols_; }

  TensorInfo port_of(const Tensor& tensor) {
    TensorInfo port{workload_.given_name(tensor.name()), tensor.type(), tensor.shape()};
    require(ports_.insert(port.name).second, "two operands or results are called '{}'", port.name);
    require(tensor.is_dense(), "{} has strides, but operands and results must be dense", port.name);
    require(element_count(port.shape) != 0, "{} has no elements", port.name);
    for (Expr& extent : port.shape) extent = substitute(extent, substitution_);
    return port;
  }

 private:
  Workload workload_;
  std::vector<Var> symbols_;
  Substitution substitution_;
  std::set<std::string> ports_;
};

Argument add_operand(Plan& plan, const Operand& operand, const TensorInfo& info) {
  if (!operand.layout_free) {
    plan.inputs.push_back(info);
    return {{Kind::Input, plan.inputs.size() - 1}};
  }
  require(operand.tensor.span().as_int().has_value(),
          "{} is layout-free, so its shape must be fixed", info.name);
  const auto lacks_value = [name = info.name]() -> Array {
    fail("the layout-free operand {} needs a value; give it through get_weight", name);
  };
  plan.sources.push_back({info, lacks_value});
  return {{Kind::Source, plan.sources.size() - 1}};
}

void add_symbol(Plan& plan, const Var& symbol, const PlanOptions& options) {
  const auto has_it = [&](const TensorInfo& input) {
    return std::ranges::count(input.shape, symbol) > 0;
  };
  require(std::ranges::any_of(plan.inputs, has_it),
          "the symbol {} must be a whole extent of an operand, which gives it its value", symbol);
  const std::optional<Interval> range = flag_for(symbol.name(), options);
  if (range && range->min == 0) fail<UsageError>("the symbol {} must be at least 1", symbol);
  plan.positions.emplace(symbol, plan.symbols.size());
  plan.symbols.push_back({symbol, range, range.value_or(Interval{.min = 1})});
}

}  // namespace

Plan make_plan(const Workload& workload, const std::string& name, const PlanOptions& options) {
  // It becomes part of the kernel's name in generated source.
  const auto is_plain = [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) != 0 || letter == '_');
  };
  require(!name.empty() && std::ranges::all_of(name, is_plain) && std::isdigit(name[0]) == 0,
          "a workload's name must be an identifier, which '{}' is not", name);

  if (options.precision) {
    fail<UsageError>("a precision applies to models; a workload's formulas give its types");
  }

  Plan plan{.tasks = {{workload, name, 1}}};
  GivenNames given(workload);
  Call call{.symbols = as_indices(given.symbols()), .nodes = {name}};
  for (const Operand& operand : workload.operands())
    call.operands.push_back(add_operand(plan, operand, given.port_of(operand.tensor)));
  for (const Tensor& result : workload.results()) {
    call.results.push_back({{Kind::Output, plan.outputs.size()}});
    plan.outputs.push_back(given.port_of(result));
  }
  std::vector<std::string> names;
  for (const Var& symbol : given.symbols()) {
    add_symbol(plan, symbol, options);
    names.push_back(symbol.name());
  }
  check_dims(options, names);
  require_reads_in_bounds(workload);
  plan.calls.push_back(std::move(call));
  program::Steps& steps = plan.program.variants.emplace_back();
  program::Agree all;
  while (all.inputs.size() < plan.inputs.size()) all.inputs.push_back(std::ssize(all.inputs));
  steps.emplace_back(all);
  for (int64_t i = 0; i < std::ssize(plan.outputs); ++i) {
    steps.emplace_back(program::Deliver{i, to_formulas(plan.outputs[i].shape, plan)});
  }
  steps.emplace_back(program::Call{0});
  return plan;
}

}  // namespace hone
