// The assembler, the linker, the disassembler and line tables, and the component's entry point.

#include <lld/Common/Driver.h>
#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/SourceMgr.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <vector>

#include "common.h"

LLD_HAS_DRIVER(elf)

namespace swell::component {
namespace {

const llvm::Target* set_up_llvm() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUDisassembler();
  // Taking a loop's accumulators apart into words makes LLVM move them in every step. Its passes on scalar IR
  // find nothing in addresses that are already reduced, and take quadratic time. lld resets all options, so
  // it is the defaults that must change.
  for (const char* name : {"amdgpu-codegenprepare-break-large-phis", "amdgpu-scalar-ir-passes"}) {
    llvm::cl::Option* const option = llvm::cl::getRegisteredOptions().lookup(name);
    if (option != nullptr) static_cast<llvm::cl::opt<bool>*>(option)->setInitialValue(false);
  }
  // LLVM ends the process if a handler returns. Its frames have unwind tables, but run no destructors.
  const auto throw_failure = [](void*, const char* reason, bool) { throw Failure{reason}; };
  llvm::install_fatal_error_handler(throw_failure);
  llvm::install_bad_alloc_error_handler(throw_failure);
  std::string ignored;
  return llvm::TargetRegistry::lookupTarget(llvm::Triple(kTriple), ignored);
}

/// What the assembler and the disassembler need to know of a chip.
struct Machine {
  llvm::Triple triple{kTriple};
  llvm::MCTargetOptions options;
  llvm::SourceMgr sources;
  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> syntax;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
  std::unique_ptr<llvm::MCInstrInfo> instructions;
  llvm::MCContext context;

  Machine(const llvm::Target& target, const char* chip)
      : registers(target.createMCRegInfo(triple)),
        syntax(target.createMCAsmInfo(*registers, triple, options)),
        subtarget(target.createMCSubtargetInfo(triple, chip, "")),
        instructions(target.createMCInstrInfo()),
        context(triple, syntax.get(), registers.get(), subtarget.get(), &sources, &options) {}
};

void keep_error(const llvm::SMDiagnostic& diagnostic, void* errors) {
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  if (diagnostic.getKind() == llvm::SourceMgr::DK_Error) diagnostic.print(nullptr, stream, false);
}

bool assemble(SwellLlvmBytes assembly, const char* chip, const SwellLlvmSink* sink) {
  return guarded(sink, [&](const llvm::Target& target) {
    std::string errors;
    Machine machine(target, chip);
    llvm::MCContext& context = machine.context;
    machine.sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(view(assembly), "kernel.s"), {});
    machine.sources.setDiagHandler(keep_error, &errors);
    context.setDiagnosticHandler([&](const llvm::SMDiagnostic& diagnostic, bool, const llvm::SourceMgr&,
                                     std::vector<const llvm::MDNode*>&) { keep_error(diagnostic, &errors); });
    const std::unique_ptr<llvm::MCObjectFileInfo> sections(target.createMCObjectFileInfo(context, true));
    context.setObjectFileInfo(sections.get());

    llvm::SmallString<0> object;
    llvm::raw_svector_ostream stream(object);
    std::unique_ptr<llvm::MCAsmBackend> backend(
        target.createMCAsmBackend(*machine.subtarget, *machine.registers, machine.options));
    std::unique_ptr<llvm::MCObjectWriter> writer = backend->createObjectWriter(stream);
    const std::unique_ptr<llvm::MCStreamer> streamer(target.createMCObjectStreamer(
        machine.triple, context, std::move(backend), std::move(writer),
        std::unique_ptr<llvm::MCCodeEmitter>(target.createMCCodeEmitter(*machine.instructions, context)),
        *machine.subtarget));
    const std::unique_ptr<llvm::MCAsmParser> parser(
        llvm::createMCAsmParser(machine.sources, context, *streamer, *machine.syntax));
    const std::unique_ptr<llvm::MCTargetAsmParser> target_parser(
        target.createMCAsmParser(*machine.subtarget, *parser, *machine.instructions, machine.options));
    parser->setTargetParser(*target_parser);
    if (parser->Run(false) || !errors.empty()) throw Failure{errors};
    give(sink, object);
  });
}

/// lld reads and writes only files.
struct TemporaryFile {
  llvm::SmallString<128> path;

  explicit TemporaryFile(llvm::StringRef contents) {
    int descriptor = -1;
    std::error_code error = llvm::sys::fs::createTemporaryFile("swell", "o", descriptor, path);
    if (!error) {
      llvm::raw_fd_ostream stream(descriptor, true, true);
      stream << contents;
      error = stream.error();
      stream.clear_error();
    }
    if (!error) return;
    std::remove(path.c_str());
    throw Failure{"cannot write a temporary file (" + error.message() + "); set TMPDIR to a writable folder"};
  }
  TemporaryFile(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path.c_str()); }
};

