#include "hone/driver/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "constants.h"
#include "hone/core/narrow_types.h"
#include "hone/core/precision.h"
#include "hone/driver/closeness.h"
#include "hone/ir/interpreter.h"
#include "hone/runtime/model.h"
#include "hone/target/names.h"
#include "reference.h"
#include "structure.h"

namespace hone {
namespace {

/// The source, with the extents and the plan that the library was compiled for.
Job job_like(const Manifest& library, const std::filesystem::path& source) try {
  JobOptions options{.target = resolve_target("native", 1)};
  options.plan.for_gpu = library.target.device != DeviceKind::Cpu;
  options.plan.precision = parse_precision(library.precision);
  for (const auto& [name, min, max] : library.dims) options.plan.dims[name] = {min, max};
  return Job(source, std::move(options)).with_decisions({library.plan.begin(), library.plan.end()});
} catch (const UsageError& error) {
  fail("the library was compiled from another model, with {}", error.what());
}

/// A dense copy of `tensor`, whose strides may leave gaps that belong to others.
Array elements_of(const Tensor& tensor, const void* data, std::span<const Var> symbols,
                  std::span<const int64_t> sizes) {
  std::vector<int64_t> shape;
  std::vector<int64_t> offsets = {0};
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    shape.push_back(evaluate(tensor.dim(dim), symbols, sizes));
    const int64_t stride = evaluate(tensor.strides()[dim], symbols, sizes);
    std::vector<int64_t> inner;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape.back(); ++i) inner.push_back(offset + i * stride);
    }
    offsets = std::move(inner);
  }
  Array array = Array::zeros(tensor.type(), shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    array.set(i, read_element(static_cast<const std::byte*>(data), tensor.type(), offsets[i]));
  }
  return array;
}

/// What rounding may do to a workload's results.
struct Rounding {
  /// The least precise float type that it holds values in, if any.
  std::optional<DType> precision;
  /// Whether it makes whole numbers of floats, which a last bit may tip to the next one.
  bool quantises = false;
};

Rounding rounding_of(const Workload& workload) {
  Rounding rounding;
  const auto note = [&](const Expr& expr) {
    const bool is_coarsest =
        rounding.precision && is_coarse(*rounding.precision) && expr.type() != DType::BF16;
    if (is_float(expr.type()) && expr.as<Load>() == nullptr && !is_coarsest) {
      rounding.precision = expr.type();
    }
    rounding.quantises |= rounds_to_whole(expr);
  };
  for (const Stage& stage : workload.stages()) visit(stage.value, note);
  return rounding;
}

/// Whether a few values tipping to the next whole number, or to the other side of a comparison as
/// in ArgMax, explain the `wrong` elements.
bool is_tipped(const Array& actual, const Array& expected, const std::vector<int64_t>& wrong,
               const Rounding& rounding) {
  constexpr double share = 0.01;
  // Through a sum, one tip moves many results by a little.
  if (is_float(expected.type))
    return rounding.quantises && relative_error(actual, expected) <= share;
  const double few = share * static_cast<double>(expected.size());
  if (!rounding.quantises) return rounding.precision && static_cast<double>(wrong.size()) <= few;
  return static_cast<double>(wrong.size()) <= std::max(few, 1.0) &&
         std::ranges::all_of(wrong, [&](int64_t i) {
           return std::abs(to_double(actual.get(i)) - to_double(expected.get(i))) <= 1;
         });
}

/// How `actual` differs from `expected`, if by more than rounding.
std::optional<std::string> mismatch(const Array& actual, const Array& expected,
                                    const Rounding& rounding) {
  const std::vector<int64_t> wrong =
      differing_elements(actual, expected, rounding.precision.value_or(expected.type));
  if (wrong.empty() || is_tipped(actual, expected, wrong, rounding)) return std::nullopt;
  return fmt::format("gets {} of {} elements wrong: element {} is {:.7g}, but should be {:.7g}",
                     wrong.size(), expected.size(), wrong[0], to_double(actual.get(wrong[0])),
                     to_double(expected.get(wrong[0])));
}

