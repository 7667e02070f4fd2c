#include "manifest_checks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "hone/core/fail.h"

namespace hone {
namespace {

void check_index(int64_t index, auto count, std::string_view what) {
  if (index < 0 || std::cmp_greater_equal(index, count)) {
    fail("the manifest refers to {} {}, but has only {}", what, index, count);
  }
}

class Checker {
 public:
  explicit Checker(const Manifest& manifest) : manifest_(manifest), program_(manifest.program) {}

  void check_all() {
    for (const Manifest::Port& port : manifest_.inputs) check_input(port);
    for (const Manifest::Default& input : manifest_.defaults) {
      check_input(input.port);
      check_symbol(input.flag);
    }
    for (int64_t position = 0; position < std::ssize(manifest_.symbols); ++position) {
      if (bound_.contains(position)) continue;
      fail("the manifest's symbol '{}' is no input's extent", manifest_.symbols[position].name);
    }
    for (const Manifest::Port& port : manifest_.outputs) check(port.shape);
    for (const Manifest::Call& call : manifest_.calls) {
      check(call.symbols);
      for (const auto& [space, index, offset, by_value] : call.arguments) {
        check(program::Place{space, index});
        check(offset);
      }
    }
    check_index(0, program_.variants.size(), "variant");
    for (const program::Steps& steps : program_.variants) {
      check(steps);
      ++variant_;
    }
  }

 private:
  void check_input(const Manifest::Port& port) {
    for (const SizeFormula& extent : port.shape) {
      for (const int64_t symbol : extent.symbols()) {
        check_index(symbol, manifest_.symbols.size(), "symbol");
      }
      if (extent.op == SizeFormula::Op::Symbol) bound_.insert(extent.value);
    }
  }

  void check_symbol(int64_t position) const {
    check_index(position, manifest_.symbols.size() + program_.computed.size(), "symbol");
  }

  template <class... Parts>
    requires(sizeof...(Parts) > 1)
  void check(const Parts&... parts) const {
    (check(parts), ...);
  }
  template <class Item>
  void check(const std::vector<Item>& items) const {
    for (const Item& item : items) check(item);
  }

  void check(const SizeFormula& formula) const {
    for (const int64_t symbol : formula.symbols()) check_symbol(symbol);
  }
  void check(const program::Place& place) const {
    using enum program::Space;
    const auto& [space, index] = place;
    if (space == Input)
      check_index(index, manifest_.inputs.size() + manifest_.defaults.size(), "input");
    if (space == Output) check_index(index, manifest_.outputs.size(), "output");
    if (space == Arena) check_index(index, program_.slots, "arena slot");
  }

  void check(const program::Step& step) const {
    std::visit([this](const auto& kind) { check(kind); }, step);
  }
  void check(const program::Call& step) const {
    check_index(step.position, manifest_.calls.size(), "call");
    check(step.when);
  }
  void check(const program::Check& step) const {
    check(step.holds);
    if (!step.otherwise) return;
    check_index(*step.otherwise, program_.variants.size(), "variant");
    if (*step.otherwise <= variant_) fail("the manifest's variants lead back to an earlier one");
  }
  void check(const program::Agree& step) const {
    for (const int64_t input : step.inputs) check(program::Place{program::Space::Input, input});
  }
  void check(const program::Let& step) const {
    check_symbol(step.symbol);
    check(step.value);
  }
  void check(const program::Read& step) const {
    check_symbol(step.symbol);
    check(step.tensor);
  }
  void check(const program::LayOut& step) const {
    check_index(step.arena, program_.arenas, "arena");
    check_index(step.first_slot + std::ssize(step.bytes) - 1, program_.slots, "arena slot");
    check(step.bytes);
  }
  void check(const program::Deliver& step) const {
    check(program::Place{program::Space::Output, step.output}, step.shape);
    if (!step.growth) return;
    check(program::Place{program::Space::Input, step.growth->input}, step.growth->kept);
    check(step.growth->end);
    check_index(step.growth->axis, step.shape.size(), "axis");
    check_symbol(step.growth->spare);
  }
  void check(const program::Copy& step) const {
    check_index(step.arena, program_.arenas, "arena");
    check(step.from, step.bytes, program::Place{program::Space::Arena, step.slot}, step.kept);
  }
  void check(const program::Host::Tensor& tensor) const { check(tensor.place, tensor.bytes); }
  void check(const program::Host& step) const { check(step.operands, step.numbers, step.results); }
  void check(const program::If& step) const { check(step.condition, step.if_true, step.if_false); }
  void check(const program::While& step) const { check(step.condition, step.body); }

  const Manifest& manifest_;
  const program::Program& program_;
  std::set<int64_t> bound_;
  int64_t variant_ = 0;
};

}  // namespace

void check_references(const Manifest& manifest) { Checker(manifest).check_all(); }

}  // namespace hone
