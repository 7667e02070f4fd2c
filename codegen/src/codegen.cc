#include "hone/codegen/codegen.h"

#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "hone/codegen/gpu_source.h"
#include "hone/core/fail.h"
#include "hone/target/llvm_targets.h"
#include "hone/target/names.h"
#include "llvm/dispatcher.h"
#include "llvm/function.h"
#include "llvm/routines.h"

namespace hone {
namespace {

// Vectors and unrolling are explicit already. The full pipeline takes eight times as long, for no
// gain.
constexpr const char* pipeline =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";

/// The processor is the architecture's baseline, so that only the listed features are used.
std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  std::string features;
  for (const std::string& feature : target.features)
    features += (features.empty() ? "+" : ",+") + feature;
  if (target.has("avx512f")) features += ",+evex512";
  return std::unique_ptr<llvm::TargetMachine>(
      back_end(target.architecture)
          .createTargetMachine(triple_of(target.architecture),
                               baseline_target(target.architecture).processor, features, {},
                               llvm::Reloc::PIC_));
}

void fill(llvm::Module& module, const Unit& unit, Routines& routines, const Target& target) {
  for (const auto& [symbol, nest] : routines.host_functions()) {
    emit_kernel(module, symbol, nest, routines);
  }
  for (const Dispatcher& dispatcher : unit.dispatchers) emit_dispatcher(module, dispatcher);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("tune-cpu", target.processor);
    function.addFnAttr("min-legal-vector-width", std::to_string(8 * target.vector_bytes()));
  }
  for (const auto& [symbol, text] : unit.texts) {
    llvm::Constant* contents = llvm::ConstantDataArray::getString(module.getContext(), text);
    auto* global =
        llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(symbol, contents->getType()));
    global->setConstant(true);
    global->setInitializer(contents);
  }
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  ensure(!llvm::verifyModule(module, &stream), "the generated LLVM IR is invalid: {}", faults);
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) {
    fail<Bug>("LLVM rejects the pass pipeline: {}", llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
}

/// LLVM's own sequence, without the scheduling after registers are allocated: that takes a tenth of
/// the time, and the processor reorders anyway.
void emit_machine_code(llvm::Module& module, llvm::LLVMTargetMachine& machine, CodeForm form,
                       llvm::raw_pwrite_stream& stream) {
  llvm::legacy::PassManager passes;  // owns what is added to it
  llvm::TargetPassConfig* sequence = machine.createPassConfig(passes);
  auto* functions = new llvm::MachineModuleInfoWrapperPass(&machine);
  sequence->setDisableVerify(true);
  sequence->disablePass(&llvm::PostRASchedulerID);
  passes.add(sequence);
  passes.add(functions);
  ensure(!sequence->addISelPasses(), "LLVM cannot select instructions for this target");
  sequence->addMachinePasses();
  sequence->setInitialized();
  const auto file = form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile
                                             : llvm::CodeGenFileType::AssemblyFile;
  ensure(!machine.addAsmPrinter(passes, stream, nullptr, file, functions->getMMI().getContext()),
         "LLVM cannot emit code for this target");
  passes.run(module);
}

}  // namespace

int nvrtc_version_for(const Target& target) {
  return target.device == DeviceKind::Cuda ? nvrtc_version() : 0;
}

std::string generate(const Unit& unit, const Target& target, CodeForm form) {
  Routines routines(unit, target);
  if (target.is_gpu() && form != CodeForm::Object) return routines.listing(form);
  const auto machine = make_machine(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(form != CodeForm::Source);
  llvm::Module module("hone", context);
  module.setTargetTriple(triple_of(target.architecture));
  module.setDataLayout(machine->createDataLayout());
  fill(module, unit, routines, target);
  optimise(module, *machine);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (form == CodeForm::Source) {
    module.print(stream, nullptr);
  } else {
    emit_machine_code(module, static_cast<llvm::LLVMTargetMachine&>(*machine), form, stream);
  }
  return std::string(output);
}

}  // namespace hone
