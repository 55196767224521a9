#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "swell/arguments.h"
#include "swell/device.h"
#include "swell/explanation.h"
#include "swell/kernel.h"
#include "swell/schedule.h"

namespace swell {

namespace runtime {
struct Program;
}

/// What compiled code may rely on about an array. Every launch checks it.
struct ArrayFacts {
  /// Row-major with no gaps.
  bool dense = true;
  /// Otherwise: the axis whose stride is 1, or -1 for none. A launch gives the other strides.
  int unit_axis = -1;
  /// A power of two from the element's size to 16. It divides the address, and the byte strides that a
  /// launch gives. Those may be 0 only if this is the element's size.
  int alignment_bytes = 16;
  /// From its first byte to its last it spans less than 2^30 bytes, so AMD's chips can use 32-bit offsets.
  bool small = true;
};

/// What `compile` knows besides the kernel and its schedule.
struct CompileOptions {
  /// A chip, or "cpu".
  std::string target = "sm_90a";
  /// The sizes to compile in. Each launch takes the others from its tensors.
  std::vector<DimValue> shape;
  /// By a tensor's name, followed for a part by its suffix. Other arrays are dense and aligned to 16 bytes.
  std::map<std::string, ArrayFacts> arrays;
  /// For AMD's chips: "direct" or "llvm". By default `direct` wherever its steady loop is no longer.
  std::string backend;
  /// Skips each access outside its tensor, and makes the launch wait for the kernel and throw what `cpu`
  /// would. SWELL_CHECK_BOUNDS=1 sets it for every kernel.
  bool check_bounds = false;
};

/// The three levels of the IR, LLVM's IR (only for AMD's chips), and the text for the chip.
enum class Form : std::uint8_t { tile, distributed, thread, llvm, assembly };

/// A kernel compiled for one target. Immutable, cheap to copy, and safe to use from several threads.
class CompiledKernel {
 public:
  /// The IR at a level, or the PTX or AMD assembly. The target `cpu` has only `tile`.
  std::string text(Form form) const;
  /// The bytes of an HSA code object, or of a cubin, which needs `ptxas` on PATH or under CUDA_HOME.
  std::string binary() const;
  /// A C header that holds the PTX, and launches it through the CUDA driver without Swell.
  std::string header() const;
  /// Resources and instruction counts. For NVIDIA, runs `ptxas` or the driver to count registers.
  Explanation explain() const;

  /// Checks tensors in the device's memory against what was compiled, and starts the kernel. Every launch
  /// but the first on a device can be captured in a CUDA graph; the kernel must then outlive the graph.
  /// One that prints or checks bounds cannot, since it waits for the device.
  void launch(const Device& device, const Arguments& arguments, Stream stream = {}) const;
  /// The same for tensors in the host's memory, which hold the outputs when it returns. A GPU works on copies
  /// with the same strides and alignment.
  void run(const Device& device, const Arguments& arguments) const;

 private:
  friend class Launcher;
  friend struct runtime::Access;
  friend CompiledKernel compile(const Kernel& kernel, const Schedule& schedule,
                                const CompileOptions& options);
  explicit CompiledKernel(std::shared_ptr<const runtime::Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const runtime::Program> program_;
};

/// Needs no GPU, driver or toolkit.
CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const CompileOptions& options = {});

/// Which sizes a JitKernel compiles in.
struct JitOptions {
  /// These stay out of the compiled code. The tensors' other sizes go in.
  std::vector<Dim> dynamic;
  /// The sizes of dimensions that no tensor has.
  std::vector<DimValue> shape;
  /// As in CompileOptions. Only the variants for AMD's chips use it.
  std::string backend;
  /// As in CompileOptions.
  bool check_bounds = false;
};

/// A kernel that compiles itself for the sizes, strides and alignment of the tensors that it is given, once
/// for each variant. Copies share their variants. Safe to use from several threads.
class JitKernel {
 public:
  JitKernel(const Kernel& kernel, const Schedule& schedule, const JitOptions& options = {});

  /// The variant for these tensors. It reads none of their memory.
  CompiledKernel variant(const std::string& target, const Arguments& arguments) const;
  /// CompiledKernel::launch, on that variant.
  void launch(const Device& device, const Arguments& arguments, Stream stream = {}) const;
  /// How many variants it has compiled.
  int compile_count() const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

/// Compiles a kernel for tensors in the host's memory, runs it once, and leaves the outputs there.
void run(const Device& device, const Kernel& kernel, const Schedule& schedule, const Arguments& arguments,
         const JitOptions& options = {});

}  // namespace swell
