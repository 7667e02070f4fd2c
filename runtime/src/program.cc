#include "hone/runtime/program.h"

#include <fmt/format.h>

#include "hone/core/fail.h"

namespace hone::program {
namespace {

class Walker {
 public:
  Walker(std::span<int64_t> symbols, Effects& effects) : symbols_(symbols), effects_(effects) {}

  /// Returns the check that stopped it, if one did.
  const Check* walk(const Steps& steps) {
    for (const Step& step : steps) {
      std::visit([this](const auto& kind) { take(kind); }, step);
      if (failed_ != nullptr) break;
    }
    return failed_;
  }

 private:
  [[nodiscard]] bool holds(const SizeFormula& condition) const {
    return condition.evaluate(symbols_) != 0;
  }

  void take(const Call& step) {
    if (holds(step.when)) effects_.call(step.position);
  }
  void take(const Check& step) {
    if (!holds(step.holds)) failed_ = &step;
  }
  void take(const Agree& step) { effects_.agree(step); }
  void take(const Let& step) { symbols_[step.symbol] = step.value.evaluate(symbols_); }
  void take(const Read& step) { symbols_[step.symbol] = effects_.read(step); }
  void take(const LayOut& step) { effects_.lay_out(step); }
  void take(const Deliver& step) { effects_.deliver(step); }
  void take(const Copy& step) { effects_.copy(step); }
  void take(const Host& step) { effects_.compute(step); }
  void take(const If& step) { walk(holds(step.condition) ? step.if_true : step.if_false); }
  void take(const While& step) {
    while (failed_ == nullptr && holds(step.condition)) {
      effects_.iterate();
      walk(step.body);
    }
  }

  std::span<int64_t> symbols_;
  Effects& effects_;
  const Check* failed_ = nullptr;
};

[[noreturn]] void refuse(const Check& check, std::span<const int64_t> symbols,
                         std::span<const std::string> names) {
  if (check.holds.op == SizeFormula::Op::Eq) {
    fail("{} ({} is not {})", check.message, check.holds.operands[0].evaluate(symbols),
         check.holds.operands[1].evaluate(symbols));
  }
  std::vector<std::string> values;
  for (const int64_t symbol : check.holds.symbols()) {
    values.push_back(fmt::format("{} is {}", names[symbol], symbols[symbol]));
  }
  if (values.empty()) throw Error(check.message);
  fail("{} ({})", check.message, fmt::to_string(fmt::join(values, ", ")));
}

}  // namespace

bool If::operator==(const If&) const = default;
bool While::operator==(const While&) const = default;

void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    if (const auto* loop = std::get_if<While>(&step)) for_each_step(loop->body, visit);
    if (const auto* branch = std::get_if<If>(&step)) {
      for_each_step(branch->if_true, visit);
      for_each_step(branch->if_false, visit);
    }
  }
}

void run(const Program& program, std::span<int64_t> symbols, std::span<const std::string> names,
         Effects& effects) {
  for (int64_t variant = 0;;) {
    effects.start();
    const Check* failed = Walker(symbols, effects).walk(program.variants[variant]);
    if (failed == nullptr) return;
    if (!failed->otherwise) refuse(*failed, symbols, names);
    variant = *failed->otherwise;
  }
}

}  // namespace hone::program
