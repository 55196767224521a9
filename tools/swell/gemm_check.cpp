// `swell run gemm --check`. The data has one right answer in any order of sums, so there is no tolerance.

#include <Eigen/Core>
#include <algorithm>
#include <cstring>

#include "exact_data.h"
#include "formats/numbers.h"
#include "gemm_entry.h"
#include "random_data.h"
#include "support/error.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::cli {
namespace {

constexpr std::int64_t kReferenceBlockRows = 128;

using Doubles = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Doubles block_of(const Array& numbers, std::int64_t first_row) {
  const std::int64_t columns = numbers.shape()[1];
  Doubles block(std::min(kReferenceBlockRows, numbers.shape()[0] - first_row), columns);
  std::ranges::copy(numbers.as<float>().subspan(first_row * columns, block.size()), block.data());
  return block;
}

/// The float64 product, rounded once to `type`.
Array reference_product(const Array& a, const Array& b, Scalar type) {
  const std::int64_t n = b.shape()[0];
  const std::int64_t across = ceil_div(n, kReferenceBlockRows);
  const int bytes = byte_size(type);
  Array c(type, {a.shape()[0], n});
  parallel_for(ceil_div(a.shape()[0], kReferenceBlockRows) * across, [&](std::int64_t block) {
    const std::int64_t top = block / across * kReferenceBlockRows;
    const std::int64_t left = block % across * kReferenceBlockRows;
    const Doubles sums = block_of(a, top) * block_of(b, left).transpose();
    for (std::int64_t i = 0; i < sums.size(); ++i) {
      // A sum starts from +0, so it is never -0.
      const std::uint64_t bits = encode_float(type, sums(i) + 0.0);
      std::memcpy(&c.bytes()[((top + i / sums.cols()) * n + left + i % sums.cols()) * bytes], &bits, bytes);
    }
  });
  return c;
}

[[noreturn]] void report_difference(const Array& got, const Array& want, std::string_view peer) {
  const int bytes = byte_size(got.type());
  const auto bits_at = [&](const Array& array, std::int64_t i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &array.bytes()[i * bytes], bytes);
    return bits;
  };
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (bits_at(got, i) != bits_at(want, i) && wrong++ == 0) first = i;
  }
  fault_at({}, "check failed: {} of {} elements differ from {}; c[{}, {}] is {} and should be {}", wrong,
           got.size(), peer, first / got.shape()[1], first % got.shape()[1],
           decode_number(got.type(), bits_at(got, first)), decode_number(got.type(), bits_at(want, first)));
}

Array multiply(const Device& device, const GeneratedGemm& gemm, const PackedMatrix& a,
               const PackedMatrix& b) {
  Array c = poisoned(gemm.c, {gemm.m, gemm.n});
  Gemm(device, gemm.settings)
      .run(pack_gemm_a(a, device.target(), gemm.settings), pack_gemm_b(b, device.target(), gemm.settings), c);
  return c;
}

}  // namespace

std::int64_t short_sum_length(const Device& device, const GeneratedGemm& gemm) {
  const auto is_taken = [](Format format) { return format == Format::e4m3 || format == Format::e5m2; };
  const Accumulate mode = gemm.settings.accumulate;
  if (device.target() != "sm_90a" || mode == Accumulate::exact) return 0;
  if (mode == Accumulate::fast && gemm.a.format == Format::mxfp4 && gemm.b.format == Format::mxfp4)
    return gemm.k;
  if (!is_taken(gemm.a.format)) return 0;
  if (mode == Accumulate::precise) return is_taken(gemm.b.format) ? 128 : 0;
  return is_taken(gemm.b.format) || gemm.b.format == Format::mxfp4 ? gemm.k : 0;
}

std::string check_gemm(const Device& device, const Request& request) {
  const GeneratedGemm gemm = generated_gemm(device, request);
  const auto [a, b] = exact_operands(gemm.a, gemm.b, gemm.m, gemm.n, gemm.k, short_sum_length(device, gemm));
  const Array c = multiply(device, gemm, a.matrix, b.matrix);
  const Array want = reference_product(a.numbers, b.numbers, gemm.c);
  if (c != want) report_difference(c, want, "the float64 product");
  return fmt::format("all {} elements of c equal the float64 product, bit for bit", c.size());
}

void compare_gemm_with_cpu(const Device& device, const Request& request) {
  const Device cpu = Device::open("cpu");
  const GeneratedGemm gemm = generated_gemm(cpu, request);
  const auto [a, b] = exact_operands(gemm.a, gemm.b, gemm.m, gemm.n, gemm.k, short_sum_length(device, gemm));
  const Array c = multiply(device, gemm, a.matrix, b.matrix);
  const Array want = multiply(cpu, gemm, a.matrix, b.matrix);
  if (c != want) report_difference(c, want, "cpu's");
}

}  // namespace swell::cli