/// Follows a run of a library that has the job's structure, until a call differs.
class CallChecker {
 public:
  CallChecker(const Manifest& library, const Job& job)
      : library_(library),
        plan_(job.plan()),
        reference_(job),
        constants_(plan_, std::bind_front(&CallChecker::read, this),
                   std::bind_front(&CallChecker::compute, this)) {}

  void check(const FinishedCall& done) {
    // A loop's later iterations are left out, so that its constants need not be held.
    if (verification_.difference || !checked_.insert(done.position).second) return;
    ++verification_.calls;
    const Call& call = plan_.calls[done.position];
    const std::optional<std::string> fault = fault_of(call, done);
    if (changed_ == nullptr && !fault) return;

    const std::string outcome = fmt::format("the kernel for {} {}", fmt::join(call.nodes, ", "),
                                            fault.value_or("does not show it on these inputs"));
    if (changed_ == nullptr) {
      verification_.difference = {call.nodes.front(), outcome};
      return;
    }
    verification_.difference = {
        changed_->reader.empty() ? call.nodes.front() : changed_->reader,
        fmt::format("the library was compiled with other values of its constant '{}'; {}",
                    changed_->info.name, outcome)};
  }

  [[nodiscard]] const Verification& verification() const { return verification_; }

 private:
  Array read(size_t position) {
    Array contents = plan_.sources[position].read();
    const std::string& digest = library_.source_digests[position];
    if (changed_ == nullptr && !digest.empty() && digest != digest_of(contents)) {
      changed_ = &plan_.sources[position];
    }
    return contents;
  }

  std::vector<Array> compute(const Workload& preparation, std::span<const Array* const> operands) {
    return reference_.evaluate(preparation, addresses_of(operands));
  }

  std::vector<Array> expected_results(const Call& call, const FinishedCall& done) {
    std::vector<void*> operands;
    operands.reserve(call.operands.size());
    for (const Argument& operand : call.operands) {
      operands.push_back(operand.storage.is_constant()
                             ? view_of(constants_.fetch(operand.storage)).data
                             : done.buffers[operands.size()]);
    }
    std::vector<Array> results =
        reference_.evaluate(plan_.tasks[call.task].workload, std::move(operands), done.symbols);
    for (const Argument& operand : call.operands) constants_.release(operand.storage);
    return results;
  }

  std::optional<std::string> fault_of(const Call& call, const FinishedCall& done) try {
    const Workload& workload = plan_.tasks[call.task].workload;
    const std::vector<Array> results = expected_results(call, done);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto elements_at = [&](const void* data) {
        return elements_of(workload.results()[i], data, workload.symbols(), done.symbols);
      };
      const Array actual = elements_at(done.buffers[call.operands.size() + i]);
      const Array expected = elements_at(results[i].bytes.data());
      if (auto fault = mismatch(actual, expected, rounding_of(workload))) return fault;
      verification_.largest_error =
          std::max(verification_.largest_error, relative_error(actual, expected));
    }
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return fmt::format("succeeds where {}", refusal.what());
  }

  const Manifest& library_;
  const Plan& plan_;
  Reference reference_;
  Constants constants_;
  /// The first source read that is not the one that was compiled.
  const SourceConstant* changed_ = nullptr;
  std::set<size_t> checked_;
  Verification verification_;
};

}  // namespace

Verification verify(const Model& compiled, const std::filesystem::path& source,
                    std::span<const Array> inputs, const std::map<size_t, Array>& replaced) {
  const Job job = job_like(compiled.manifest(), source);
  if (auto difference = structural_difference(compiled.manifest(), job)) return {difference};

  CallChecker checker(compiled.manifest(), job);
  Context context(compiled);
  for (const auto& [index, value] : replaced) context.replace_default(index, view_of(value));
  context.observe([&](const FinishedCall& done) { checker.check(done); });
  context.run(inputs);
  return checker.verification();
}

}  // namespace hone
