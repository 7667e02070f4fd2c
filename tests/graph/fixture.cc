#include "graph/fixture.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/parser.h"
#include "hone/runtime/host_operations.h"
#include "support/error_of.h"

namespace hone {
namespace {

/// Takes a plan's steps, with the interpreter for its kernels. All that a call must write first is
/// filled with NaN.
class PlanRun : program::Effects {
 public:
  PlanRun(const Plan& plan, const Arrays& inputs, Ints sizes)
      : plan_(plan), symbols_(std::move(sizes)) {
    symbols_.resize(plan.positions.size());
    for (size_t i = 0; i < inputs.size(); ++i) memory_[{Kind::Input, i}] = inputs[i];
    for (size_t i = 0; i < plan.sources.size(); ++i)
      memory_[{Kind::Source, i}] = plan.sources[i].read();
    for (size_t i = 0; i < plan.prepared.size(); ++i) {
      reserve({Kind::Prepared, i}, plan.prepared[i].type,
              to_formulas(plan.prepared[i].shape, plan));
    }
  }

  Arrays outputs() && {
    for (const auto& [workload, operands, results] : plan_.preparations)
      call(workload, operands, results, {});
    program::run(plan_.program, symbols_, symbol_names(plan_), *this);
    Arrays outputs;
    while (outputs.size() < plan_.outputs.size())
      outputs.push_back(memory_.at({Kind::Output, outputs.size()}));
    return outputs;
  }

 private:
  using Kind = Storage::Kind;

  void call(int64_t position) override {
    const Call& made = plan_.calls[position];
    const Workload& workload = plan_.tasks[made.task].workload;
    for (size_t i = 0; i < made.operands.size(); ++i) {
      EXPECT_EQ(workload.operands()[i].layout_free, made.operands[i].storage.is_constant());
    }
    call(workload, made.operands, made.results, made.symbols);
  }

  void call(const Workload& workload, const std::vector<Argument>& operands,
            const std::vector<Argument>& results, const std::vector<Expr>& symbols) {
    const Ints sizes = values(to_formulas(symbols, plan_));
    EXPECT_THAT(sizes, testing::Each(testing::Ge(1)));
    Arrays arrays;
    for (size_t i = 0; i < operands.size(); ++i) {
      arrays.push_back(allocate(workload.operands()[i].tensor, workload.symbols(), sizes));
      std::ranges::copy(bytes_for(operands[i], arrays.back()), arrays.back().bytes.begin());
      const bool updates = std::ranges::any_of(workload.stages(), is_update);
      EXPECT_TRUE(updates ||
                  std::ranges::count(results, operands[i].storage, &Argument::storage) == 0);
    }
    arrays = interpret(workload, arrays, sizes);
    for (size_t i = 0; i < results.size(); ++i) {
      std::ranges::copy(arrays[i].bytes, bytes_for(results[i], arrays[i]).begin());
    }
  }

  int64_t read(const program::Read& step) override {
    return std::get<int64_t>(read_element(bytes_at(step.tensor).data(), step.type, step.element));
  }

  void lay_out(const program::LayOut& step) override {
    for (size_t i = 0; i < step.bytes.size(); ++i)
      reserve({Kind::Arena, step.first_slot + i}, DType::U8, {step.bytes[i]});
  }

  void deliver(const program::Deliver& step) override {
    reserve({Kind::Output, static_cast<size_t>(step.output)}, plan_.outputs[step.output].type,
            step.shape);
    if (!step.growth) return;
    symbols_[step.growth->spare] = 0;
    const Array& past = memory_.at({Kind::Input, static_cast<size_t>(step.growth->input)});
    Array& cache = memory_.at({Kind::Output, static_cast<size_t>(step.output)});
    const int64_t rows = std::reduce(past.shape.begin(), past.shape.begin() + step.growth->axis,
                                     int64_t{1}, std::multiplies{});
    for (int64_t i = 0; i < past.size(); ++i)
      cache.set(i / (past.size() / rows) * (cache.size() / rows) + i % (past.size() / rows),
                past.get(i));
  }

  void copy(const program::Copy& step) override {
    std::vector<std::byte>& to = bytes_at({program::Space::Arena, step.slot});
    to.resize(step.kept.evaluate(symbols_));
    std::copy_n(bytes_at(step.from).begin(), step.bytes.evaluate(symbols_), std::back_inserter(to));
  }

  void compute(const program::Host& step) override {
    std::vector<std::byte*> tensors;
    for (const auto* list : {&step.operands, &step.results}) {
      for (const program::Host::Tensor& tensor : *list)
        tensors.push_back(bytes_at(tensor.place).data());
    }
    HostOperations().compute(step, tensors, values(step.numbers));
  }

  [[nodiscard]] Ints values(const std::vector<SizeFormula>& formulas) const {
    Ints result;
    for (const SizeFormula& formula : formulas) result.push_back(formula.evaluate(symbols_));
    return result;
  }

