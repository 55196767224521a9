// Times the gated example beside one gemm with twice the N, on an NVIDIA GPU.
#include <fmt/core.h>

#include "gated.h"
#include "random_data.h"
#include "runtime/timer.h"

namespace {

using namespace swell;

constexpr std::int64_t kN = 14336, kK = 4096;

PackedMatrix weights(const Device& device, std::int64_t rows) {
  return pack_gemm_b(quantize(cli::random_normal(bf16, {rows, kK}, rows).view(), Format::mxfp4),
                     device.target());
}

void measure(const Device& device, std::int64_t m, const PackedMatrix& half, const PackedMatrix& whole) {
  const Array x = cli::random_normal(bf16, {m, kK}, 1);
  const DeviceTensor bias = device.upload(cli::random_normal(bf16, {kN}, 2));
  const DeviceTensor y = device.allocate(bf16, {m, kN}), c = device.allocate(bf16, {m, 2 * kN});
  const JitKernel gated(examples::gated_kernel(half.packing()), examples::gated_schedule(m));
  const Gemm gemm(device);
  std::vector<runtime::Contender> contenders(2);
  for (int set = 0; set < runtime::input_set_count(device, kN * kK + 2 * m * kK); ++set) {
    const DeviceTensor tokens = device.upload(x), w1 = device.upload(half), w3 = device.upload(half),
                       w = device.upload(whole);
    contenders[0].emplace_back([=](Stream stream) {
      gated.launch(device, {{"x", tokens}, {"w1", w1}, {"w3", w3}, {"bias", bias}, {"y", y}}, stream);
    });
    contenders[1].emplace_back([=](Stream stream) { gemm.launch(tokens, w, c, stream); });
  }
  const std::vector<double> times = runtime::time_microseconds(device, contenders);
  fmt::print("M={}: gated {:.1f} us, gemm {:.1f} us, ratio {:.3f}\n", m, times[0], times[1],
             times[0] / times[1]);
}

}  // namespace

int main() try {
  const Device device = Device::open("cuda");
  const PackedMatrix half = weights(device, kN), whole = weights(device, 2 * kN);
  for (const std::int64_t m : {16, 4096}) measure(device, m, half, whole);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
