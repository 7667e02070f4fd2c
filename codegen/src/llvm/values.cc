#include "values.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <bit>

#include "float_math.h"
#include "hone/core/fail.h"
#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"
#include "hone/runtime/kernel_abi.h"

namespace hone {
namespace {

using llvm::Value;

bool is_vector(const Value* value) { return value->getType()->isVectorTy(); }

/// The address of a constant, for a load that must not touch its tensor.
Value* stand_in(llvm::Module& module, llvm::Constant* contents) {
  for (llvm::GlobalVariable& global : module.globals()) {
    if (global.hasPrivateLinkage() && global.getInitializer() == contents) return &global;
  }
  return new llvm::GlobalVariable(module, contents->getType(), true,
                                  llvm::GlobalValue::PrivateLinkage, contents, "stand_in");
}

llvm::Constant* lane_numbers(llvm::IntegerType* type, unsigned width) {
  std::vector<llvm::Constant*> numbers(width);
  for (unsigned i = 0; i < width; ++i) numbers[i] = llvm::ConstantInt::get(type, i);
  return llvm::ConstantVector::get(numbers);
}

}  // namespace

unsigned vector_width(const Var& lane) {
  return std::bit_ceil(static_cast<unsigned>(lane.extent().range().max));
}

Value* ValueEmitter::emit(const Expr& expr) {
  known_.clear();
  return value(expr);
}

void ValueEmitter::emit(const Store& store) {
  const Expr& index = store.indices[0];
  if (const Binary* term = summed_product(store); term != nullptr && (!lane_ || varies(index))) {
    Value* a = emit(term->a);
    Value* b = value(term->b);
    Value* sum = load(store.tensor, index);
    return write(
        store.tensor, index,
        multiply_add(builder_, widen_like(builder_, a, sum), widen_like(builder_, b, sum), sum));
  }
  Value* stored = emit(store.value);
  if (lane_ && (varies(index) || store.reducer))
    stored = widen_like(builder_, stored, variables.at(*lane_));
  if (store.reducer) {
    if (lane_ && !varies(index)) stored = combine_lanes(*store.reducer, store.value, stored);
    const Binary combination{combiner(*store.reducer), store.value, store.value};
    stored = emit_binary(builder_, combination, load(store.tensor, index), stored);
  }
  if (!varies(index) && is_vector(stored))
    stored = builder_.CreateExtractElement(stored, uint64_t{0});
  write(store.tensor, index, stored);
}

void ValueEmitter::emit(const Prefetch& hint) {
  if (places.at(hint.tensor).address == nullptr) return;  // it is held in registers
  known_.clear();
  constexpr int read = 0;
  constexpr int keep_in_all_caches = 3;
  constexpr int data = 1;
  Value* target = address(hint.tensor, hint.indices[0]);
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {target->getType()},
                           {target, builder_.getInt32(read), builder_.getInt32(keep_in_all_caches),
                            builder_.getInt32(data)});
}

void ValueEmitter::begin_vector(const Var& lane) {
  const unsigned width = vector_width(lane);
  known_.clear();
  if (lane.extent() != width) guard_.lanes = first_lanes(lane.extent(), width);
  within_extent_ = guard_.lanes;
  lane_ = lane;
  width_ = width;
  variables[lane] = lane_numbers(builder_.getInt64Ty(), width);
}

void ValueEmitter::end_vector() {
  variables.erase(lane_.value());
  lane_.reset();
  guard_ = {};
}

Value* ValueEmitter::value(const Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  Value* result = compute(expr);
  known_.emplace(expr, result);
  return result;
}

