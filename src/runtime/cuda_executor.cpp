// The device `cuda`.

#include <algorithm>
#include <bit>

#include "runtime/executor.h"
#include "runtime/views.h"
#include "runtime/workspace_pool.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

// Of cuTensorMapEncodeTiled.
constexpr int kNoInterleave = 0, kPromote128Bytes = 2, kFillZeros = 0;
constexpr int kMapAlignmentBytes = 16;

/// With the tensor maps of more launches than this, a module forgets them all.
constexpr std::size_t kMostKeptLaunches = 1024;

/// CUtensorMapDataType's unsigned integers of 1, 2, 4 and 8 bytes. A copy needs only the size.
int map_type(int element_bytes) { return element_bytes == 8 ? 4 : element_bytes / 2; }

/// CUtensorMapSwizzle for 0, 32, 64 and 128 bytes.
int map_swizzle(int swizzle_bytes) { return swizzle_bytes == 128 ? 3 : swizzle_bytes / 32; }

cuda::Address address_of(const void* pointer) { return std::bit_cast<cuda::Address>(pointer); }

std::shared_ptr<void> allocate_on(const cuda::Context& context, std::int64_t bytes) {
  const cuda::ContextScope scope(context);
  cuda::Address address = 0;
  const cuda::Status status = context.driver.allocate(&address, bytes);
  if (status == cuda::kOutOfMemory) {
    fail("could not allocate {} bytes on {}; use smaller sizes or free some of its memory", bytes,
         context.gpu_name);
  }
  context.driver.check(status, "allocate memory on the GPU");
  return cuda::own(context, std::bit_cast<void*>(address),
                   [free = context.driver.free](void* memory) { return free(address_of(memory)); });
}

WorkspacePool::Gpu for_workspaces(const cuda::Context& context) {
  return {context.driver.streams, [context](std::int64_t bytes) { return allocate_on(context, bytes); },
          [context](cuda::Handle event) { return cuda::own(context, event, context.driver.destroy_event); },
          [driver = context.driver](cuda::Status status, std::string_view action) {
            driver.check(status, action);
          }};
}

class CudaExecutor : public Executor {
 public:
  explicit CudaExecutor(cuda::Context context)
      : context_(std::move(context)), workspaces_(std::make_shared<WorkspacePool>(for_workspaces(context_))) {
    name = "cuda";
    target = "sm_90a";
    description = fmt::format("cuda ({})", context_.gpu_name);
    const std::array<std::byte, 2 * kAllocationAlignment> zeros{};
    placeholder_ = CudaExecutor::allocate(zeros.size());
    CudaExecutor::copy_in(placeholder_.get(), zeros.data(), zeros.size());
  }

  std::shared_ptr<void> allocate(std::int64_t bytes) const override { return allocate_on(context_, bytes); }

  void copy_in(void* device, const void* host, std::int64_t bytes) const override {
    const cuda::ContextScope scope(context_);
    wait();
    driver().check(driver().copy_to_device(address_of(device), host, bytes), "copy to the GPU");
    // The copy returns once the bytes are staged, and non-blocking streams would not wait for the rest.
    wait();
  }

  void copy_out(void* host, const void* device, std::int64_t bytes) const override {
    const cuda::ContextScope scope(context_);
    wait();
    driver().check(driver().copy_to_host(host, address_of(device), bytes), "copy from the GPU");
  }

  void synchronize() const override {
    const cuda::ContextScope scope(context_);
    wait();
  }

  void launch(const Program& program, const Call& call, Stream stream) const override {
    const cuda::ContextScope scope(context_);
    const ir::Function& function = program.thread;
    for (std::size_t i = 0; i < function.buffers.size(); ++i) {
      check_on_device(function.buffers[i].name, call.launch.buffers[i]);
    }
    cuda::Module& loaded = module_of(program);
    if (!needs_preparation(function)) return start(program, loaded, call, stream);
    workspaces_->run_prepared(program, with_resident(function, call, loaded.resident_workgroups), stream,
                              [&](const Call& prepared) { start(program, loaded, prepared, stream); });
  }

