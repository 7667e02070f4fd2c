#include "function.h"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstddef>
#include <unordered_set>

#include "hone/core/overloaded.h"
#include "hone/ir/simplify.h"
#include "hone/runtime/kernel_abi.h"
#include "values.h"

namespace hone {
namespace {

using llvm::Value;

/// The statements of one function: a kernel, or the task of a parallel loop.
class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Function* function, Routines& routines)
      : function_(function),
        routines_(routines),
        builder_(llvm::BasicBlock::Create(function->getContext(), "entry", function)),
        status_(builder_.CreateAlloca(builder_.getInt32Ty())),
        values_(builder_, status_) {
    builder_.CreateStore(status(KernelStatus::Done), status_);
  }

  void emit_kernel(const LoopNest& nest) {
    host_ = function_->getArg(2);
    std::unordered_set<Tensor> written;
    visit(nest.body, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) written.insert(store->tensor);
      if (const auto* call = stmt.as<Invoke>()) {
        for (const Load& address : call->addresses) written.insert(address.tensor);
      }
    });
    for (size_t i = 0; i < nest.buffers.size(); ++i) {
      const Tensor& buffer = nest.buffers[i];
      values_.places[buffer] = {word(builder_.getPtrTy(), function_->getArg(0), i),
                                !written.contains(buffer)};
    }
    for (size_t i = 0; i < nest.symbols.size(); ++i) {
      values_.variables[nest.symbols[i]] = word(builder_.getInt64Ty(), function_->getArg(1), i);
    }
    emit_body(builder_.getInt32(shared_scratch_slot), [&] { emit(nest.body); });
  }

 private:
  /// What a task takes from its kernel, after the host, in a fixed order.
  struct Captures {
    std::vector<Var> variables;
    std::vector<Tensor> tensors;
  };

  /// Scratch memory is asked for first, but its size is known only after the body.
  void emit_body(Value* scratch_slot, const std::function<void()>& body) {
    llvm::BasicBlock* entry = builder_.GetInsertBlock();
    llvm::BasicBlock* start = block("start");
    builder_.SetInsertPoint(start);
    scratch_ = builder_.CreatePHI(builder_.getPtrTy(), 1);
    body();
    builder_.CreateRet(builder_.CreateLoad(builder_.getInt32Ty(), status_));

    builder_.SetInsertPoint(entry);
    Value* memory = llvm::ConstantPointerNull::get(builder_.getPtrTy());
    if (scratch_needed_ != 0) {
      memory = call_host(offsetof(KernelHost, scratch), builder_.getPtrTy(),
                         {host_, scratch_slot, values_.emit(scratch_needed_)});
      return_if(builder_.CreateIsNull(memory), status(KernelStatus::OutOfMemory));
    }
    scratch_->addIncoming(memory, builder_.GetInsertBlock());
    builder_.CreateBr(start);
  }

  void emit(const Stmt& stmt) {
    std::visit(Overloaded{[&](const For& loop) { emit(loop); },
                          [&](const If& branch) {
                            emit_branch(
                                values_.emit(branch.condition), [&] { emit(branch.then); },
                                branch.otherwise);
                          },
                          [&](const Allocate& allocation) { emit(allocation); },
                          [&](const Invoke& call) { emit(call); },
                          [&](const Intrinsic& call) { emit(call); },
                          // These order the threads of a GPU.
                          [](const Barrier&) {}, [](const Commit&) {}, [](const Wait&) {},
                          [](const Fence&) {}, [](const Roles&) {}, [](const Turn&) {},
                          [&](const Block& list) {
                            for (const Stmt& child : list.statements) emit(child);
                          },
                          [&](const auto& simple) { values_.emit(simple); }},
               stmt.node().kind);
  }

  void emit(const For& loop) {
    if (loop.kind == LoopKind::Parallel) {
      launch(loop);
    } else if (loop.kind == LoopKind::Vectorized) {
      unless_empty({loop.var}, [&] {
        values_.begin_vector(loop.var);
        emit(loop.body);
        values_.end_vector();
      });
    } else {
      unless_empty({loop.var}, [&] {
        emit_loop(builder_.getInt64(0), values_.emit(loop.var.extent()), [&](Value* counter) {
          values_.variables[loop.var] = counter;
          emit(loop.body);
          values_.variables.erase(loop.var);
        });
      });
    }
  }

  void emit(const Intrinsic& call) {
    std::vector<Var> slots;
    std::ranges::transform(call.operands, std::back_inserter(slots), &Slice::slot);
    unless_empty(slots, [&] { values_.emit(call); });
  }

  void unless_empty(const std::vector<Var>& counters, const std::function<void()>& body) {
    Expr runs = boolean(true);
    for (const Var& counter : counters) {
      if (counter.extent().range().min <= 0) runs = runs && counter.extent() > 0;
    }
    if (runs.as_int() == 1) return body();
    emit_branch(values_.emit(runs), body, {});
  }

  void emit(const Allocate& allocation) {
    const Tensor& tensor = allocation.tensor;
    const Expr outside = scratch_used_;
    Place place;
    if (allocation.scope != MemoryScope::Registers) {
      constexpr int64_t alignment = 64;
      place.address =
          builder_.CreateGEP(builder_.getInt8Ty(), scratch_, values_.emit(scratch_used_));
      scratch_used_ = simplify(
          outside + ceil_div(tensor.span() * size_of(tensor.type()), alignment) * alignment);
      scratch_needed_ = simplify(maximum(scratch_needed_, scratch_used_));
    }
    values_.places[tensor] = std::move(place);
    emit(allocation.body);
    values_.places.erase(tensor);
    scratch_used_ = outside;
  }

  void emit(const Invoke& call) {
    std::vector<Value*> addresses;
    addresses.reserve(call.addresses.size());
    for (const auto& [tensor, indices] : call.addresses) {
      addresses.push_back(builder_.CreateGEP(memory_type(builder_, tensor.type()),
                                             values_.places.at(tensor).address,
                                             values_.emit(indices[0])));
    }
    std::vector<Value*> numbers;
    numbers.reserve(call.numbers.size());
    for (const Expr& number : call.numbers) numbers.push_back(values_.emit(number));
    Value* result = call_host(offsetof(KernelHost, invoke), builder_.getInt32Ty(),
                              {host_, routines_.describe(call, *function_->getParent()),
                               array_of(addresses), array_of(numbers)});
    return_if(builder_.CreateIsNotNull(result), result);
  }

  /// Runs `outermost` and the parallel loops directly inside it as one range of iterations.
  void launch(const For& outermost) {
    std::vector<const For*> loops{&outermost};
    for (const For* inner = outermost.body.as<For>();
         inner != nullptr && inner->kind == LoopKind::Parallel; inner = inner->body.as<For>()) {
      loops.push_back(inner);
    }
    Expr count = 1;
    for (const For* loop : loops) count = count * maximum(loop->var.extent(), 0);

    const Captures captures = in_scope();
    std::vector<Value*> words{host_};
    for (const Var& var : captures.variables) words.push_back(values_.variables.at(var));
    for (const Tensor& tensor : captures.tensors)
      words.push_back(values_.places.at(tensor).address);
    Value* closure = array_of(words);

    llvm::Type* i32 = builder_.getInt32Ty();
    llvm::Type* i64 = builder_.getInt64Ty();
    llvm::Function* task = llvm::Function::Create(
        llvm::FunctionType::get(i32, {builder_.getPtrTy(), i64, i64, i32}, false),
        llvm::Function::InternalLinkage, function_->getName() + "_task", function_->getParent());
    FunctionEmitter(task, routines_).emit_task(*this, captures, loops);
    Value* result = call_host(offsetof(KernelHost, parallel_for), i32,
                              {host_, values_.emit(count), task, closure});
    return_if(builder_.CreateIsNotNull(result), result);
  }

  void emit_task(const FunctionEmitter& kernel, const Captures& captures,
                 const std::vector<const For*>& loops) {
    size_t position = 0;
    const auto next = [&](llvm::Type* type) {
      return word(type, function_->getArg(0), position++);
    };
    host_ = next(builder_.getPtrTy());
    for (const Var& var : captures.variables) values_.variables[var] = next(builder_.getInt64Ty());
    for (const Tensor& tensor : captures.tensors) {
      values_.places[tensor] = {next(builder_.getPtrTy()),
                                kernel.values_.places.at(tensor).read_only};
    }
    Value* begin = function_->getArg(1);
    Value* end = function_->getArg(2);
    return_if(builder_.CreateICmpSGE(begin, end), status(KernelStatus::Done));
    emit_body(function_->getArg(3), [&] {
      emit_loop(begin, end, [&](Value* rest) {
        for (size_t i = loops.size(); i-- > 1;) {
          Value* extent = values_.emit(loops[i]->var.extent());
          values_.variables[loops[i]->var] = builder_.CreateURem(rest, extent);
          rest = builder_.CreateUDiv(rest, extent);
        }
        values_.variables[loops[0]->var] = rest;
        emit(loops.back()->body);
      });
    });
  }

  /// By age, since the order of a hash table would make the code differ from run to run.
  [[nodiscard]] Captures in_scope() const {
    Captures captures;
    for (const auto& [var, value] : values_.variables) captures.variables.push_back(var);
    for (const auto& [tensor, place] : values_.places) {
      if (place.address != nullptr) captures.tensors.push_back(tensor);
    }
    std::ranges::sort(captures.variables, {}, &Var::id);
    std::ranges::sort(captures.tensors, {}, &Tensor::id);
    return captures;
  }

  /// Runs at least once.
  void emit_loop(Value* begin, Value* end, const std::function<void(Value*)>& body) {
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* head = block("loop");
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    llvm::PHINode* counter = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    counter->addIncoming(begin, before);
    body(counter);
    Value* next = builder_.CreateNSWAdd(counter, builder_.getInt64(1));
    counter->addIncoming(next, builder_.GetInsertBlock());
    llvm::BasicBlock* after = block("after");
    builder_.CreateCondBr(builder_.CreateICmpNE(next, end), head, after);
    builder_.SetInsertPoint(after);
  }

  void emit_branch(Value* condition, const std::function<void()>& then, const Stmt& otherwise) {
    llvm::BasicBlock* taken = block("then");
    llvm::BasicBlock* not_taken = block("else");
    llvm::BasicBlock* after = block("after");
    builder_.CreateCondBr(condition, taken, not_taken);
    builder_.SetInsertPoint(taken);
    then();
    builder_.CreateBr(after);
    builder_.SetInsertPoint(not_taken);
    emit(otherwise);
    builder_.CreateBr(after);
    builder_.SetInsertPoint(after);
  }

  void return_if(Value* condition, Value* result) {
    llvm::BasicBlock* leave = block("leave");
    llvm::BasicBlock* stay = block("stay");
    builder_.CreateCondBr(condition, leave, stay);
    Builder(leave).CreateRet(result);
    builder_.SetInsertPoint(stay);
  }

  Value* call_host(size_t member_offset, llvm::Type* result, const std::vector<Value*>& arguments) {
    std::vector<llvm::Type*> types;
    std::ranges::transform(arguments, std::back_inserter(types), &Value::getType);
    return builder_.CreateCall(llvm::FunctionType::get(result, types, false),
                               word(builder_.getPtrTy(), host_, member_offset / sizeof(void*)),
                               arguments);
  }

  /// Stores pointers or 64-bit integers on the stack.
  Value* array_of(const std::vector<Value*>& words) {
    Value* array = local(llvm::ArrayType::get(builder_.getInt64Ty(), words.size()));
    for (size_t i = 0; i < words.size(); ++i) {
      builder_.CreateStore(words[i], builder_.CreateConstGEP1_64(builder_.getInt64Ty(), array, i));
    }
    return array;
  }

  /// Element `position` of an array of pointers or 64-bit integers.
  Value* word(llvm::Type* type, Value* array, size_t position) {
    return builder_.CreateLoad(type, builder_.CreateConstGEP1_64(type, array, position));
  }

  llvm::AllocaInst* local(llvm::Type* type) { return Builder(status_).CreateAlloca(type); }
  llvm::BasicBlock* block(const char* name) {
    return llvm::BasicBlock::Create(builder_.getContext(), name, function_);
  }
  Value* status(KernelStatus value) { return builder_.getInt32(static_cast<uint32_t>(value)); }

  llvm::Function* function_;
  Routines& routines_;
  Builder builder_;
  llvm::AllocaInst* status_;
  ValueEmitter values_;
  Value* host_ = nullptr;
  llvm::PHINode* scratch_ = nullptr;
  Expr scratch_used_ = 0;
  Expr scratch_needed_ = 0;
};

}  // namespace

void emit_kernel(llvm::Module& module, const std::string& symbol, const LoopNest& nest,
                 Routines& routines) {
  llvm::Type* pointer = llvm::PointerType::get(module.getContext(), 0);
  auto* type = llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()),
                                       {pointer, pointer, pointer}, false);
  FunctionEmitter(llvm::Function::Create(type, llvm::Function::ExternalLinkage, symbol, module),
                  routines)
      .emit_kernel(nest);
}

}  // namespace hone