Value* ValueEmitter::compute(const Expr& expr) {
  return std::visit(
      Overloaded{[&](const Constant& node) -> Value* {
                   return emit_constant(builder_, expr.type(), node.value);
                 },
                 [&](const Variable&) { return variables.at(Var::from(expr).value()); },
                 [&](const Unary& node) {
                   return emit_unary(builder_, node.op, expr.type(), value(node.a));
                 },
                 [&](const Binary& node) {
                   if (Value* mask = compare_lanes(node)) return mask;
                   Value* a = value(node.a);
                   Value* b = value(node.b);
                   return node.op == BinaryOp::Checked ? check(a, b)
                                                       : emit_binary(builder_, node, a, b);
                 },
                 [&](const Select& node) { return choose(node); },
                 [&](const Cast& node) {
                   return emit_cast(builder_, node.value.type(), expr.type(), value(node.value));
                 },
                 [&](const Load& node) { return load(node.tensor, node.indices[0]); },
                 [&](const SameAddress& node) {
                   const auto place = [&](const Expr& read) {
                     return address(read.as<Load>()->tensor, read.as<Load>()->indices[0]);
                   };
                   Value* first = place(node.a);
                   return builder_.CreateICmpEQ(first, place(node.b));
                 },
                 [&](const auto&) -> Value* { fail<Bug>("{} was not lowered", to_string(expr)); }},
      expr.node().kind);
}

Value* ValueEmitter::compare_lanes(const Binary& comparison) {
  const auto& [op, a, b] = comparison;
  if (!lane_ || a.type() != DType::Index || (op != BinaryOp::Lt && op != BinaryOp::Le))
    return nullptr;
  const Expr slack = b - a - (op == BinaryOp::Lt ? 1 : 0);
  const auto stride = constant_stride(slack, *lane_);
  if (stride != 1 && stride != -1) return nullptr;
  // The bound is worked out once, in 64 bits, so that the lanes need only 32.
  const Expr shared = simplify(slack - *lane_ * *stride);
  const Expr bound = minimum(maximum(stride == 1 ? -shared : shared, -1), width_);
  Value* bounds =
      builder_.CreateVectorSplat(width_, builder_.CreateTrunc(value(bound), builder_.getInt32Ty()));
  Value* lanes = lane_numbers(builder_.getInt32Ty(), width_);
  return stride == 1 ? builder_.CreateICmpSGE(lanes, bounds)
                     : builder_.CreateICmpSLE(lanes, bounds);
}

Value* ValueEmitter::guarded(Value* condition, const std::function<Value*()>& emit) {
  // What is computed under the guard is not valid outside it.
  const Guard outside = guard_;
  auto known_outside = known_;
  Value*& narrowed = is_vector(condition) ? guard_.lanes : guard_.all;
  narrowed = both(narrowed, condition);
  Value* result = emit();
  guard_ = outside;
  known_ = std::move(known_outside);
  return result;
}

Value* ValueEmitter::choose(const Select& choice) {
  Value* condition = value(choice.condition);
  const auto* read = choice.if_true.as<Load>();
  const auto* padding = choice.if_false.as<Constant>();
  if (read != nullptr && padding != nullptr && read->tensor.type() != DType::Bool &&
      places.at(read->tensor).address != nullptr &&
      (!is_vector(condition) || varies(read->indices[0]))) {
    llvm::Constant* otherwise = emit_constant(builder_, read->tensor.type(), padding->value);
    return guarded(condition, [&] { return load(read->tensor, read->indices[0], otherwise); });
  }
  Value* if_true = guarded(condition, [&] { return value(choice.if_true); });
  Value* if_false = guarded(builder_.CreateNot(condition), [&] { return value(choice.if_false); });
  if_true = widen_like(builder_, widen_like(builder_, if_true, condition), if_false);
  return builder_.CreateSelect(condition, if_true, widen_like(builder_, if_false, if_true));
}

Value* ValueEmitter::check(Value* index, Value* extent) {
  index = widen_like(builder_, index, extent);
  Value* outside = builder_.CreateICmpUGE(index, widen_like(builder_, extent, index));
  Value* failed = both(both(outside, guard_.lanes), guard_.all);
  if (is_vector(failed)) failed = builder_.CreateOrReduce(failed);
  Value* before = builder_.CreateLoad(builder_.getInt32Ty(), status_);
  Value* failure = builder_.getInt32(static_cast<uint32_t>(KernelStatus::IndexOutOfRange));
  builder_.CreateStore(builder_.CreateSelect(failed, failure, before), status_);
  return builder_.CreateSelect(outside, llvm::Constant::getNullValue(index->getType()), index);
}

