// The devices that work in the host's memory: `cpu` and the simulators.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/llvm/toolchain.h"
#include "runtime/executor.h"
#include "runtime/workspace.h"
#include "sim/amd/emulator.h"
#include "sim/launch.h"
#include "support/error.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::runtime {
namespace {

/// So few that a persistent workgroup has several tiles even in a small test.
constexpr int kSimulatedProcessors = 4;

class HostExecutor : public Executor {
 public:
  std::shared_ptr<void> allocate(std::int64_t bytes) const override {
    void* memory = nullptr;
    if (posix_memalign(&memory, kAllocationAlignment, bytes) != 0) {
      fail("could not allocate {} bytes of the host's memory; use smaller sizes", bytes);
    }
    return {memory, std::free};
  }
  void copy_in(void* device, const void* host, std::int64_t bytes) const override {
    std::memmove(device, host, bytes);
  }
  void copy_out(void* host, const void* device, std::int64_t bytes) const override {
    std::memmove(host, device, bytes);
  }
  /// A launch has ended when it returns.
  void synchronize() const override {}

  void launch(const Program& program, const Call& call, Stream /*stream*/) const override {
    if (target == kCpuTarget) {
      sim::run_tiles(program.tile, call.launch);
      return;
    }
    const ir::Grid& grid = program.thread.grid;
    const std::int64_t resident =
        round_up(std::int64_t{kSimulatedProcessors} * grid.persistent, grid.cluster);
    run_prepared_on_host(program.thread, with_resident(program.thread, call, resident),
                         [&](const Call& prepared) { simulate(program, prepared); });
  }

 private:
  virtual void simulate(const Program& program, const Call& call) const {
    sim::run_threads(program.thread, call.launch, call.workgroups);
  }
};

class Emulator : public HostExecutor {
 public:
  explicit Emulator(WorkgroupChoice only) : only_(std::move(only)) {}

 private:
  void simulate(const Program& program, const Call& call) const override {
    const ir::Function& function = program.thread;
    const auto arguments = std::as_bytes(std::span(call.launch.parameters));
    sim::amd::Launch launch{.grid = {call.workgroups, 1, 1},
                            .block = {function.grid.threads(), 1, 1},
                            .arguments = {arguments.begin(), arguments.end()}};
    for (std::size_t i = 0; i < function.buffers.size(); ++i) {
      launch.tensors.push_back(
          {function.buffers[i].name, call.launch.buffers[i], function.buffers[i].written});
    }
    if (only_) launch.workgroups = only_(call.workgroups);
    sim::amd::emulate(*program.code_object, launch);
  }

  WorkgroupChoice only_;
};

std::shared_ptr<Executor> make_host_executor(
    const std::string& name, std::string_view target, std::string_view detail,
    std::shared_ptr<Executor> executor = std::make_shared<HostExecutor>()) {
  executor->name = name;
  executor->target = target;
  executor->description = fmt::format("{} ({})", name, detail);
  executor->is_host = true;
  return executor;
}

}  // namespace

std::shared_ptr<Executor> make_cpu_executor() {
  const int cores = core_count();
  return make_host_executor("cpu", kCpuTarget, fmt::format("{} core{}", cores, cores == 1 ? "" : "s"));
}

std::shared_ptr<Executor> make_simulator() { return make_host_executor("sim:sm_90a", "sm_90a", "simulator"); }

std::shared_ptr<Executor> make_emulator(const std::string& chip, const WorkgroupChoice& only) {
  // Without the LLVM component this throws, and says what to install.
  amdgpu::llvm_version();
  return make_host_executor("sim:" + chip, chip, "emulator", std::make_shared<Emulator>(only));
}

}  // namespace swell::runtime
