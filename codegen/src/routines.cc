#include "routines.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/gpu/source.h"
#include "hone/ir/sha256.h"
#include "hone/ir/verifier.h"

namespace hone {
namespace {

/// Equal contents under the same name are stored once in a library.
llvm::Constant* global(llvm::Module& module, const std::string& name, llvm::Constant* contents) {
  auto* variable = llvm::cast<llvm::GlobalVariable>(
      module.getOrInsertGlobal("hone_" + name, contents->getType()));
  variable->setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
  variable->setComdat(module.getOrInsertComdat(variable->getName()));
  variable->setVisibility(llvm::GlobalValue::HiddenVisibility);
  variable->setConstant(true);
  variable->setAlignment(llvm::Align(16));
  variable->setInitializer(contents);
  return variable;
}

llvm::Constant* routine(llvm::Module& module, const std::string& code, const std::string& symbol,
                        int64_t threads, const std::string& parameters) {
  const auto text = [&](const std::string& bytes) {
    return global(module, sha256(bytes),
                  llvm::ConstantDataArray::getString(module.getContext(), bytes));
  };
  const auto number = [&](int64_t value) {
    return llvm::ConstantInt::get(llvm::Type::getInt64Ty(module.getContext()), value);
  };
  const std::string digest = sha256(code);
  // The fields of `Routine`.
  return global(module, symbol + digest,
                llvm::ConstantStruct::getAnon({text(digest), text(code), number(std::ssize(code)),
                                               text(symbol), number(threads), text(parameters)}));
}

std::string parameters_of(const GpuKernel& kernel) {
  std::string letters;
  for (const KernelBuffer& buffer : kernel.buffers) {
    letters += buffer.by_value ? std::to_string(size_of(buffer.tensor.type())) : "b";
  }
  return letters + std::string(kernel.symbols.size(), 'n') + (kernel.checks ? "s" : "");
}

}  // namespace

Routines::Routines(const Unit& unit, const Target& target)
    : unit_(unit), target_(target), functions_(unit.functions) {
  for (auto& [symbol, nest] : functions_) {
    verify(nest);
    if (!target.is_gpu()) continue;
    GpuProgram program = split_for_gpu(nest, "k_" + symbol, target);
    nest = std::move(program.host);
    std::ranges::move(program.kernels, std::back_inserter(kernels_));
  }
}

std::string Routines::listing(CodeForm form) const {
  std::string source = gpu_source(kernels_, target_);
  if (form == CodeForm::Source) return source;
  if (target_.device != DeviceKind::Cuda)
    fail<UsageError>("OpenCL's driver compiles the kernels, so there is only their source");
  return compile_cuda(source, target_, CudaForm::Ptx);
}

llvm::Constant* Routines::describe(const Invoke& call, llvm::Module& module) {
  if (call.calls_library()) {
    const auto backend = std::ranges::find(unit_.backends, call.routine, &Backend::name);
    require(backend != unit_.backends.end(), "the schedule needs --offload {}", call.routine);
    require(backend->accepts(call.settings), "the backend {} does not take this call",
            call.routine);
    return routine(module, build_backend(*backend, call.settings, target_), "hone_call", 0, "");
  }
  if (kernel_code_.empty()) {
    const std::string source = gpu_source(kernels_, target_);
    kernel_code_ = target_.device == DeviceKind::Cuda ? compile_cuda(source, target_) : source;
  }
  const GpuKernel& kernel = *std::ranges::find(kernels_, call.routine, &GpuKernel::name);
  return routine(module, kernel_code_, kernel.name, kernel.threads, parameters_of(kernel));
}

}  // namespace hone