Value* ValueEmitter::load(const Tensor& tensor, const Expr& index, llvm::Constant* otherwise) {
  const Place& place = places.at(tensor);
  if (place.address == nullptr) {
    llvm::AllocaInst* slot = register_at(tensor, index);
    Value* held = builder_.CreateLoad(slot->getAllocatedType(), slot);
    return varies(index) ? widen_like(builder_, held, variables.at(lane_.value())) : held;
  }

  llvm::Type* type = memory_type(builder_, tensor.type());
  if (otherwise == nullptr) otherwise = llvm::Constant::getNullValue(type);
  if (varies(index)) {
    type = llvm::FixedVectorType::get(type, width_);
    otherwise = llvm::ConstantVector::getSplat(llvm::ElementCount::getFixed(width_), otherwise);
  }
  const llvm::Align alignment(size_of(tensor.type()));
  const auto start = varies(index) ? contiguous_start(index) : index;
  Value* loaded = nullptr;
  if (const auto first = start ? std::nullopt : paired_start(index)) {
    loaded = load_pairs(tensor, *first, otherwise);
  } else if (!start) {
    loaded = builder_.CreateMaskedGather(type, address(tensor, index), alignment, active_lanes(),
                                         otherwise);
  } else if (guard_.lanes != nullptr && varies(index)) {
    loaded = builder_.CreateMaskedLoad(type, address(tensor, *start), alignment, active_lanes(),
                                       otherwise);
  } else {
    Value* source = address(tensor, *start);
    if (Value* reached = both(guard_.all, guard_.lanes != nullptr ? any(guard_.lanes) : nullptr)) {
      source = builder_.CreateSelect(reached, source,
                                     stand_in(*builder_.GetInsertBlock()->getModule(), otherwise));
    }
    llvm::LoadInst* plain = builder_.CreateAlignedLoad(type, source, alignment);
    if (place.read_only) {
      plain->setMetadata(llvm::LLVMContext::MD_invariant_load,
                         llvm::MDNode::get(builder_.getContext(), {}));
    }
    loaded = plain;
  }
  return tensor.type() == DType::Bool ? builder_.CreateIsNotNull(loaded) : loaded;
}

Value* ValueEmitter::load_pairs(const Tensor& tensor, const Expr& start, Value* otherwise) {
  const unsigned pairs = width_ / 2;
  Value* active = active_lanes();
  Value* even = builder_.CreateShuffleVector(active, llvm::createStrideMask(0, 2, pairs));
  Value* odd = builder_.CreateShuffleVector(active, llvm::createStrideMask(1, 2, pairs));
  Value* elements = builder_.CreateMaskedLoad(
      llvm::FixedVectorType::get(otherwise->getType()->getScalarType(), pairs),
      address(tensor, start), llvm::Align(size_of(tensor.type())), builder_.CreateOr(even, odd));
  return builder_.CreateSelect(
      active, builder_.CreateShuffleVector(elements, llvm::createReplicatedMask(2, pairs)),
      otherwise);
}

void ValueEmitter::write(const Tensor& tensor, const Expr& index, Value* stored) {
  if (places.at(tensor).address == nullptr) {
    // Lanes beyond the extent belong to no element, so they may hold anything.
    llvm::AllocaInst* slot = register_at(tensor, index);
    if (is_vector(stored) && !slot->getAllocatedType()->isVectorTy()) {
      stored = builder_.CreateExtractElement(stored, uint64_t{0});
    }
    builder_.CreateStore(stored, slot);
    return;
  }
  if (tensor.type() == DType::Bool) stored = emit_cast(builder_, DType::Bool, DType::U8, stored);
  const llvm::Align alignment(size_of(tensor.type()));
  const auto start = varies(index) ? contiguous_start(index) : index;
  if (!start) {
    builder_.CreateMaskedScatter(stored, address(tensor, index), alignment, active_lanes());
  } else if (guard_.lanes != nullptr && varies(index)) {
    builder_.CreateMaskedStore(stored, address(tensor, *start), alignment, guard_.lanes);
  } else {
    builder_.CreateAlignedStore(stored, address(tensor, *start), alignment);
  }
}

