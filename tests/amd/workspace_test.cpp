// A workspace of more than 4 GiB.
#include "runtime/workspace.h"

#include <sys/mman.h>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "runtime/executor.h"
#include "sim/amd/emulator.h"

namespace swell::test {
namespace {

class HugeWorkspace : public DeviceTest {};
SWELL_ON_AMD_EMULATORS(HugeWorkspace);

/// Zeros, of which only the pages that are touched take memory.
std::shared_ptr<void> reserve(std::int64_t bytes) {
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {memory, [bytes](void* address) { munmap(address, bytes); }};
}

TEST_P(HugeWorkspace, HasOffsetsThatDoNotWrapAt32Bits) {
  constexpr std::int64_t kSide = 1 << 14, kParts = 5, kDepth = 16 * kParts, kTile = 64;
  const Array a = integers(bf16, {kSide, kDepth}, 1, 1, 1);
  const std::shared_ptr<void> c = reserve(4 * kSide * kSide);
  const Arguments arguments = {{"a", a}, {"b", a}, {"c", ArrayView{c.get(), f32, {kSide, kSide}}}};
  const Schedule schedule =
      Schedule().tile({{M, kTile}, {N, kTile}, {K, 16}}).waves({{M, 2}}).split(K, kParts);
  const CompiledKernel kernel = JitKernel(matmul(), schedule).variant(device().target(), arguments);
  const runtime::Program& program = runtime::Access::program_of(kernel);

  // A device would fill the whole workspace, so the test launches the last tile's parts itself.
  runtime::Call call = runtime::bind(program.thread, arguments);
  const runtime::WorkspaceSize size = runtime::workspace_size(program.thread, call);
  ASSERT_GT(size.sum_bytes, std::int64_t{1} << 32);
  const std::shared_ptr<void> sums = reserve(size.sum_bytes), counters = reserve(size.counter_bytes);
  runtime::set_workspace(program.thread, call, sums.get(), counters.get());
  const auto bytes = std::as_bytes(std::span(call.launch.parameters));
  sim::amd::Launch launch{.grid = {call.workgroups, 1, 1},
                          .block = {program.thread.grid.threads(), 1, 1},
                          .arguments = {bytes.begin(), bytes.end()}};
  for (const ArrayView& view : call.launch.buffers) launch.tensors.push_back({"a buffer", view});
  for (int part = 1; part <= kParts; ++part) launch.workgroups.push_back(call.workgroups - part);
  sim::amd::emulate(*program.code_object, launch);

  EXPECT_EQ(static_cast<const float*>(sums.get())[size.sum_bytes / 4 - 1], 16);
  EXPECT_EQ(static_cast<const float*>(c.get())[kSide * kSide - 1], kDepth);
}

}  // namespace
}  // namespace swell::test
