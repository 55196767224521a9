#include "harness.h"

#include <random>

#include "backend/llvm/toolchain.h"

namespace swell::test {

void NeedsLlvm::SetUp() {
  if (!amdgpu::has_toolchain()) GTEST_SKIP() << "built without LLVM";
}

LaunchBuilder& LaunchBuilder::add(const Array& array, const std::string& name, bool writable) {
  launch.tensors.push_back({name, array.view(), writable});
  return value(reinterpret_cast<std::uint64_t>(array.view().data));
}

Array random_integers(Scalar type, const Shape& shape, std::int64_t least, std::int64_t most, int seed) {
  std::mt19937_64 random(seed);
  std::vector<double> values(Array(type, shape).size());
  for (double& value : values)
    value = static_cast<double>(least + static_cast<std::int64_t>(random() % (most - least + 1)));
  return Array::from_doubles(type, shape, values);
}

amdgpu::CodeObject assemble_kernel(const std::string& body, const std::string& chip) {
  return amdgpu::CodeObject(
      amdgpu::assemble(".text\n.globl k\n.p2align 8\n.type k,@function\nk:\n" + body + R"(
    s_endpgm
    .rodata
    .p2align 6
    .amdhsa_kernel k
      .amdhsa_user_sgpr_kernarg_segment_ptr 1
      .amdhsa_group_segment_fixed_size 1024
      .amdhsa_next_free_vgpr 128
      .amdhsa_next_free_sgpr 64
      .amdhsa_accum_offset 64
      .amdhsa_float_denorm_mode_32 3
    .end_amdhsa_kernel)",
                       chip));
}

}  // namespace swell::test
