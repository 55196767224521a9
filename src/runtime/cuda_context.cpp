#include "runtime/cuda_context.h"

#include "support/error.h"

namespace swell::cuda {

Context open_context(const SymbolLookup& lookup, int ordinal) {
  Context context{.driver = load_driver(lookup), .ordinal = ordinal};
  const Driver& driver = context.driver;
  int device = 0;
  driver.check(driver.get_device(&device, ordinal), fmt::format("find GPU {}", ordinal));
  std::array<char, 256> name{};
  driver.check(driver.device_name(name.data(), name.size() - 1, device), "read the GPU's name");
  context.gpu_name = name.data();

  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    driver.check(driver.device_attribute(&value, which, device), "read the GPU's properties");
    return value;
  };
  const int major = attribute(DeviceAttribute::major);
  const int minor = attribute(DeviceAttribute::minor);
  if (major != 9 || minor != 0) {
    fail(
        "the GPU {} is sm_{}{}, and Swell compiles only for sm_90a (H100, H200); choose another with "
        "CUDA_VISIBLE_DEVICES, or use the device cpu or sim:sm_90a",
        context.gpu_name, major, minor);
  }
  context.processors = attribute(DeviceAttribute::processors);
  context.l2_bytes = attribute(DeviceAttribute::l2_bytes);
  driver.check(driver.retain_primary_context(&context.handle, device), "open the GPU");
  return context;
}

std::string cause_of(const Error& error) {
  const std::string message = error.what();
  return message.substr(0, message.rfind("; "));
}

ContextScope::ContextScope(const Context& context) : pop_(context.driver.pop_context) {
  context.driver.check(context.driver.push_context(context.handle), "enter the GPU's context");
}

ContextScope::~ContextScope() {
  Handle popped = nullptr;
  pop_(&popped);
}

std::shared_ptr<void> own(const Context& context, Handle handle,
                          const std::function<Status(Handle)>& release) {
  // Failures are ignored: as the process ends, the driver may be gone before the owner is.
  return {handle, [release, owner = context.handle, push = context.driver.push_context,
                   pop = context.driver.pop_context,
                   exchange = context.driver.streams.exchange_capture_mode](Handle owned) {
            if (push(owner) != 0) return;
            // A garbage collector chooses the moment.
            const runtime::RelaxedCapture relaxed(exchange);
            release(owned);
            Handle popped = nullptr;
            pop(&popped);
          }};
}

}  // namespace swell::cuda
