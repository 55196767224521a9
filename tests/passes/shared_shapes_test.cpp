#include <gmock/gmock.h>

#include <set>

#include "common/errors.h"
#include "common/kernels.h"
#include "common/lowered.h"
#include "ir/verify.h"
#include "ir/walk.h"
#include "lang/kernel.h"
#include "passes/resolve_shared_shapes.h"
#include "passes/specialize.h"

namespace swell::test {
namespace {

using ir::Opcode;

Kernel padded_kernel() {
  KernelBuilder kernel("padded");
  const Tensor x = kernel.input("x", f32, {M, K}), y = kernel.output("y", f32, {M, K});
  const Tensor tile = kernel.shared("tile", f32, {M, K}, {.padding = 4});
  iterate(K, [&] {
    write(tile, read(x));
    atomic_add(tile, read(x));
    write(y, read(tile));
  });
  return kernel.finish();
}

Schedule tiles() { return Schedule().tile({{M, 64}, {K, 32}}); }

TEST(SharedShapes, AreUnresolvedAndRefusedUntilTheirPassHasRun) {
  ir::Function function = lang::function_of(padded_kernel());
  passes::specialize(function, lang::directives_of(tiles()), {});
  EXPECT_THAT(error_of([&] { ir::verify(function, "a test"); }, Error::Kind::internal),
              testing::HasSubstr("unresolved"));
  passes::resolve_shared_shapes(function);
  ir::verify(function, "a test");
  const ir::Type& type = function.type(find_ops(function.body, Opcode::allocate).at(0)->result());
  EXPECT_EQ(type.axes.at(0).extent, 64);
  EXPECT_EQ(type.axes.at(1).extent, 36);
}

TEST(SharedShapes, GiveAddressesThatDependOnNoWorkgroupOrStep) {
  ir::Function thread = lower(padded_kernel(), tiles()).thread;
  ir::ValueSet sources;
  for (const ir::Op* loop : find_ops(thread.body, Opcode::loop))
    sources.insert(loop->regions.front().arguments.begin(), loop->regions.front().arguments.end());
  for (const ir::Op* op : find_ops(thread.body, Opcode::hardware)) {
    if (op->get<ir::Hardware>() == ir::Hardware::workgroup) sources.insert(op->result());
  }
  const ir::ValueSet varying = ir::dependents(thread.body, sources);
  for (const Opcode code : {Opcode::load, Opcode::store, Opcode::atomic_add}) {
    std::set<std::int64_t> offsets;
    for (const ir::Op* access : find_ops(thread.body, code)) {
      const bool is_shared = access->get<ir::Access>().buffer == ir::kSharedMemory;
      EXPECT_EQ(ir::uses_any({.indices = access->indices}, varying), !is_shared);
      if (is_shared) offsets.insert(access->indices.front().constant());
    }
    // 128 threads cover 32 rows at a time.
    EXPECT_THAT(offsets, testing::IsSupersetOf({0, 32 * 36 * 4}));
  }
}

}  // namespace
}  // namespace swell::test
