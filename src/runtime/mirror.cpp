#include "runtime/mirror.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/journal.h"
#include "runtime/views.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

constexpr std::int64_t kGuardBytes = 4 * kAllocationAlignment;
constexpr std::byte kPoison{0xFF};

/// The host's bytes under buffers whose spans touch, and their copy.
struct Mirror {
  ByteRange host;
  std::vector<int> buffers;
  std::shared_ptr<void> memory;

  std::int64_t bytes() const { return host.end - host.begin; }
  std::int64_t lead_bytes() const { return kGuardBytes + host.begin % kAllocationAlignment; }
  std::byte* copy_of(std::int64_t host_address) const {
    return static_cast<std::byte*>(memory.get()) + lead_bytes() + (host_address - host.begin);
  }
};

std::vector<Mirror> group_by_span(const std::vector<ArrayView>& views) {
  std::vector<int> order(views.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int buffer) { return bytes_of(views[buffer]).begin; });
  std::vector<Mirror> mirrors;
  for (const int buffer : order) {
    if (is_empty(views[buffer])) continue;
    const ByteRange span = bytes_of(views[buffer]);
    if (mirrors.empty() || mirrors.back().host.end <= span.begin) mirrors.push_back({.host = span});
    mirrors.back().host.end = std::max(mirrors.back().host.end, span.end);
    mirrors.back().buffers.push_back(buffer);
  }
  return mirrors;
}

void fill(const Executor& executor, Mirror& mirror) {
  const std::vector<std::byte> poison(mirror.lead_bytes(), kPoison);
  mirror.memory = executor.allocate(mirror.lead_bytes() + mirror.bytes() + kGuardBytes);
  executor.copy_in(mirror.memory.get(), poison.data(), mirror.lead_bytes());
  executor.copy_in(mirror.copy_of(mirror.host.begin), std::bit_cast<void*>(mirror.host.begin),
                   mirror.bytes());
  executor.copy_in(mirror.copy_of(mirror.host.end), poison.data(), kGuardBytes);
}

bool guards_intact(const Executor& executor, const Mirror& mirror) {
  std::vector<std::byte> guards(mirror.lead_bytes() + kGuardBytes);
  executor.copy_out(guards.data(), mirror.memory.get(), mirror.lead_bytes());
  executor.copy_out(&guards[mirror.lead_bytes()], mirror.copy_of(mirror.host.end), kGuardBytes);
  return std::ranges::count(guards, kPoison) == std::ssize(guards);
}

}  // namespace

void run_mirrored(const Executor& executor, const Program& program, Call call) {
  const ir::Function& function = program.function();
  const std::vector<ArrayView> originals = call.launch.buffers;
  std::vector<Mirror> mirrors = group_by_span(originals);
  for (Mirror& mirror : mirrors) {
    fill(executor, mirror);
    for (const int buffer : mirror.buffers) {
      call.launch.buffers[buffer].data = mirror.copy_of(bytes_of(originals[buffer]).begin);
    }
  }
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    if (function.parameters[i].kind != ir::Parameter::Kind::address) continue;
    call.launch.parameters[i] = bytes_of(call.launch.buffers[function.parameters[i].subject]).begin;
  }
  start(executor, program, call, {});
  executor.synchronize();

  for (const Mirror& mirror : mirrors) {
    if (!guards_intact(executor, mirror)) {
      fault_at({}, "the kernel '{}' wrote just outside '{}'; run it on sim:{} to find the line",
               function.name, function.buffers[mirror.buffers.front()].name, program.target);
    }
    for (const int buffer : mirror.buffers) {
      if (!function.buffers[buffer].written) continue;
      const ByteRange span = bytes_of(originals[buffer]);
      executor.copy_out(originals[buffer].data, mirror.copy_of(span.begin), span.end - span.begin);
    }
  }
}

}  // namespace swell::runtime
