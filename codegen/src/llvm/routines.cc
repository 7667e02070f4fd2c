#include "routines.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <sstream>

#include "hone/codegen/gpu_source.h"
#include "hone/core/fail.h"
#include "hone/ir/sha256.h"
#include "hone/ir/verifier.h"
#include "hone/lower/passes.h"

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

std::string parameters_of(const GpuKernel& kernel, const Target& target) {
  std::string letters;
  for (const KernelBuffer& buffer : kernel.buffers) {
    letters += buffer.by_value ? std::to_string(size_of(buffer.tensor.type())) : "b";
  }
  for (const KernelMap& map : kernel.maps) letters += map.has_pixels ? 'p' : 't';
  return letters + std::string(kernel.symbols.size(), 'n') + (kernel.checks ? "s" : "") +
         (target.device == DeviceKind::Cuda ? "m" : "") + (kernel.is_early ? "e" : "");
}

/// The kernels of all a unit's functions share one file.
std::string exported_name(const std::string& symbol, const std::string& kernel) {
  std::string name = fmt::format("k_{}_{}", symbol, kernel);
  // A task is named after its operators, whose domains have dots.
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

Stmt with_exported_names(const Stmt& stmt, const std::string& symbol) {
  const auto* call = stmt.as<Invoke>();
  if (call == nullptr)
    return map_children(stmt,
                        [&](const Stmt& child) { return with_exported_names(child, symbol); });
  Invoke named = *call;
  if (!named.calls_library()) named.routine = exported_name(symbol, named.routine);
  return named;
}

}  // namespace

Routines::Routines(const Unit& unit, const Target& target)
    : unit_(unit), target_(target), functions_(unit.functions) {
  for (auto& [symbol, nest] : functions_) {
    verify(nest);
    nest = run_passes(nest, target);
    if (!target.is_gpu()) continue;
    for (GpuKernel& kernel : gpu_kernels(nest)) {
      kernel.name = exported_name(symbol, kernel.name);
      kernels_.push_back(std::move(kernel));
    }
    nest.body = with_exported_names(nest.body, symbol);
  }
}

std::string Routines::listing(CodeForm form) const {
  std::string source = gpu_source(kernels_, target_);
  if (form == CodeForm::Source) return source;
  if (target_.device != DeviceKind::Cuda)
    fail<UsageError>("OpenCL's driver compiles the kernels, so there is only their source");
  std::istringstream report(compile_cuda(source, target_, CudaForm::Report));
  std::string text;
  for (std::string line; std::getline(report, line);) text += "// " + line + "\n";
  return text + compile_cuda(source, target_, CudaForm::Ptx);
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
  return routine(module, kernel_code_, kernel.name, kernel.launched_threads(),
                 parameters_of(kernel, target_));
}

}  // namespace hone
