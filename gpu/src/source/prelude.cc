#include "source/prelude.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "hone/core/printable.h"
#include "hone/core/scalar.h"
#include "hone/ir/stage.h"

namespace hone {
namespace {

std::string c_type(DType type, bool is_cuda) {
  if (type == DType::F32) return "float";
  if (type == DType::F64) return "double";
  const int64_t size = size_of(type);
  const char* widest = is_cuda ? "long long" : "long";
  const char* width = size == 1 ? "char" : size == 2 ? "short" : size == 4 ? "int" : widest;
  return fmt::format("{} {}", is_unsigned(type) || type == DType::F16 ? "unsigned" : "signed",
                     width);
}

std::string_view ptx_type(DType type) {
  return type == DType::F16 ? "f16" : type == DType::I8 ? "s8" : "u8";
}

/// One `mma.sync` that adds to `sums`.
std::string mma(std::string_view shape, DType rows, DType columns, const std::vector<int>& sums,
                const std::vector<int>& a, const std::vector<int>& b) {
  const bool floats = rows == DType::F16;
  int next = 0;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  const auto operands = [&](const std::vector<int>& which, std::vector<std::string>& list,
                            const auto& spell) {
    std::vector<std::string> places;
    for (const int i : which) {
      places.push_back(fmt::format("%{}", next++));
      list.push_back(spell(i));
    }
    return fmt::format("{{{}}}", fmt::join(places, ", "));
  };
  const std::string d = operands(
      sums, outputs, [&](int i) { return fmt::format(R"x("+{}"(c{}))x", floats ? 'f' : 'r', i); });
  const std::string left =
      operands(a, inputs, [](int i) { return fmt::format(R"x("r"(a[{}]))x", i); });
  const std::string right =
      operands(b, inputs, [](int i) { return fmt::format(R"x("r"(b[{}]))x", i); });
  return fmt::format(
      "asm volatile(\"mma.sync.aligned.{0}.row.col.{1}.{2}.{3}.{1} {4}, {5}, {6}, {4};\"\n      : "
      "{7} : {8});",
      shape, floats ? "f32" : "s32", ptx_type(rows), ptx_type(columns), d, left, right,
      fmt::join(outputs, ", "), fmt::join(inputs, ", "));
}

}  // namespace

int64_t pack_alignment(int64_t bytes) { return std::min<int64_t>(bytes, 16); }

std::string Prelude::text() const {
  if (is_cuda()) return definitions_;
  const bool has_doubles = std::ranges::count(names_, "f64") > 0;
  // Only the products that a kernel hands to fma() may skip their rounding.
  return fmt::format("#pragma OPENCL FP_CONTRACT OFF\n{}{}",
                     has_doubles ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "",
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
  return define(name, fmt::format("{} {} {}({}) {{\n  {}\n}}",
                                  is_cuda() ? "__device__ __forceinline__" : "static inline",
                                  result, name, parameters, body));
}

std::string Prelude::type(DType type) {
  if (type == DType::Bool) return "bool";
  if (type == DType::Index) type = DType::I64;
  return define(std::string(to_string(type)),
                fmt::format("typedef {} {};", c_type(type, is_cuda()), type));
}

std::string Prelude::pack(DType stored, int64_t lanes) {
  const std::string element = memory_type(stored);
  const std::string name = fmt::format("{}x{}", element, lanes);
  const int64_t alignment = pack_alignment(lanes * size_of(stored));
  const std::string aligned = is_cuda() ? fmt::format("__align__({})", alignment)
                                        : fmt::format("__attribute__((aligned({})))", alignment);
  return define(
      name, fmt::format("typedef struct {} {{ {} lane[{}]; }} {};", aligned, element, lanes, name));
}

std::string Prelude::literal(DType type, Scalar value) {
  const char* wide = is_cuda() ? "LL" : "L";
  if (type == DType::F16) {
    uint16_t bits = 0;
    write_scalar(reinterpret_cast<std::byte*>(&bits), type, value);
    return fmt::format("({}){:#x}", this->type(type), bits);
  }
  if (is_float(type)) {
    const double number = std::get<double>(value);
    if (!std::isfinite(number)) {
      return fmt::format("({}){}((int){:#x})", this->type(type),
                         is_cuda() ? "__int_as_float" : "as_float",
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
  return fmt::format("({}){:#x}U{}", this->type(type), static_cast<uint64_t>(number), wide);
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
    return function(t, "checked",
                    fmt::format("i64 i, i64 n, {}int* status", is_cuda() ? "" : "__global "),
                    "if (0 <= i && i < n) return i;\n  *status = 1;\n  return 0;");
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

std::string Prelude::conversion(DType from, DType to) {
  const std::string source = type(from);
  const std::string result = type(to);
  std::string body;
  if (from == DType::F16) {
    body = is_cuda() ? R"x(f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;)x"
                     : "return vload_half(0, (const half*)&x);";
  } else if (to == DType::F16) {
    body =
        is_cuda()
            ? fmt::format(R"x(f16 y; asm("cvt.rn.f16.{} %0, %1;" : "=h"(y) : "{}"(x)); return y;)x",
                          from, from == DType::F32 ? 'f' : 'd')
            : "f16 y; vstore_half_rte(x, 0, (half*)&y); return y;";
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

std::string Prelude::load_matrices(int count) {
  std::vector<std::string> places;
  std::vector<std::string> outputs;
  for (int i = 0; i < count; ++i) {
    places.push_back(fmt::format("%{}", i));
    outputs.push_back(fmt::format(R"x("=r"(to[{}]))x", i));
  }
  return function(
      "void", fmt::format("load_matrices_{}", count), "unsigned* to, const void* row",
      fmt::format("const unsigned address = (unsigned)__cvta_generic_to_shared(row);\n  "
                  "asm volatile(\"ldmatrix.sync.aligned.m8n8.x{0}.shared.b16 {{{1}}}, [%{0}];\"\n  "
                  "    : {2} : \"r\"(address) : \"memory\");",
                  count, fmt::join(places, ", "), fmt::join(outputs, ", ")));
}

// Turing has only smaller shapes, whose fragments are parts of the same ones.
std::string Prelude::multiply_matrices(DType rows, DType columns) {
  const bool floats = rows == DType::F16;
  std::vector<std::string> steps;
  if (capability() >= 80) {
    steps = {
        mma(floats ? "m16n8k16" : "m16n8k32", rows, columns, {0, 1, 2, 3}, {0, 1, 2, 3}, {0, 1})};
  }
  for (int half = 0; half < 2 && capability() < 80; ++half) {
    if (floats) {
      steps.push_back(
          mma("m16n8k8", rows, columns, {0, 1, 2, 3}, {2 * half, 2 * half + 1}, {half}));
    } else {
      steps.push_back(mma("m8n8k16", rows, columns, {0, 1}, {2 * half}, {half}));
      steps.push_back(mma("m8n8k16", rows, columns, {2, 3}, {2 * half + 1}, {half}));
    }
  }
  return function(
      "void", fmt::format("multiply_{}_{}", rows, columns),
      fmt::format("{0}& c0, {0}& c1, {0}& c2, {0}& c3, const unsigned* a, const unsigned* b",
                  type(floats ? DType::F32 : DType::I32)),
      fmt::format("{}", fmt::join(steps, "\n  ")));
}

std::string Prelude::copy_async(int64_t bytes) {
  // Only whole 16 bytes may bypass the first cache.
  return function(
      "void", fmt::format("copy_async_{}", bytes), "void* to, const void* from",
      fmt::format("const unsigned address = (unsigned)__cvta_generic_to_shared(to);\n  "
                  "asm volatile(\"cp.async.{}.shared.global [%0], [%1], {};\"\n      : : "
                  "\"r\"(address), \"l\"(__cvta_generic_to_global(from)) : \"memory\");",
                  bytes == 16 ? "cg" : "ca", bytes));
}

std::string Prelude::finish_copies() {
  return function("void", "finish_copies", "",
                  R"x(asm volatile("cp.async.wait_all;" : : : "memory");)x");
}

}  // namespace hone
