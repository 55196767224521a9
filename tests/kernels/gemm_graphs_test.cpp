// Split-K on a real GPU's streams and graphs.
#include <gmock/gmock.h>

#include "gemm_on_device.h"
#include "gemm_reference.h"
#include "random_data.h"
#include "runtime/cuda_context.h"

namespace swell::test {
namespace {

class GemmGraphs : public GemmTest {};
INSTANTIATE_TEST_SUITE_P(, GemmGraphs, testing::Values("cuda"), device_label);

/// A stream, and a graph of what `work` starts on it.
class Graph {
 public:
  Graph(const cuda::Context& context, const std::function<void(Stream)>& work) : driver_(context.driver) {
    constexpr int kGlobalCapture = 0;
    cuda::Handle handle = nullptr, executable = nullptr;
    driver_.check(driver_.create_stream(&handle, cuda::kNonBlockingStream), "create a stream");
    stream_ = own(context, handle, driver_.destroy_stream);
    driver_.check(driver_.begin_capture(handle, kGlobalCapture), "start a capture");
    work({handle});
    driver_.check(driver_.end_capture(stream_.get(), &handle), "end a capture");
    driver_.check(driver_.instantiate_graph(&executable, handle, 0), "instantiate a graph");
    driver_.destroy_graph(handle);
    executable_ = own(context, executable, driver_.destroy_executable);
  }

  Stream stream() const { return {stream_.get()}; }
  void replay() const {
    driver_.check(driver_.launch_graph(executable_.get(), stream_.get()), "replay a graph");
  }

 private:
  const cuda::Driver& driver_;
  std::shared_ptr<void> stream_, executable_;
};

TEST_P(GemmGraphs, AndStreamsThatRunAtOnceDoNotShareAWorkspace) {
  const cuda::Context context = cuda::open_context();
  const cuda::ContextScope scope(context);
  const Array nans = all_nan(f32, {16, 256});
  const KnownMatrix weights = exact_matrix(Format::bf16, 256, 4096, 9);
  const DeviceTensor b = device().upload(pack_gemm_b(weights.matrix, "sm_90a"));
  for (const std::string reduce :
       {"reduce=ordered", "reduce=stream", "reduce=fill", "reduce=atomic", "reduce=cluster"}) {
    const Gemm gemm(device(), parse_gemm_settings({"split_k=4", reduce}));
    std::vector<DeviceTensor> a, c;
    std::vector<Array> expected;
    for (std::uint32_t seed = 0; seed < 4; ++seed) {
      const KnownMatrix rows = exact_matrix(Format::bf16, 16, 4096, seed);
      a.push_back(device().upload(rows.matrix));
      c.push_back(device().upload(nans));
      expected.push_back(product_of(rows, weights, f32));
    }
    const auto product = [&](int i) { return [&, i](Stream stream) { gemm.launch(a[i], b, c[i], stream); }; };
    product(0)({});
    const std::array<Graph, 2> graphs = {Graph(context, product(0)), Graph(context, product(1))};
    for (int round = 0; round < 100; ++round) {
      for (const DeviceTensor& each : c) each.upload(nans);
      for (int i = 0; i < 8; ++i) {
        graphs[i % 2].replay();
        product(2 + i % 2)(graphs[1 - i % 2].stream());
      }
      for (int i = 0; i < 4; ++i)
        ASSERT_TRUE(c[i].download() == expected[i]) << reduce << ", round " << round;
    }
  }
}

TEST_P(GemmGraphs, WhoseKernelsStartEarlyStillSeeTheResultsBefore) {
  // Each product moves the columns on by one, from the array that the one before has written.
  constexpr int kSide = 1024, kRows = 16, kRounds = 20;
  std::vector<double> shift(std::size_t{kSide} * kSide), numbers(std::size_t{kRows} * kSide), moved(numbers);
  for (int i = 0; i < kSide; ++i) shift[i * kSide + (i + 1) % kSide] = 1;
  for (int i = 0; i < kRows * kSide; ++i) numbers[i] = i * 37 % 251 - 125;
  for (int i = 0; i < kRows * kSide; ++i) moved[i] = numbers[i / kSide * kSide + (i + 4 * kRounds) % kSide];
  const cuda::Context context = cuda::open_context();
  const cuda::ContextScope scope(context);
  const DeviceTensor b = device().upload(Array::from_doubles(bf16, {kSide, kSide}, shift)),
                     other = device().allocate(bf16, {kRows, kSide});
  for (const std::string split : {"split_k=1", "split_k=2"}) {
    const Gemm gemm(device(), parse_gemm_settings({"dependent_launch=on", "stages=2", split}));
    const DeviceTensor x = device().upload(Array::from_doubles(bf16, {kRows, kSide}, numbers));
    const auto rounds = [&](Stream stream) {
      for (int round = 0; round < kRounds; ++round) {
        gemm.launch(x, b, other, stream);
        gemm.launch(other, b, x, stream);
      }
    };
    rounds({});
    device().synchronize();
    const Graph graph(context, rounds);
    graph.replay();
    EXPECT_EQ(x.download().to_doubles(), moved) << split;
  }
}

TEST_P(GemmGraphs, GiveTheSameBitsInAThousandRunsOfInexactSums) {
  const DeviceTensor a = device().upload(cli::random_normal(bf16, {16, 16384}, 1)),
                     b = device().upload(cli::random_normal(bf16, {1024, 16384}, 2));
  const DeviceTensor c = device().allocate(f32, {16, 1024});
  for (const std::string reduce : {"reduce=ordered", "reduce=stream", "reduce=fill", "reduce=cluster"}) {
    const Gemm gemm(device(), parse_gemm_settings({"split_k=8", reduce}));
    gemm.launch(a, b, c);
    const Array first = c.download();
    for (int run = 1; run < 1000; ++run) {
      gemm.launch(a, b, c);
      ASSERT_TRUE(c.download() == first) << reduce << ", run " << run;
    }
  }
}

}  // namespace
}  // namespace swell::test
