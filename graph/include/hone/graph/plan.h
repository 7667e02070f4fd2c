#pragma once
#include <compare>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "hone/array.h"
#include "hone/custom_operator.h"
#include "hone/graph/alternatives.h"
#include "hone/ir/stage.h"
#include "hone/runtime/program.h"

namespace hone {

struct PlanOptions {
  /// The `--dim` flags. A single value fixes the extent, and a range keeps it symbolic.
  std::map<std::string, Interval> dims;
  /// Whether to check that the graph is well formed after every pass, and the plan at the end.
  bool check_passes = false;
  /// Whether kernels take scalars by value, and need their other operands aligned to 16 bytes.
  bool for_gpu = false;
  /// The type, if any, in which the operands of f32 products are stored.
  std::optional<DType> precision;
  CustomOperators operators;
};

/// An extent that is known only when the model runs. It is a whole dimension of some input.
struct ModelSymbol {
  Var var;                        // named as in the model
  std::optional<Interval> range;  // `limits`, if a flag gave a range
  /// The sizes that the flag and the model's shapes allow. Others are refused.
  Interval limits{0, Interval::infinity};
};

/// A constant as the model gives it.
struct SourceConstant {
  TensorInfo info;
  /// Fetches the contents anew, from the model's files or from memory. Throws `Error`.
  std::function<Array()> read;
  /// In a plan: the first ONNX node that computes with it.
  std::string reader;
  /// Unless it is 0, the same for each import of one tensor of the model's file, and for no other.
  uint64_t identity = 0;
  /// In a plan: what kernels take its integers not to exceed.
  std::optional<int64_t> greatest_magnitude{};
};

/// An input that need not be given, since the model has a value for it.
struct DefaultInput {
  TensorInfo info;
  size_t source = 0;  // in `Plan::sources`
  Var flag;           // starts at 1 if it is given
};

/// Memory that a call reads or writes: a position in one of the plan's lists.
struct Storage {
  enum class Kind : uint8_t {
    Input,     // Plan::inputs, and then Plan::defaults
    Output,    // Plan::outputs; later calls may read it
    Source,    // Plan::sources
    Prepared,  // Plan::prepared
    Arena,     // the slots that the steps of a variant lay out
  };
  Kind kind = Kind::Input;
  size_t index = 0;

  [[nodiscard]] bool is_constant() const { return kind == Kind::Source || kind == Kind::Prepared; }
  auto operator<=>(const Storage&) const = default;
};

/// Where an operand or result begins. The workload's tensor gives its type, shape and strides.
/// A constant is always passed whole: dense, from offset 0, with as many elements as the workload's
/// tensor, though perhaps in another shape. A call's constant operands are the layout-free ones.
struct Argument {
  Storage storage;
  Expr offset;  // in elements, and a whole number of bytes
};

/// Computes constants from constants, once, on the compiling machine. It has no symbols.
struct Preparation {
  Workload workload;
  std::vector<Argument> operands;  // Source or Prepared
  std::vector<Argument> results;   // Prepared
};

/// A distinct workload of the running model: the unit of tuning.
struct Task {
  /// Only usual tasks are tuned, listed, and needed by `--strict`.
  enum class Use : uint8_t {
    Usual,
    Rare,   // only in a model's fallback variants; one default schedule serves all sizes
    Empty,  // only where some extent is 0; it takes plain loops
  };

  /// How threads share its work in this plan.
  enum class Sharing : uint8_t { AsScheduled, ByRows, None };

  Workload workload;
  std::string name;  // such as "conv_add_relu"; not unique
  int uses = 0;      // how many calls run it
  Use use = Use::Usual;
  Sharing sharing = Sharing::AsScheduled;
};

struct Call {
  size_t task = 0;
  std::vector<Argument> operands;
  /// Output or Arena. None overlaps another argument, but an update may lie on its operands.
  std::vector<Argument> results;
  std::vector<Expr> symbols;       // the value of each workload symbol, in the model's symbols
  std::vector<std::string> nodes;  // the ONNX nodes that it covers, but for free views
};

/// What a model's file says about itself, under ONNX's names.
struct ModelMetadata {
  std::string producer_name, domain, doc_string;
  int64_t model_version = 0;
  std::string graph_name, graph_doc_string;
  std::map<std::string, std::string> metadata_props;
};

/// Everything that a model computes: kernel calls, and a program that makes them.
struct Plan {
  std::vector<ModelSymbol> symbols;

  std::vector<TensorInfo> inputs;
  std::vector<DefaultInput> defaults;
  /// An extent that is not the same in all usual variants is a computed symbol.
  std::vector<TensorInfo> outputs;

  std::vector<SourceConstant> sources;  // only those that are read
  /// The constants whose values shaped the plan: shapes, axes, exponents, zero points of zero.
  std::vector<SourceConstant> built_in;
  std::vector<TensorInfo> prepared;
  std::vector<Preparation> preparations;  // in running order

  std::vector<Task> tasks;  // in order of first call
  std::vector<Call> calls;  // in the program's order
  program::Program program;
  /// The number that the program has for each of `symbols`, and for each computed symbol.
  std::unordered_map<Var, int64_t> positions;

  /// The model's file, and every file that it names as external data, as absolute paths.
  std::vector<std::filesystem::path> files;
  ModelMetadata metadata;

  /// Where it could have been otherwise, and which of those it took.
  std::vector<Alternative> alternatives;
  PlanDecisions decisions;
};

/// The one function from a model to its kernels, which tuning and compilation share. It reads no
/// weights. Throws `Error` for a bad or unsupported model, and `UsageError` for a bad `--dim`.
/// Those of `decisions` that the model does not offer are passed over.
[[nodiscard]] Plan make_plan(const std::filesystem::path& model, const PlanOptions& options = {},
                             const PlanDecisions& decisions = {});

/// The plan that calls a user's `workload` once. Its layout-free operands are constants that have
/// yet to be given values; the others are inputs. Refuses a workload that could not be called so,
/// or that plainly reads outside a tensor.
[[nodiscard]] Plan make_plan(const Workload& workload, const std::string& name,
                             const PlanOptions& options = {});

/// The start of a key: enough to tell a model's tasks apart.
std::string short_key(const std::string& key);

/// A constant has no place: it is either somewhere in the weights file or unused.
program::Place to_place(const Storage& storage);
/// `expr`, which is in the plan's symbols, as the runtime evaluates it.
SizeFormula to_formula(const Expr& expr, const Plan& plan);
std::vector<SizeFormula> to_formulas(const std::vector<Expr>& exprs, const Plan& plan);
/// Those of the inputs' extents, and then the computed ones.
std::vector<std::string> symbol_names(const Plan& plan);

/// The plan for people: its tensors, preparations and calls, a line each.
std::string to_string(const Plan& plan);

}  // namespace hone
