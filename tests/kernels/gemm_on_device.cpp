#include "gemm_on_device.h"

#include "gemm_operands.h"
#include "gemm_reference.h"

namespace swell::test {

CompiledKernel GemmTest::expect_exact(std::int64_t m, std::int64_t n, std::int64_t k,
                                      const std::vector<std::string>& assignments) const {
  SCOPED_TRACE(testing::PrintToString(std::tuple(m, n, k, assignments)));
  const GemmSettings settings = parse_gemm_settings(assignments);
  const auto operand = [&](const kernels::OperandSettings& named, std::int64_t rows, std::uint32_t seed) {
    const Format format = named.format.value_or(Format::bf16);
    return exact_matrix(format, rows, k, seed, named.scaling_in(format));
  };
  const KnownMatrix a = operand(kernels::a_settings(settings), m, 1);
  const KnownMatrix b = operand(kernels::b_settings(settings), n, 2);
  const PackedMatrix packed_a = pack_gemm_a(a.matrix, device().target(), settings),
                     packed_b = pack_gemm_b(b.matrix, device().target(), settings);
  const Array c = all_nan(settings.c.value_or(f32), {m, n});
  const Gemm gemm(device(), settings);
  gemm.run(packed_a, packed_b, c);
  EXPECT_TRUE(c == product_of(a, b, c.type()));
  CompiledKernel kernel = gemm.variant(packed_a, packed_b, c);
  if (assignments.size() <= 2) expect_assembles(kernel);
  return kernel;
}

}  // namespace swell::test
