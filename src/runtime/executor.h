#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/bind.h"
#include "runtime/cuda_context.h"
#include "runtime/hip_library.h"
#include "runtime/program.h"
#include "swell/compile.h"

namespace swell::runtime {

/// Every allocation starts at a multiple of this, as CUDA's do.
inline constexpr std::int64_t kAllocationAlignment = 256;

/// What a Device does its work with. Safe to use from several threads.
class Executor {
 public:
  virtual ~Executor() = default;

  /// As Device has them.
  std::string name, target, description;
  /// Whether kernels work on the host's own memory.
  bool is_host = false;

  /// `bytes` is positive.
  virtual std::shared_ptr<void> allocate(std::int64_t bytes) const = 0;
  /// Both copies wait for all earlier work, and are complete when they return.
  virtual void copy_in(void* device, const void* host, std::int64_t bytes) const = 0;
  virtual void copy_out(void* host, const void* device, std::int64_t bytes) const = 0;
  virtual void synchronize() const = 0;
  /// `program` is for this executor's target, and `call` has at least one workgroup.
  virtual void launch(const Program& program, const Call& call, Stream stream) const = 0;
  /// Has a GPU's driver compile the program now, and not at its first launch.
  virtual void load(const Program& /*program*/) const {}
  /// Whether work on the stream would go into a graph.
  virtual bool is_capturing(Stream /*stream*/) const { return false; }
  /// As Device::borrow. This one is for devices whose launches have ended when they return.
  virtual void lend(std::int64_t bytes, Stream /*stream*/, const std::function<void(void*)>& use) const {
    use(allocate(bytes).get());
  }
};

/// Runs tile IR on the host's cores.
std::shared_ptr<Executor> make_cpu_executor();

/// Simulates thread IR for sm_90a.
std::shared_ptr<Executor> make_simulator();

/// Picks workgroups, by number, from a launch of `count`.
using WorkgroupChoice = std::function<std::vector<std::int64_t>(std::int64_t count)>;

/// Emulates code objects for "gfx950" or "gfx942". With `only`, a launch runs just those workgroups, so that
/// a test can afford a huge shape.
std::shared_ptr<Executor> make_emulator(const std::string& chip, const WorkgroupChoice& only = {});

/// Runs PTX on a GPU.
std::shared_ptr<Executor> make_cuda_executor(const cuda::Context& context);

/// Runs code objects on an AMD GPU.
std::shared_ptr<Executor> make_hip_executor(const hip::Gpu& gpu);

/// `bind`, after checking that the device runs the program's target.
Call checked_call(const Program& program, const Device& device, const Arguments& arguments);

/// The runtime's way into the public classes.
struct Access {
  static const Program& program_of(const CompiledKernel& kernel) { return *kernel.program_; }
  static Device device_of(std::shared_ptr<const Executor> executor) { return Device(std::move(executor)); }
  static const Executor& executor_of(const Device& device) { return *device.executor_; }
};

}  // namespace swell::runtime
