// LLVM IR to assembly text.

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include "common.h"

namespace swell::component {
namespace {

/// Without a handler, LLVM ends the process at an error.
struct Diagnostics : llvm::DiagnosticHandler {
  std::string& errors;

  explicit Diagnostics(std::string& text) : errors(text) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (info.getSeverity() != llvm::DS_Error) return true;
    llvm::raw_string_ostream stream(errors);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    stream << '\n';
    return true;
  }
};

/// Everything that LLVM works on during one call.
struct Compilation {
  std::string errors;
  llvm::SmallString<0> assembly;
  llvm::raw_svector_ostream assembly_stream{assembly};
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::legacy::PassManager code_generator;

  bool parse(llvm::StringRef ir);
  bool optimize(llvm::StringRef passes);
  void emit();
};

bool Compilation::parse(llvm::StringRef ir) {
  const std::string terminated = ir.str();
  const llvm::DataLayout layout = machine->createDataLayout();
  llvm::raw_string_ostream stream(errors);
  llvm::SMDiagnostic diagnostic;
  module = std::make_unique<llvm::Module>("kernel", context);
  module->setDataLayout(layout);
  if (llvm::parseAssemblyInto({terminated, "kernel.ll"}, module.get(), nullptr, diagnostic)) {
    diagnostic.print(nullptr, stream, false);
    return false;
  }
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(layout);
  return !llvm::verifyModule(*module, &stream);
}

bool Compilation::optimize(llvm::StringRef passes) {
  if (passes.empty()) return true;
  llvm::PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager pipeline;
  if (llvm::Error error = builder.parsePassPipeline(pipeline, passes)) {
    errors = llvm::toString(std::move(error));
    return false;
  }
  pipeline.run(*module, modules);
  return errors.empty();
}

void Compilation::emit() {
  if (machine->addPassesToEmitFile(code_generator, assembly_stream, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile)) {
    errors = "this LLVM cannot print AMDGPU assembly";
    return;
  }
  code_generator.run(*module);
}

}  // namespace

bool generate(SwellLlvmBytes ir, const char* chip, const char* passes, const SwellLlvmSink* sink) {
  return guarded(sink, [&](const llvm::Target& target) {
    // A fatal error leaves LLVM's structures half changed, so then they are leaked and not destroyed.
    auto* work = new Compilation;
    work->context.setDiagnosticHandler(std::make_unique<Diagnostics>(work->errors));
    llvm::TargetOptions options;
    options.MCOptions.AsmVerbose = true;
    work->machine.reset(target.createTargetMachine(llvm::Triple(kTriple), chip, "", options,
                                                   llvm::Reloc::PIC_, std::nullopt,
                                                   llvm::CodeGenOptLevel::Aggressive));
    if (work->parse(view(ir)) && work->optimize(passes)) work->emit();
    const std::unique_ptr<Compilation> finished(work);
    if (!work->errors.empty()) throw Failure{work->errors};
    give(sink, work->assembly);
  });
}

}  // namespace swell::component
