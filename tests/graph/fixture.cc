#include "graph/fixture.h"

#include <algorithm>
#include <cmath>

#include "hone/core/fail.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/parser.h"
#include "support/error_of.h"

namespace hone {
namespace {

/// The plan's memory. All that a call must write first is filled with NaN.
class PlanMemory {
 public:
  PlanMemory(const Plan& plan, const Arrays& inputs, Ints sizes) : sizes_(std::move(sizes)) {
    using Kind = Storage::Kind;
    for (const ModelSymbol& symbol : plan.symbols) symbols_.push_back(symbol.var);
    for (const Array& input : inputs) memory_[Kind::Input].push_back(input);
    for (const auto& source : plan.sources) memory_[Kind::Source].push_back(source.read());
    for (const auto& [name, type, shape] : plan.outputs) reserve(Kind::Output, type, shape);
    for (const auto& [name, type, shape] : plan.prepared) reserve(Kind::Prepared, type, shape);
    for (const ArenaSlot& slot : plan.slots) reserve(Kind::Arena, DType::U8, {slot.bytes});
  }

  void call(const Workload& workload, const std::vector<Argument>& operands,
            const std::vector<Argument>& results, const std::vector<Expr>& symbols) {
    const Ints sizes = values(symbols);
    Arrays arrays;
    for (size_t i = 0; i < operands.size(); ++i) {
      arrays.push_back(allocate(workload.operands()[i].tensor, workload.symbols(), sizes));
      std::ranges::copy(bytes_for(operands[i], arrays.back()), arrays.back().bytes.begin());
      EXPECT_EQ(std::ranges::count(results, operands[i].storage, &Argument::storage), 0);
    }
    arrays = interpret(workload, arrays, sizes);
    for (size_t i = 0; i < results.size(); ++i) {
      std::ranges::copy(arrays[i].bytes, bytes_for(results[i], arrays[i]).begin());
    }
  }

  Arrays outputs() { return memory_[Storage::Kind::Output]; }

 private:
  [[nodiscard]] Ints values(const std::vector<Expr>& exprs) const {
    Ints result;
    for (const Expr& expr : exprs) result.push_back(evaluate(expr, symbols_, sizes_));
    return result;
  }

  void reserve(Storage::Kind kind, DType type, const Shape& shape) {
    std::ranges::fill(memory_[kind].emplace_back(Array::zeros(type, values(shape))).bytes,
                      std::byte{0xff});
  }

  std::span<std::byte> bytes_for(const Argument& argument, const Array& array) {
    std::vector<std::byte>& all = memory_[argument.storage.kind].at(argument.storage.index).bytes;
    const auto begin = static_cast<size_t>(values({argument.offset})[0] * size_of(array.type));
    ensure(begin + array.bytes.size() <= all.size(), "an argument overruns its storage");
    ensure(!argument.storage.is_constant() || array.bytes.size() == all.size(),
           "a constant is passed in part");
    return std::span(all).subspan(begin, array.bytes.size());
  }

  std::vector<Var> symbols_;
  Ints sizes_;
  std::map<Storage::Kind, Arrays> memory_;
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
  PlanMemory memory(plan, inputs, sizes);
  for (const auto& [workload, operands, results] : plan.preparations) {
    memory.call(workload, operands, results, {});
  }
  for (const Call& call : plan.calls) {
    const Workload& workload = plan.tasks[call.task].workload;
    for (size_t i = 0; i < call.operands.size(); ++i) {
      EXPECT_EQ(workload.operands()[i].layout_free, call.operands[i].storage.is_constant());
    }
    memory.call(workload, call.operands, call.results, call.symbols);
  }
  return memory.outputs();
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