/// LLVM gives a thread a stack for signals, for good, unless it finds a large one. This lends it one.
class SignalStack {
 public:
  SignalStack() {
    const stack_t lent = {.ss_sp = bytes_.data(), .ss_flags = 0, .ss_size = bytes_.size()};
    is_lent_ = sigaltstack(&lent, &own_) == 0;
  }
  SignalStack(const SignalStack&) = delete;
  ~SignalStack() {
    if (is_lent_) sigaltstack(&own_, nullptr);
  }

 private:
  std::vector<char> bytes_ = std::vector<char>(256 << 10);
  stack_t own_{};
  bool is_lent_ = false;
};

bool link(SwellLlvmBytes object, const SwellLlvmSink* sink) {
  return guarded(sink, [&](const llvm::Target&) {
    TemporaryFile input(view(object)), output("");
    static std::mutex lld_has_global_state;
    const std::scoped_lock lock(lld_has_global_state);
    const SignalStack stack;
    std::string errors;
    llvm::raw_string_ostream stream(errors);
    const lld::Result result = lld::lldMain(
        {"ld.lld", "-shared", "--no-undefined", "--threads=1", input.path.c_str(), "-o", output.path.c_str()},
        stream, stream, {{lld::Gnu, &lld::elf::link}});
    // lld takes over the process's signals, to remove its files. They are the host program's.
    llvm::sys::unregisterHandlers();
    if (result.retCode != 0) throw Failure{errors};
    const auto linked = llvm::MemoryBuffer::getFile(output.path);
    if (!linked) throw Failure{linked.getError().message()};
    give(sink, (*linked)->getBuffer());
  });
}

bool disassemble(SwellLlvmBytes code, std::uint64_t address, const char* chip, const SwellLlvmSink* sink) {
  return guarded(sink, [&](const llvm::Target& target) {
    constexpr std::uint64_t kWordBytes = 4;
    Machine machine(target, chip);
    const std::unique_ptr<llvm::MCDisassembler> decoder(
        target.createMCDisassembler(*machine.subtarget, machine.context));
    const std::unique_ptr<llvm::MCInstPrinter> printer(target.createMCInstPrinter(
        machine.triple, 0, *machine.syntax, *machine.instructions, *machine.registers));
    const llvm::ArrayRef<std::uint8_t> bytes = llvm::arrayRefFromStringRef(view(code));
    for (std::uint64_t offset = 0, size = 0; offset + kWordBytes <= bytes.size(); offset += size) {
      llvm::MCInst instruction;
      std::string text;
      llvm::raw_string_ostream stream(text);
      if (decoder->getInstruction(instruction, size, bytes.slice(offset), address + offset, llvm::nulls()) ==
          llvm::MCDisassembler::Success) {
        printer->printInst(&instruction, address + offset, "", *machine.subtarget, stream);
      } else {
        size = kWordBytes;
      }
      give(sink, llvm::StringRef(text).trim(), address + offset, size);
    }
  });
}

bool read_lines(SwellLlvmBytes code_object, const SwellLlvmSink* sink) {
  return guarded(sink, [&](const llvm::Target&) {
    auto file = llvm::object::ObjectFile::createObjectFile({view(code_object), "code object"});
    if (!file) throw Failure{llvm::toString(file.takeError())};
    // Lines only adorn reports, so a damaged table yields what can be read of it.
    const auto dwarf = llvm::DWARFContext::create(**file, llvm::DWARFContext::ProcessDebugRelocations::Ignore,
                                                  nullptr, "", llvm::consumeError, llvm::consumeError);
    for (const auto& unit : dwarf->compile_units()) {
      auto table = dwarf->getLineTableForUnit(unit.get(), llvm::consumeError);
      if (!table) llvm::consumeError(table.takeError());
      if (!table || *table == nullptr) continue;
      for (const llvm::DWARFDebugLine::Row& row : (*table)->Rows) {
        std::string name;
        (*table)->getFileNameByIndex(row.File, "",
                                     llvm::DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, name);
        give(sink, name, row.Address.Address, row.EndSequence ? 0 : row.Line);
      }
    }
  });
}

}  // namespace

bool guarded(const SwellLlvmSink* sink, const std::function<void(const llvm::Target&)>& body) {
  std::string message;
  try {
    static const llvm::Target* const target = set_up_llvm();
    body(*target);
    return true;
  } catch (const Failure& failure) {
    message = failure.message;
  } catch (const std::exception& error) {
    message = error.what();
  }
  sink->error(sink->context, {message.data(), message.size()});
  return false;
}

}  // namespace swell::component

extern "C" __attribute__((visibility("default"))) const SwellLlvm* swell_llvm() {
  namespace component = swell::component;
  static constexpr SwellLlvm kFunctions = {
      kSwellLlvmInterfaceVersion, LLVM_VERSION_STRING, component::generate,
      component::assemble,        component::link,     component::disassemble,
      component::read_lines};
  return &kFunctions;
}