  void load(const Program& program) const override { module_of(program); }

  bool is_capturing(Stream stream) const override {
    const cuda::ContextScope scope(context_);
    return workspaces_->is_capturing(stream);
  }

  void lend(std::int64_t bytes, Stream stream, const std::function<void(void*)>& use) const override {
    const cuda::ContextScope scope(context_);
    scratch_.lend({bytes}, stream, [&](void* memory, void* /*counters*/) { use(memory); });
  }

 private:
  void start(const Program& program, cuda::Module& loaded, const Call& call, Stream stream) const {
    const ir::Function& function = program.thread;
    std::vector<std::int64_t> parameters = call.launch.parameters;
    const std::shared_ptr<std::vector<cuda::TensorMap>> maps = tensor_maps_of(program, loaded, call);
    std::vector<void*> arguments;
    arguments.reserve(parameters.size() + maps->size());
    for (std::int64_t& parameter : parameters) arguments.push_back(&parameter);
    for (cuda::TensorMap& map : *maps) arguments.push_back(&map);

    const ir::Grid& grid = function.grid;
    const std::int64_t workgroups =
        grid.persistent == 0 ? call.workgroups : std::min(call.workgroups, loaded.resident_workgroups);
    cuda::LaunchAttribute early{cuda::LaunchAttribute::Id::dependent_launch, {1}};
    const cuda::LaunchConfig config{{static_cast<unsigned>(workgroups), 1, 1},
                                    {static_cast<unsigned>(grid.threads()), 1, 1},
                                    static_cast<unsigned>(grid.shared_bytes),
                                    stream.handle,
                                    &early,
                                    1};
    const cuda::Status status =
        grid.dependent ? driver().launch_with(&config, loaded.function, arguments.data(), nullptr)
                       : driver().launch(loaded.function, workgroups, 1, 1, grid.threads(), 1, 1,
                                         grid.shared_bytes, stream.handle, arguments.data(), nullptr);
    // The driver may put off loading the code, and reserving its local memory, until now.
    if (status == cuda::kOutOfMemory) driver().check(status, fmt::format("launch '{}'", function.name));
    if (status != 0) {
      fault_at({},
               "could not launch '{}' on {} workgroups of {} threads, {} registers and {} shared bytes: {}",
               function.name, workgroups, grid.threads(), loaded.registers, grid.shared_bytes,
               driver().describe(status));
    }
  }

  const cuda::Driver& driver() const { return context_.driver; }

  void wait() const { driver().check(driver().synchronize(), "finish the GPU's work"); }

  void check_on_device(const std::string& buffer, const ArrayView& view) const {
    if (is_empty(view)) return;
    std::array attributes = {cuda::PointerAttribute::memory_type, cuda::PointerAttribute::device_ordinal};
    unsigned memory_type = 0;
    int ordinal = context_.ordinal;
    std::array<void*, 2> results = {&memory_type, &ordinal};
    driver().check(driver().pointer_attributes(2, attributes.data(), results.data(), address_of(view.data)),
                   "find where a tensor lies");
    if (memory_type != cuda::kDeviceMemoryType) {
      fail("'{}' is in the host's memory, and a launch on cuda needs the GPU's; upload it, or call run",
           buffer);
    }
    // A kernel that touched it would fault, and that spoils the context for the whole process.
    if (ordinal != context_.ordinal && !can_reach(view.data)) {
      fail("'{}' is on GPU {}, which {} cannot reach; move it, or enable peer access", buffer, ordinal, name);
    }
  }

  bool can_reach(const void* memory) const {
    cuda::PointerAttribute attribute = cuda::PointerAttribute::device_pointer;
    cuda::Address address = 0;
    void* result = &address;
    return driver().pointer_attributes(1, &attribute, &result, address_of(memory)) == 0 && address != 0;
  }