  void reserve(Storage storage, DType type, const std::vector<SizeFormula>& shape) {
    std::ranges::fill((memory_[storage] = Array::zeros(type, values(shape))).bytes,
                      std::byte{0xff});
  }

  std::vector<std::byte>& bytes_at(const program::Place& place) {
    for (const Kind kind : {Kind::Input, Kind::Output, Kind::Arena}) {
      const Storage storage{kind, static_cast<size_t>(place.index)};
      if (to_place(storage) == place) return memory_[storage].bytes;
    }
    return nothing_;
  }

  std::span<std::byte> bytes_for(const Argument& argument, const Array& array) {
    std::vector<std::byte>& all = memory_[argument.storage].bytes;
    const auto begin = static_cast<size_t>(to_formula(argument.offset, plan_).evaluate(symbols_) *
                                           size_of(array.type));
    ensure(begin + array.bytes.size() <= all.size(), "an argument overruns its storage");
    ensure(!argument.storage.is_constant() || array.bytes.size() == all.size(),
           "a constant is passed in part");
    return std::span(all).subspan(begin, array.bytes.size());
  }

  const Plan& plan_;
  Ints symbols_;
  std::map<Storage, Array> memory_;
  std::vector<std::byte> nothing_;
};

}  // namespace

Array tabulate(DType type, const Ints& shape, const ElementFunction& element) {
  Array array = Array::zeros(type, shape);
  Ints indices(shape.size());
  for (int64_t i = 0; i < array.size(); ++i) {
    array.set(i, element(indices));
    for (size_t dim = shape.size(); dim-- > 0;) {
      if (++indices[dim] < shape[dim]) break;
      indices[dim] = 0;
    }
  }
  return array;
}

double at(const Array& array, const Ints& indices) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < array.shape.size(); ++dim) {
    offset = offset * array.shape[dim] + indices.at(dim);
  }
  return to_double(array.get(offset));
}

double sum_over(const Ints& shape, const ElementFunction& term) {
  double sum = 0;
  tabulate(DType::F64, shape, [&](const Ints& i) { return sum += term(i); });
  return sum;
}

void expect_close(const Array& actual, const Array& expected) {
  ASSERT_EQ(actual.type, expected.type);
  ASSERT_EQ(actual.shape, expected.shape);
  const double tolerance = !is_float(actual.type) ? 0 : actual.type == DType::F16 ? 1e-3 : 1e-5;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double got = to_double(actual.get(i));
    const double wanted = to_double(expected.get(i));
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    ASSERT_NEAR(got, wanted, tolerance * (1 + std::abs(wanted))) << "at element " << i;
  }
}

Arrays run_plan(const Plan& plan, const Arrays& inputs, const Ints& sizes) {
  return PlanRun(plan, inputs, sizes).outputs();
}

const Workload& workload_of(const Plan& plan, size_t call) {
  return plan.tasks.at(plan.calls.at(call).task).workload;
}

std::vector<std::string> call_names(const Plan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.calls.size());
  for (const Call& call : plan.calls) names.push_back(plan.tasks[call.task].name);
  return names;
}

std::vector<std::string> task_keys(const Plan& plan) {
  std::vector<std::string> keys;
  keys.reserve(plan.tasks.size());
  for (const Task& task : plan.tasks) keys.push_back(task.workload.key());
  return keys;
}

void GraphTest::restart(int64_t opset) {
  model = OnnxBuilder(opset);
  inputs.clear();
}

Array GraphTest::random(const Ints& shape, DType type) {
  return random_array(type, shape, ++serial_);
}

std::string GraphTest::input(const Array& value) {
  inputs.push_back(value);
  return model.input("x" + std::to_string(++serial_), value.type,
                     {value.shape.begin(), value.shape.end()});
}

std::string GraphTest::constant(const Array& value) {
  return model.constant("c" + std::to_string(++serial_), value);
}

std::string GraphTest::integers(const Ints& values) {
  return constant(array_of(DType::I64, {std::ssize(values)}, {values.begin(), values.end()}));
}

Plan GraphTest::plan(const PlanOptions& options) {
  PlanOptions checked = options;
  checked.check_passes = true;
  Plan plan = make_plan(model.save(folder / "model.onnx"), checked);
  // `tune db check` has only the text.
  for (const auto& task : plan.tasks) {
    EXPECT_EQ(parse_workload(task.workload.text()).text(), task.workload.text());
  }
  return plan;
}

Plan GraphTest::plan_for(const std::string& tensor) {
  model.output(tensor);
  return plan();
}

Array GraphTest::result(const std::string& tensor) {
  return run_plan(plan_for(tensor), inputs).back();
}

void GraphTest::expect(const std::string& tensor, const Ints& shape,
                       const std::vector<double>& values, DType type) {
  expect_close(result(tensor), array_of(type, shape, values));
}

std::string GraphTest::error() { return error(model.save(folder / "model.onnx")); }

std::string GraphTest::error(const std::filesystem::path& file) {
  return error_of([&] { return make_plan(file); });
}

}  // namespace hone
