// Results of 16 bits leave in stores of 16 bytes.
#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

class Stores : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Amd, Stores, testing::Values("sim:gfx950 llvm", "sim:gfx950 direct"), device_label);

/// Checks the result, and gives the kernel.
CompiledKernel multiply(int n, const std::vector<std::string>& settings) {
  const Array a = integers(bf16, {70, 64}, 1), b = integers(bf16, {n, 64}, 2);
  Array c = poisoned(bf16, {70, n});
  const Gemm gemm(Device::open("sim:gfx950"), parse_gemm_settings(settings));
  gemm.run(a, b, c);
  EXPECT_TRUE(same_bits(c, product_of(a, b, bf16))) << testing::PrintToString(settings);
  return gemm.variant(a, b, c);
}

TEST_P(Stores, Are16BytesWideOnceLanesHaveSwappedTheirResults) {
  // With a tile of 32 along N, a lane's two runs lie in different rows.
  for (const auto& [tile, instruction] : {std::pair("tile=64x128x64", "instruction=16x16"),
                                          {"tile=64x32x64", "instruction=16x16"},
                                          {"tile=64x64x64", "instruction=32x32"}}) {
    const CompiledKernel kernel = multiply(136, {tile, instruction, "dynamic=M,N"});
    const int stores = count_in_ptx(kernel, "buffer_store");
    EXPECT_GT(stores, 0);
    EXPECT_EQ(count_in_ptx(kernel, "buffer_store_dwordx4"), stores) << tile;
    EXPECT_EQ(count_in_ptx(kernel, "v_permlane"), 2 * stores) << tile;
  }
}

TEST_P(Stores, NeedNoSwapsWhereRowsAreNotMultiplesOf16Bytes) {
  const CompiledKernel kernel = multiply(132, {"tile=64x128x64"});
  EXPECT_EQ(count_in_ptx(kernel, "v_permlane"), 0);
  EXPECT_GT(count_in_ptx(kernel, "buffer_store_dwordx2"), 0);
}

}  // namespace
}  // namespace swell::test
