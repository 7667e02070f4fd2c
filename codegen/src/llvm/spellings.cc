#include "spellings.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "hone/core/fail.h"

namespace hone {
namespace {

std::unique_ptr<llvm::Module> parse(const Instruction& row,
                                    const std::vector<llvm::Value*>& operands) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << "define " << *operands[0]->getType() << " @spelling(";
  const std::vector<Load> elements = row.elements();
  for (size_t i = 0; i < operands.size(); ++i)
    stream << (i == 0 ? "" : ", ") << *operands[i]->getType() << " %" << elements[i].tensor.name();
  stream << ") {\n" << row.spelling << "\n}\n";

  llvm::LLVMContext& context = operands[0]->getContext();
  const bool discards_names = context.shouldDiscardValueNames();
  context.setDiscardValueNames(false);
  llvm::SMDiagnostic error;
  std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, error, context);
  context.setDiscardValueNames(discards_names);
  ensure(module != nullptr, "LLVM cannot read the spelling of {}: {} in '{}'", row.name,
         error.getMessage().str(), error.getLineContents().str());
  ensure(module->getFunction("spelling")->size() == 1, "the spelling of {} branches", row.name);
  return module;
}

}  // namespace

llvm::Value* Spellings::emit(Builder& builder, const Instruction& row,
                             const std::vector<llvm::Value*>& operands) {
  std::unique_ptr<llvm::Module>& source = parsed_[&row];
  if (source == nullptr) source = parse(row, operands);

  llvm::ValueToValueMapTy values;
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  for (const llvm::Function& callee : *source) {
    if (!callee.isDeclaration()) continue;
    values[&callee] =
        module.getOrInsertFunction(callee.getName(), callee.getFunctionType()).getCallee();
  }
  const llvm::Function& spelling = *source->getFunction("spelling");
  for (const llvm::Argument& operand : spelling.args())
    values[&operand] = operands[operand.getArgNo()];
  const llvm::BasicBlock& block = spelling.front();
  for (const llvm::Instruction& step : llvm::drop_end(block)) {
    llvm::Instruction* copy = builder.Insert(step.clone());
    llvm::RemapInstruction(copy, values, llvm::RF_NoModuleLevelChanges);
    values[&step] = copy;
  }
  return values[block.getTerminator()->getOperand(0)];
}

}  // namespace hone
