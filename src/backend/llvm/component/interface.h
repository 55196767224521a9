#pragma once

#include <cstddef>
#include <cstdint>

// All that libswell_llvm.so shows of itself. Only C types cross this line, and nothing is thrown across it.

extern "C" {

/// Bytes that the other side lends for the length of a call.
struct SwellLlvmBytes {
  const char* data;
  std::size_t size;
};

/// Receives a call's results. A call that fails returns false and gives `error` the reason.
struct SwellLlvmSink {
  void* context;
  /// One piece of a result. Calls that give a single piece pass zeros for the numbers.
  void (*result)(void* context, SwellLlvmBytes bytes, std::uint64_t address, std::uint64_t number);
  void (*error)(void* context, SwellLlvmBytes message);
};

/// The component's functions. Any threads may call them at once.
struct SwellLlvm {
  /// kSwellLlvmInterfaceVersion, as the component was built.
  int interface_version;
  /// As "22.1.8".
  const char* llvm_version;
  /// LLVM IR to assembly text. `passes` is spelled as for `opt -passes`.
  bool (*generate)(SwellLlvmBytes ir, const char* chip, const char* passes, const SwellLlvmSink* sink);
  /// Assembly text to a relocatable object.
  bool (*assemble)(SwellLlvmBytes assembly, const char* chip, const SwellLlvmSink* sink);
  /// A relocatable object to a code object.
  bool (*link)(SwellLlvmBytes object, const SwellLlvmSink* sink);
  /// Gives each instruction's text, address and size. Four bytes that mean nothing have an empty text.
  bool (*disassemble)(SwellLlvmBytes code, std::uint64_t address, const char* chip,
                      const SwellLlvmSink* sink);
  /// Gives each row of the DWARF line tables: file, address and line. Line 0 ends a stretch.
  bool (*read_lines)(SwellLlvmBytes code_object, const SwellLlvmSink* sink);
};

/// The one exported symbol.
const SwellLlvm* swell_llvm();
}

/// Changes whenever the declarations above do.
inline constexpr int kSwellLlvmInterfaceVersion = 1;
