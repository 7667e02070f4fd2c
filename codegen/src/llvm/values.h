#pragma once
#include <map>
#include <optional>
#include <unordered_map>

#include "hone/ir/stmt.h"
#include "operations.h"
#include "spellings.h"

namespace hone {

/// The lanes of the vector that runs a vectorized loop: a power of two, at least its extent.
unsigned vector_width(const Var& lane);

/// Where a flattened tensor lives: at `address`, or with none, in `registers`.
struct Place {
  llvm::Value* address = nullptr;
  bool read_only = false;
  std::map<int64_t, llvm::AllocaInst*> registers;  // by element offset, made when first used
};

/// Emits the expressions and stores of one function. Within a vectorized loop, whatever depends on
/// the loop's variable becomes a vector, and the rest stays scalar.
class ValueEmitter {
 public:
  /// A failed check is stored in `status`.
  ValueEmitter(Builder& builder, llvm::AllocaInst* status) : builder_(builder), status_(status) {}

  std::unordered_map<Var, llvm::Value*> variables;
  std::unordered_map<Tensor, Place> places;

  llvm::Value* emit(const Expr& expr);
  void emit(const Store& store);
  void emit(const Prefetch& hint);
  void emit(const Intrinsic& call);

  void begin_vector(const Var& lane);
  void end_vector();

 private:
  /// When an expression really is evaluated. Null means always.
  struct Guard {
    llvm::Value* all = nullptr;    // a scalar
    llvm::Value* lanes = nullptr;  // a vector
  };

  llvm::Value* value(const Expr& expr);
  llvm::Value* compute(const Expr& expr);
  llvm::Value* guarded(llvm::Value* condition, const std::function<llvm::Value*()>& emit);
  llvm::Value* choose(const Select& choice);
  /// Null unless it compares the lane's number with something that all lanes share.
  llvm::Value* compare_lanes(const Binary& comparison);
  llvm::Value* check(llvm::Value* index, llvm::Value* extent);
  /// Gives `otherwise` where the guard is off.
  llvm::Value* load(const Tensor& tensor, const Expr& index, llvm::Constant* otherwise = nullptr);
  /// Loads half a vector, and gives each element to two lanes.
  llvm::Value* load_pairs(const Tensor& tensor, const Expr& start, llvm::Value* otherwise);
  void write(const Tensor& tensor, const Expr& index, llvm::Value* stored);
  llvm::Value* load(const Slice& slice, llvm::FixedVectorType* type);
  void write(const Slice& slice, llvm::Value* vector);
  llvm::Value* combine_lanes(Reducer reducer, const Expr& expr, llvm::Value* vector);

  [[nodiscard]] bool varies(const Expr& expr) const;
  /// The index in the first lane, if the others follow it.
  [[nodiscard]] std::optional<Expr> contiguous_start(const Expr& index) const;
  /// The same for `start + lane / 2`, which is how 4-bit elements find their bytes.
  [[nodiscard]] std::optional<Expr> paired_start(const Expr& index) const;
  llvm::Value* address(const Tensor& tensor, const Expr& index);
  llvm::AllocaInst* register_at(const Tensor& tensor, const Expr& index);
  llvm::AllocaInst* register_at(const Tensor& tensor, const Expr& start, unsigned lanes);
  /// A mask of `width` lanes, of which the first `count` are on.
  llvm::Value* first_lanes(const Expr& count, unsigned width);
  llvm::Value* active_lanes();
  llvm::Value* any(llvm::Value* lanes);
  llvm::Value* both(llvm::Value* a, llvm::Value* b);

  Builder& builder_;
  llvm::AllocaInst* status_;
  std::optional<Var> lane_;
  unsigned width_ = 1;
  llvm::Value* within_extent_ = nullptr;
  Guard guard_;
  Spellings spellings_;
  /// What the current statement has computed, so that a repeated subexpression is emitted once.
  std::unordered_map<Expr, llvm::Value*> known_;
};

}  // namespace hone
