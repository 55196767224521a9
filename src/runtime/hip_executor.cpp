// The device `hip`.

#include "runtime/executor.h"
#include "runtime/hip_library.h"
#include "runtime/views.h"
#include "runtime/workspace_pool.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

/// A dispatch counts its threads in 32 bits.
constexpr std::int64_t kThreadLimit = std::int64_t{1} << 32;

/// Owns a handle or an allocation, which may be let go while a stream is being captured.
std::shared_ptr<void> own(const hip::Library& library, hip::Handle handle,
                          hip::Status (*release)(hip::Handle)) {
  return {handle, [release, exchange = library.streams.exchange_capture_mode](hip::Handle owned) {
            const RelaxedCapture relaxed(exchange);
            release(owned);
          }};
}

std::shared_ptr<void> allocate_on(const hip::Gpu& gpu, std::int64_t bytes) {
  const hip::DeviceScope scope(gpu);
  void* memory = nullptr;
  const hip::Status status = gpu.library.allocate(&memory, bytes);
  if (status == hip::kOutOfMemory) {
    gpu.library.take_last_error();
    fail("could not allocate {} bytes on {}; use smaller sizes or free some of its memory", bytes, gpu.name);
  }
  gpu.library.check(status, "allocate memory on the GPU");
  return own(gpu.library, memory, gpu.library.free);
}

WorkspacePool::Gpu for_workspaces(const hip::Gpu& gpu) {
  return {
      gpu.library.streams, [gpu](std::int64_t bytes) { return allocate_on(gpu, bytes); },
      [destroy = gpu.library.streams.destroy_event](hip::Handle event) {
        return std::shared_ptr<void>(event, destroy);
      },
      [library = gpu.library](hip::Status status, std::string_view action) { library.check(status, action); },
      gpu.library.take_last_error};
}

class HipExecutor : public Executor {
 public:
  explicit HipExecutor(hip::Gpu gpu)
      : gpu_(std::move(gpu)), workspaces_(std::make_shared<WorkspacePool>(for_workspaces(gpu_))) {
    name = "hip";
    target = gpu_.chip;
    description = fmt::format("hip ({}, {})", gpu_.name, gpu_.chip);
  }

  std::shared_ptr<void> allocate(std::int64_t bytes) const override { return allocate_on(gpu_, bytes); }

  void copy_in(void* device, const void* host, std::int64_t bytes) const override {
    copy(device, host, bytes, hip::CopyKind::to_device);
  }

  void copy_out(void* host, const void* device, std::int64_t bytes) const override {
    copy(host, device, bytes, hip::CopyKind::to_host);
  }

  void synchronize() const override {
    const hip::DeviceScope scope(gpu_);
    library().check(library().synchronize(), "finish the GPU's work");
  }

  void launch(const Program& program, const Call& call, Stream stream) const override {
    const hip::DeviceScope scope(gpu_);
    const ir::Function& function = program.thread;
    for (std::size_t i = 0; i < function.buffers.size(); ++i) {
      check_on_device(function.buffers[i].name, call.launch.buffers[i]);
    }
    workspaces_->run_prepared(
        program, with_resident(function, call, std::int64_t{gpu_.processors} * function.grid.persistent),
        stream, [&](const Call& prepared) { start(program, prepared, stream); });
  }

  bool is_capturing(Stream stream) const override {
    const hip::DeviceScope scope(gpu_);
    return workspaces_->is_capturing(stream);
  }

  void lend(std::int64_t bytes, Stream stream, const std::function<void(void*)>& use) const override {
    const hip::DeviceScope scope(gpu_);
    scratch_.lend({bytes}, stream, [&](void* memory, void* /*counters*/) { use(memory); });
  }

 private:
  void start(const Program& program, Call placed, Stream stream) const {
    const ir::Function& function = program.thread;
    const int threads = function.grid.threads();
    if (placed.workgroups * threads >= kThreadLimit) {
      fail("{} workgroups of {} threads are 2^32 threads or more, which HIP cannot launch; use larger tiles",
           placed.workgroups, threads);
    }
    std::vector<void*> arguments;
    arguments.reserve(placed.launch.parameters.size());
    for (std::int64_t& parameter : placed.launch.parameters) arguments.push_back(&parameter);
    // The kernel's LDS is static, so the launch adds none.
    const hip::Status status = library().launch(function_of(program), placed.workgroups, 1, 1, threads, 1, 1,
                                                0, stream.handle, arguments.data(), nullptr);
    if (status == hip::kOutOfMemory) library().check(status, fmt::format("launch '{}'", function.name));
    if (status != 0) {
      library().take_last_error();
      fault_at({}, "could not launch '{}' on {} workgroups of {} threads and {} bytes of LDS: {}",
               function.name, placed.workgroups, threads, function.grid.shared_bytes,
               library().describe(status));
    }
  }

  const hip::Library& library() const { return gpu_.library; }

  void copy(void* to, const void* from, std::int64_t bytes, hip::CopyKind kind) const {
    const hip::DeviceScope scope(gpu_);
    // A copy is in order only with the null stream.
    synchronize();
    library().check(library().copy(to, from, bytes, kind), "copy between the host and the GPU");
    synchronize();
  }

  void check_on_device(const std::string& buffer, const ArrayView& view) const {
    if (is_empty(view)) return;
    void* address = nullptr;
    const hip::Status status = library().pointer_attribute(static_cast<void*>(&address),
                                                           hip::PointerAttribute::device_pointer, view.data);
    if (status == hip::kInvalidValue || (status == 0 && address != view.data)) {
      // Or the next library to ask would take the error for its own.
      library().take_last_error();
      fail("'{}' is in the host's memory, and a launch on hip needs the GPU's; upload it, or call run",
           buffer);
    }
    library().check(status, "find where a tensor lies");
  }

  hip::Handle function_of(const Program& program) const {
    const std::scoped_lock lock(program.modules_mutex);
    std::shared_ptr<void>& known = program.hip_functions[gpu_.ordinal];
    if (known) return known.get();
    const amdgpu::CodeObject& code = *program.code_object;
    hip::Handle loaded = nullptr;
    library().check(library().load_module(&loaded, code.bytes().data()), "load the kernel's code object");
    const std::shared_ptr<void> module = own(library(), loaded, library().unload_module);
    hip::Handle function = nullptr;
    library().check(library().get_function(&function, loaded, code.kernel().name.c_str()),
                    "find the kernel in its code object");
    known = {module, function};
    return function;
  }

  hip::Gpu gpu_;
  std::shared_ptr<WorkspacePool> workspaces_;
  /// Apart from those, which the borrower's launches may need meanwhile.
  mutable WorkspacePool scratch_{for_workspaces(gpu_)};
};

}  // namespace

std::shared_ptr<Executor> make_hip_executor(const hip::Gpu& gpu) {
  return std::make_shared<HipExecutor>(gpu);
}

}  // namespace swell::runtime