  cuda::Module& module_of(const Program& program) const {
    const std::scoped_lock lock(program.modules_mutex);
    auto found = program.modules.find(context_.handle);
    if (found == program.modules.end()) {
      found =
          program.modules.emplace(context_.handle, load_module(context_, program.thread, program.assembly))
              .first;
    }
    return found->second;
  }

  /// The parameters hold every address, size and stride that is not compiled in, and so decide the maps.
  std::shared_ptr<std::vector<cuda::TensorMap>> tensor_maps_of(const Program& program, cuda::Module& loaded,
                                                               const Call& call) const {
    const std::scoped_lock lock(program.modules_mutex);
    auto& kept = loaded.tensor_maps;
    if (const auto found = kept.find(call.launch.parameters); found != kept.end()) return found->second;
    auto maps = std::make_shared<std::vector<cuda::TensorMap>>();
    for (const ir::TensorMap& map : program.thread.tensor_maps)
      maps->push_back(encode(program.thread, map, call));
    // The placeholder for empty buffers goes with this executor, and the module may not.
    if (std::ranges::any_of(call.launch.buffers, is_empty)) return maps;
    if (kept.size() == kMostKeptLaunches) kept.clear();
    return kept[call.launch.parameters] = maps;
  }

  cuda::TensorMap encode(const ir::Function& function, const ir::TensorMap& map, const Call& call) const {
    const ir::Buffer& buffer = function.buffers[map.buffer];
    const ArrayView& view = call.launch.buffers[map.buffer];
    const int element_bytes = byte_size(buffer.element);
    const std::size_t rank = map.shape.size();
    void* address = view.data;
    std::vector<std::uint64_t> shape(rank, 1);
    std::vector<std::uint64_t> stride_bytes(rank, kMapAlignmentBytes);
    if (is_empty(view)) {
      // A map cannot be empty. Loads get zeros from the placeholder's first half, and stores go to its
      // second.
      address = static_cast<std::byte*>(placeholder_.get()) + (buffer.written ? kAllocationAlignment : 0);
      shape[0] = kMapAlignmentBytes / element_bytes;
    } else {
      for (std::size_t axis = 0; axis < rank; ++axis) {
        shape[axis] = evaluate(function, call.launch, map.shape[axis]);
        stride_bytes[axis] = evaluate(function, call.launch, map.strides[axis]) * element_bytes;
      }
    }
    std::vector<std::uint32_t> box, steps;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      steps.push_back(map.step(axis));
      box.push_back(evaluate(function, call.launch, map.extent(axis)) * map.step(axis));
    }
    cuda::TensorMap encoded{};
    const cuda::Status status = driver().encode_tensor_map(
        &encoded, map_type(element_bytes), rank, address, shape.data(), stride_bytes.data() + 1, box.data(),
        steps.data(), kNoInterleave, map_swizzle(map.swizzle_bytes), kPromote128Bytes, kFillZeros);
    if (status != 0) {
      fault_at({}, "the copy engine cannot take '{}' with sizes {}, byte strides {} and a box of {}: {}",
               buffer.name, to_string(Shape(shape.begin(), shape.end())),
               to_string(Shape(stride_bytes.begin(), stride_bytes.end())),
               to_string(Shape(box.begin(), box.end())), driver().describe(status));
    }
    return encoded;
  }

  cuda::Context context_;
  std::shared_ptr<WorkspacePool> workspaces_;
  /// Apart from those, which the borrower's launches may need meanwhile.
  mutable WorkspacePool scratch_{for_workspaces(context_)};
  /// Stands in for empty buffers in tensor maps.
  std::shared_ptr<void> placeholder_;
};

}  // namespace

std::shared_ptr<Executor> make_cuda_executor(const cuda::Context& context) {
  return std::make_shared<CudaExecutor>(context);
}

}  // namespace swell::runtime
