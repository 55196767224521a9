#include "swell/device.h"

#include <charconv>

#include "formats/views.h"
#include "runtime/executor.h"
#include "runtime/views.h"
#include "support/error.h"
#include "swell/spelling.h"

namespace swell {
namespace {

constexpr std::string_view kDevices = "auto, cpu, cuda, hip, sim:sm_90a, sim:gfx950 and sim:gfx942";

std::shared_ptr<runtime::Executor> open_gpu(std::string_view name, int ordinal = 0) {
  std::shared_ptr<runtime::Executor> gpu =
      name == "cuda" ? runtime::make_cuda_executor(cuda::open_context(cuda::open_driver_library(), ordinal))
                     : runtime::make_hip_executor(hip::open_gpu(hip::library_files(), ordinal));
  if (ordinal != 0) gpu->name += fmt::format(":{}", ordinal);
  return gpu;
}

std::shared_ptr<runtime::Executor> open_best() {
  std::string reasons;
  for (const std::string_view name : {"cuda", "hip"}) {
    try {
      return open_gpu(name);
    } catch (const Error& error) {
      reasons += fmt::format(", {} {} is not available: {}", reasons.empty() ? "since" : "and", name,
                             cuda::cause_of(error));
    }
  }
  std::shared_ptr<runtime::Executor> cpu = runtime::make_cpu_executor();
  cpu->description += reasons;
  return cpu;
}

std::string advice_on(std::string_view typed) {
  if (const std::optional<std::string> chip = match_choice(typed, {"sm_90a", "gfx950", "gfx942"}))
    return fmt::format("; did you mean '{}' or 'sim:{}'?", *chip == "sm_90a" ? "cuda" : "hip", *chip);
  return suggest_choice(typed, {"auto", "cpu", "cuda", "hip", "sim:sm_90a", "sim:gfx950", "sim:gfx942"});
}

}  // namespace

DeviceTensor::DeviceTensor(std::shared_ptr<const runtime::Executor> executor, TensorView like)
    : executor_(std::move(executor)), view_(std::move(like)) {
  for (ArrayView& part : view_.parts) {
    const std::int64_t bytes = dense_byte_size(part.type, part.shape);
    memory_.push_back(bytes == 0 ? nullptr : executor_->allocate(bytes));
    part.data = memory_.back().get();
    part.strides.clear();
  }
}

void DeviceTensor::upload(const TensorView& host) const {
  if (host.shape != view_.shape || host.parts.size() != view_.parts.size() ||
      (host.packing && view_.packing && host.packing != view_.packing)) {
    fail(
        "cannot upload a tensor of shape {} in {} array(s) into one of shape {} in {}: sizes and packing "
        "must agree",
        to_string(host.shape), host.parts.size(), to_string(view_.shape), view_.parts.size());
  }
  for (std::size_t i = 0; i < host.parts.size(); ++i) {
    const ArrayView& from = host.parts[i];
    const ArrayView& to = view_.parts[i];
    if (from.type != to.type || from.shape != to.shape) {
      fail("cannot upload {} {} into {} {}: types and shapes must agree", to_string(from.type),
           to_string(from.shape), to_string(to.type), to_string(to.shape));
    }
    if (runtime::is_empty(to)) continue;
    if (from.data == nullptr) fail("cannot upload {} from a null address", to_string(from.shape));
    const std::int64_t bytes = dense_byte_size(to.type, to.shape);
    executor_->copy_in(to.data, is_dense(from) ? from.data : Array(from).view().data, bytes);
  }
}

Array DeviceTensor::download(int part) const {
  if (part < 0 || part >= std::ssize(view_.parts)) {
    fail("cannot download part {} of a tensor that has {}", part, view_.parts.size());
  }
  const ArrayView& from = view_.parts[part];
  Array host(from.type, from.shape);
  if (host.size() > 0) executor_->copy_out(host.bytes().data(), from.data, std::ssize(host.bytes()));
  return host;
}

Device Device::open(std::string_view typed) {
  const std::string spelled = canonical_device(typed);
  const std::string_view name = spelled;
  if (name == "auto") return Device(open_best());
  if (name == "cpu") return Device(runtime::make_cpu_executor());
  if (name == "cuda" || name == "hip") return Device(open_gpu(name));
  if (name.starts_with("cuda:") || name.starts_with("hip:")) {
    const std::size_t colon = name.find(':');
    std::uint16_t ordinal = 0;
    const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), ordinal);
    if (error == std::errc() && end == name.end()) return Device(open_gpu(name.substr(0, colon), ordinal));
  }
  if (name == "sim:sm_90a") return Device(runtime::make_simulator());
  if (name == "sim:gfx950" || name == "sim:gfx942") {
    return Device(runtime::make_emulator(std::string(name.substr(name.find(':') + 1))));
  }
  fail("unknown device '{}'; the devices are {}{}", typed, kDevices, advice_on(typed));
}

const std::string& Device::name() const { return executor_->name; }

const std::string& Device::description() const { return executor_->description; }

const std::string& Device::target() const { return executor_->target; }

DeviceTensor Device::allocate(Scalar type, const Shape& shape) const {
  return {executor_, ArrayView{nullptr, type, shape}};
}

DeviceTensor Device::upload(const TensorView& host) const {
  DeviceTensor tensor(executor_, host);
  tensor.upload(host);
  return tensor;
}

void Device::borrow(std::int64_t bytes, Stream stream, const std::function<void(void* memory)>& use) const {
  if (bytes < 0 || bytes > std::int64_t{1} << 57) fail("cannot lend {} bytes", bytes);
  executor_->lend(std::max<std::int64_t>(1, bytes), stream, use);
}

void Device::synchronize() const { executor_->synchronize(); }

}  // namespace swell
