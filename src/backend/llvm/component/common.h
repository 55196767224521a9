#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <functional>
#include <string>

#include "interface.h"

namespace llvm {
class Target;
}

namespace swell::component {

inline constexpr const char* kTriple = "amdgcn-amd-amdhsa";

/// Ends a call with this message.
struct Failure {
  std::string message;
};

inline llvm::StringRef view(SwellLlvmBytes bytes) { return {bytes.data, bytes.size}; }

inline void give(const SwellLlvmSink* sink, llvm::StringRef bytes, std::uint64_t address = 0,
                 std::uint64_t number = 0) {
  sink->result(sink->context, {bytes.data(), bytes.size()}, address, number);
}

/// Runs `body` with LLVM set up, and hands the sink a Failure or one of LLVM's fatal errors.
bool guarded(const SwellLlvmSink* sink, const std::function<void(const llvm::Target&)>& body);

/// SwellLlvm::generate.
bool generate(SwellLlvmBytes ir, const char* chip, const char* passes, const SwellLlvmSink* sink);

}  // namespace swell::component
