// What a model does between and around its kernel calls: it checks and computes sizes, finds
// memory, branches and loops. The compiler writes these steps, and every device follows them.
#pragma once
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "hone/array.h"
#include "hone/runtime/size_formula.h"

namespace hone::program {

enum class Space : uint8_t { None, Input, Output, Weights, Arena };

/// A whole input, output or slot.
struct Place {
  Space space = Space::None;
  int64_t index = 0;
  bool operator==(const Place&) const = default;
};

/// Makes one of the model's kernel calls, unless `when` is 0, as it is if there is nothing to do.
struct Call {
  int64_t position = 0;
  SizeFormula when = 1;
  bool operator==(const Call&) const = default;
};

/// Unless it holds, the run starts again with the variant `otherwise`, or if there is none, fails.
struct Check {
  SizeFormula holds;
  std::string message;
  std::optional<int64_t> otherwise;
  bool operator==(const Check&) const = default;
};

/// Fails unless the shapes of these inputs agree with the symbols, each of which has the value of
/// its first extent that is not 0. An input that a variant does not use may have any extents.
struct Agree {
  std::vector<int64_t> inputs;
  bool operator==(const Agree&) const = default;
};

struct Let {
  int64_t symbol = 0;
  SizeFormula value;
  bool operator==(const Let&) const = default;
};

/// Gives a symbol the value of an element of a tensor of integers or Booleans.
struct Read {
  int64_t symbol = 0;
  Place tensor;
  DType type = DType::I64;
  int64_t element = 0;
  bool operator==(const Read&) const = default;
};

/// Empties an arena, and divides it into slots of these sizes, numbered from `first_slot`.
struct LayOut {
  int64_t arena = 0;
  int64_t first_slot = 0;
  std::vector<SizeFormula> bytes;
  bool operator==(const LayOut&) const = default;
};

/// An output is a *cache*: it starts with all of `input`, and is no shorter along `axis`. Kernels
/// then write it from position `kept` to `end`. They learn from the symbol `spare` how much room
/// its memory has along the axis, beyond its end.
struct Growth {
  int64_t input = 0;
  int64_t axis = 0;
  SizeFormula kept, end;
  int64_t spare = 0;

  bool operator==(const Growth&) const = default;
};

/// Finds the memory of an output.
struct Deliver {
  int64_t output = 0;
  std::vector<SizeFormula> shape;
  std::optional<Growth> growth;

  bool operator==(const Deliver&) const = default;
};

/// Copies a tensor into a slot that has a whole arena to itself, after the `kept` bytes that are
/// there already. This is how values leave a branch, and pass from one iteration to the next.
struct Copy {
  Place from;
  SizeFormula bytes;
  int64_t arena = 0;
  int64_t slot = 0;
  SizeFormula kept;
  bool operator==(const Copy&) const = default;
};

/// Work that is no formula, and that the runtime does on the CPU. Each has (operands; numbers) ->
/// results, of which positions and counts are i64.
enum class Operation : uint8_t {
  /// (bool[n]; n) -> positions[n], count[]
  FindTrue,
  /// (f32, f64 or i64 [rows, n]; rows, n, k, whether the largest) -> positions[rows, k]
  TopK,
  /// (ordered corners[images, n, 4], scores[images, classes, n], most overlap[], least score[];
  /// images, classes, n, most boxes of a class) -> (image, class, box)[..., 3], count[]
  Suppress,
  /// (; n, stream, whether the stream's number is a seed) -> f32[n]
  Uniform,
  Normal,
};
inline constexpr auto operation_names =
    std::to_array<std::string_view>({"find_true", "top_k", "suppress", "uniform", "normal"});

struct Host {
  struct Tensor {
    Place place;
    DType type = DType::F32;
    SizeFormula bytes;
    bool operator==(const Tensor&) const = default;
  };
  Operation operation = Operation::FindTrue;
  std::vector<Tensor> operands;
  std::vector<SizeFormula> numbers;
  std::vector<Tensor> results;
  bool operator==(const Host&) const = default;
};

struct Step;
using Steps = std::vector<Step>;

struct If {
  SizeFormula condition;
  Steps if_true, if_false;
  bool operator==(const If&) const;
};

struct While {
  SizeFormula condition;
  Steps body;
  bool operator==(const While&) const;
};

struct Step : std::variant<Call, Check, Agree, Let, Read, LayOut, Deliver, Copy, Host, If, While> {
  using variant::variant;
};

/// Calls `visit` with each step, those within others too.
void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit);

struct Program {
  /// The symbols that the inputs' shapes do not give. They are numbered after those, and start at
  /// 0.
  std::vector<std::string> computed;
  int64_t arenas = 0;
  int64_t slots = 0;
  /// Each is the whole model, for the inputs that pass its checks. A run starts with the first.
  std::vector<Steps> variants;
  bool operator==(const Program&) const = default;
};

/// What the steps do beyond arithmetic on symbols.
class Effects {
 public:
  virtual ~Effects() = default;
  /// Comes before each variant's first step.
  virtual void start() {}
  /// Comes before each iteration of a loop. It may throw.
  virtual void iterate() {}
  virtual void agree(const Agree& /*step*/) {}
  virtual void call(int64_t position) = 0;
  virtual int64_t read(const Read& step) = 0;
  virtual void lay_out(const LayOut& step) = 0;
  virtual void deliver(const Deliver& step) = 0;
  virtual void copy(const Copy& step) = 0;
  virtual void compute(const Host& step) = 0;
};

/// Takes the steps of one run, during which `symbols`, called `names`, hold their current values.
/// Throws `Error` for a check that fails.
void run(const Program& program, std::span<int64_t> symbols, std::span<const std::string> names,
         Effects& effects);

}  // namespace hone::program