Value* ValueEmitter::combine_lanes(Reducer reducer, const Expr& expr, Value* vector) {
  if (guard_.lanes != nullptr) {
    Value* neutral = widen_like(builder_, value(identity(reducer, expr.type())), vector);
    vector = builder_.CreateSelect(guard_.lanes, vector, neutral);
  }
  for (unsigned half = width_ / 2; half > 0; half /= 2) {
    Value* low = builder_.CreateShuffleVector(vector, llvm::createSequentialMask(0, half, 0));
    Value* high = builder_.CreateShuffleVector(vector, llvm::createSequentialMask(half, half, 0));
    vector = emit_binary(builder_, {combiner(reducer), expr, expr}, low, high);
  }
  return builder_.CreateExtractElement(vector, uint64_t{0});
}

bool ValueEmitter::varies(const Expr& expr) const { return lane_ && uses(expr, *lane_); }

std::optional<Expr> ValueEmitter::contiguous_start(const Expr& index) const {
  if (stride_of(index, lane_.value()) != Expr(1)) return std::nullopt;
  return simplify(index - lane_.value());
}

std::optional<Expr> ValueEmitter::paired_start(const Expr& index) const {
  const Expr start = simplify(index - lane_.value() / 2);
  return varies(start) ? std::nullopt : std::optional(start);
}

Value* ValueEmitter::address(const Tensor& tensor, const Expr& index) {
  llvm::Type* type = memory_type(builder_, tensor.type());
  // Unrolled copies differ only in the constant at the end, and so share the pointer before it.
  const auto* sum = index.as<Binary>();
  if (sum != nullptr && is_additive(sum->op) && sum->b.as_int()) {
    return builder_.CreateGEP(type, address(tensor, sum->a),
                              value(sum->op == BinaryOp::Add ? sum->b : -sum->b));
  }
  return builder_.CreateGEP(type, places.at(tensor).address, value(index));
}

llvm::AllocaInst* ValueEmitter::register_at(const Tensor& tensor, const Expr& index) {
  return varies(index) ? register_at(tensor, contiguous_start(index).value(), width_)
                       : register_at(tensor, index, 1);
}

llvm::AllocaInst* ValueEmitter::register_at(const Tensor& tensor, const Expr& start,
                                            unsigned lanes) {
  llvm::AllocaInst*& held = places.at(tensor).registers[start.as_int().value()];
  if (held == nullptr) {
    llvm::Type* type = value_type(builder_, tensor.type());
    held =
        Builder(status_).CreateAlloca(lanes == 1 ? type : llvm::FixedVectorType::get(type, lanes));
  }
  return held;
}

Value* ValueEmitter::first_lanes(const Expr& count, unsigned width) {
  Value* bound = builder_.CreateTrunc(value(count), builder_.getInt32Ty());
  return builder_.CreateICmpSLT(lane_numbers(builder_.getInt32Ty(), width),
                                builder_.CreateVectorSplat(width, bound));
}

Value* ValueEmitter::active_lanes() {
  Value* mask = both(guard_.lanes, guard_.all);
  return widen_like(builder_, mask != nullptr ? mask : builder_.getTrue(),
                    variables.at(lane_.value()));
}

Value* ValueEmitter::any(Value* lanes) {
  // A vector loop is entered only when its first lane is within the extent.
  return lanes == within_extent_ ? nullptr : builder_.CreateOrReduce(lanes);
}

Value* ValueEmitter::both(Value* a, Value* b) {
  if (a == nullptr || b == nullptr) return a != nullptr ? a : b;
  a = widen_like(builder_, a, b);
  return builder_.CreateAnd(a, widen_like(builder_, b, a));
}

}  // namespace hone
