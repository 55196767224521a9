// The device `cuda` over a fake driver: what it asks of the driver, and what it makes of the answers.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "common/errors.h"
#include "fake_driver.h"
#include "runtime/mirror.h"
#include "swell/swell.h"

namespace swell::runtime {
namespace {

using test::error_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Cuda : public testing::Test {
 protected:
  /// The outside of a kernel from x[M, 8] to y[M, 8] in f32, whose rows are `pitch` apart. Each row is a
  /// tile. Its parameters are the two addresses and M.
  void declare(std::int64_t pitch) {
    program.target = "sm_90a";
    ir::Function& function = program.thread = {.name = "copy", .level = ir::Level::thread};
    using Kind = ir::Parameter::Kind;
    function.parameters = {{Kind::address, 0, 0}, {Kind::address, 1, 1}, {Kind::size, 2, 0}};
    const Expr rows = Expr::symbol(2);
    function.dimensions = {{"M", rows, 1, true}, {"N", 8, 8}};
    function.buffers = {{"x", f32, {rows, 8}, {pitch, 1}, 4}, {"y", f32, {rows, 8}, {pitch, 1}, 4, true}};
    function.arguments = {{.name = "x", .dims = {0, 1}, .buffers = {0}},
                          {.name = "y", .dims = {0, 1}, .buffers = {1}}};
    function.grid = {.workgroups = rows, .waves = 4, .lanes = 32};
  }

  void SetUp() override { declare(8); }

  Device open() const { return Access::device_of(make_cuda_executor(cuda::open_context(driver.lookup()))); }

  void launch(const Device& device, const TensorView& x, const TensorView& y, Stream stream = {}) const {
    Access::executor_of(device).launch(program, runtime::bind(program.thread, {{"x", x}, {"y", y}}), stream);
  }

  unsigned workgroups_started(std::int64_t tiles) {
    program.modules.clear();
    const Device device = open();
    launch(device, device.allocate(f32, {tiles, 8}), device.allocate(f32, {tiles, 8}));
    return driver.last_grid;
  }

  test::FakeDriver driver;
  Program program;
};

float* address_in(void* argument) { return std::bit_cast<float*>(*static_cast<std::int64_t*>(argument)); }

TEST_F(Cuda, AMissingDriverIsNamedWithTheWayOut) {
  EXPECT_THAT(
      error_of([] { cuda::open_driver_library("libswell_has_no_such_driver.so"); }),
      AllOf(HasSubstr("no NVIDIA driver"), HasSubstr("libswell_has_no_such_driver.so"), HasSubstr("cpu")));
}

TEST_F(Cuda, AnOldDriverIsRefusedByItsVersionAndNotByWhatItLacks) {
  driver.version = 11080;
  EXPECT_THAT(error_of([&] { open(); }), AllOf(HasSubstr("too old"), HasSubstr("11.8"), HasSubstr("12.0")));
}

TEST_F(Cuda, ADriverThatFindsNoGpuIsQuoted) {
  driver.init_status = 100;
  EXPECT_THAT(error_of([&] { open(); }), HasSubstr("did not start: CUDA_ERROR_FAKE (as the test says)"));
}

TEST_F(Cuda, AnotherChipIsRefusedByName) {
  driver.major = 8;
  EXPECT_THAT(error_of([&] { open(); }), AllOf(HasSubstr("sm_80"), HasSubstr("sm_90a")));
}

TEST_F(Cuda, TensorsComeBackAsTheyWentAndTooLargeAOneIsRefused) {
  const Device device = open();
  const Array host = Array::from_doubles(f32, {3}, std::vector{1.0, -2.0, 3.0});
  EXPECT_EQ(device.upload(host).download(), host);
  EXPECT_THAT(error_of([&] { device.allocate(f32, {1 << 30}); }), HasSubstr("4294967296 bytes"));
}

TEST_F(Cuda, HostMemoryIsRefused) {
  const Device device = open();
  EXPECT_THAT(error_of([&] { launch(device, device.allocate(f32, {2, 8}), Array(f32, {2, 8})); }),
              HasSubstr("'y' is in the host's memory"));
}

TEST_F(Cuda, AnotherGpusMemoryNeedsPeerAccess) {
  driver.owner = 1;
  EXPECT_THAT(error_of([&] { workgroups_started(3); }),
              HasSubstr("'x' is on GPU 1, which cuda cannot reach"));
  driver.has_peer_access = true;
  EXPECT_EQ(workgroups_started(3), 3);
}

TEST_F(Cuda, CodeThatFindsNoMemoryIsLoadedByTheNextLaunch) {
  const Device device = open();
  const DeviceTensor x = device.allocate(f32, {5, 8}), y = device.allocate(f32, {5, 8});
  int runs = 0;
  driver.kernel = [&](void** /*arguments*/) { ++runs; };
  for (cuda::Status* status : {&driver.load_status, &driver.launch_status}) {
    *status = cuda::kOutOfMemory;
    EXPECT_THAT(error_of([&] { launch(device, x, y); }), HasSubstr("'copy': the GPU is out of memory"));
    *status = 0;
    launch(device, x, y);
  }
  EXPECT_EQ(runs, 2);
}

TEST_F(Cuda, RefusedCodeBringsTheDriversLog) {
  driver.load_status = 218;
  EXPECT_THAT(error_of([&] { workgroups_started(1); }, Error::Kind::fault),
              HasSubstr("line 3: unknown symbol"));
}

TEST_F(Cuda, CodeThatFindsNoRegistersIsTheSchedulesFault) {
  driver.load_status = 218;
  driver.load_log = "ptxas fatal   : (C7600) Register allocation failed with register count of '64'.";
  EXPECT_THAT(error_of([&] { workgroups_started(1); }),
              testing::AllOf(HasSubstr("fewer waves"), HasSubstr("'64'")));
}

TEST_F(Cuda, AWarmLaunchNeitherLoadsNorAllocatesNorWaits) {
  const Device device = open();
  const DeviceTensor x = device.allocate(f32, {5, 8});
  const DeviceTensor y = device.allocate(f32, {5, 8});
  launch(device, x, y);
  const auto before = std::tuple(driver.loads, driver.allocations, driver.waits);
  std::int64_t rows = 0;
  driver.kernel = [&](void** arguments) { rows = *static_cast<std::int64_t*>(arguments[2]); };
  launch(device, x, y, {&rows});
  EXPECT_EQ(std::tuple(driver.loads, driver.allocations, driver.waits), before);
  EXPECT_EQ(rows, 5);
  EXPECT_EQ(driver.last_stream, &rows);
}

TEST_F(Cuda, APersistentGridIsWhatRunsAtOnce) {
  ir::Grid& grid = program.thread.grid;
  EXPECT_EQ(workgroups_started(1000), 1000);
  grid.persistent = 1;
  EXPECT_EQ(workgroups_started(1000), 132);
  EXPECT_EQ(workgroups_started(7), 7);
  grid.persistent = 3;
  EXPECT_EQ(workgroups_started(1000), 2 * 132);
  grid.cluster = 2;
  EXPECT_EQ(workgroups_started(1000), 2 * 60);
  driver.clusters = 0;
  EXPECT_THAT(error_of([&] { workgroups_started(1000); }), HasSubstr("does not fit"));
}

TEST_F(Cuda, TensorMapsDescribeTheBufferOrAPlaceholderForAnEmptyOne) {
  program.thread.tensor_maps = {{0, {8, Expr::symbol(2)}, {1, 8}, {8, 64}, 32}};
  program.thread.dimensions[0].on_grid = false;
  const Device device = open();
  const DeviceTensor x = device.allocate(f32, {5, 8});
  launch(device, x, device.allocate(f32, {5, 8}));
  launch(device, device.allocate(f32, {0, 8}), device.allocate(f32, {0, 8}));
  ASSERT_EQ(driver.maps.size(), 2);
  EXPECT_THAT(driver.maps[0], testing::FieldsAre(2, 1, x.view().parts[0].data, ElementsAre(8, 5),
                                                 ElementsAre(32), ElementsAre(8, 64)));
  EXPECT_THAT(driver.maps[1].shape, ElementsAre(4, 1));
  EXPECT_THAT(std::span(static_cast<float*>(driver.maps[1].address), 4), testing::Each(0));
}

TEST_F(Cuda, ABalancedBoxHasTheLaunchsShare) {
  const Device device = open();
  const Dim M("M"), N("N");
  KernelBuilder builder("copy");
  write(builder.output("y", f32, {M, N}), read(builder.input("x", f32, {M, N})));
  const Kernel kernel = builder.finish();
  const Schedule schedule = Schedule().tile({{M, 64}}).stage({"x"}).balance(M);
  const DeviceTensor x = device.allocate(f32, {70, 8}), y = device.allocate(f32, {70, 8});
  for (const Schedule& each : {schedule, Schedule(schedule).persistent()}) {
    driver.maps.clear();
    compile(kernel, each, {.target = "sm_90a", .shape = {{N, 8}}}).launch(device, {{"x", x}, {"y", y}});
    ASSERT_EQ(driver.maps.size(), 1);
    EXPECT_THAT(driver.maps[0].box, ElementsAre(8, 35));
  }
}

TEST_F(Cuda, ATensorMapIsMadeOnceForEachAddressAndSize) {
  program.thread.tensor_maps = {{0, {8, Expr::symbol(2)}, {1, 8}, {8, 64}, 32}};
  const Device device = open();
  const DeviceTensor x = device.allocate(f32, {5, 8}), other = device.allocate(f32, {5, 8});
  const DeviceTensor y = device.allocate(f32, {5, 8});
  const auto first_rows = [](const DeviceTensor& all) {
    return ArrayView{all.view().parts[0].data, f32, {2, 8}};
  };
  for (int round = 0; round < 2; ++round) {
    launch(device, x, y);
    launch(device, other, y);
    launch(device, first_rows(x), first_rows(y));
  }
  ASSERT_EQ(driver.maps.size(), 3);
  EXPECT_EQ(driver.maps[1].address, other.view().parts[0].data);
  EXPECT_THAT(driver.maps[2].shape, ElementsAre(8, 2));
}

TEST_F(Cuda, HostViewsAreMirroredWithTheirGapsAndAlignment) {
  declare(20);
  Array memory(f32, {64});
  const std::span<float> numbers = memory.as<float>();
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const Call call = runtime::bind(program.thread, {{"x", ArrayView{&numbers[3], f32, {2, 8}, {20, 1}}},
                                                   {"y", ArrayView{&numbers[11], f32, {2, 8}, {20, 1}}}});
  const Device device = open();
  driver.kernel = [&](void** arguments) {
    const float* x = address_in(arguments[0]);
    EXPECT_NE(x, &numbers[3]);
    EXPECT_EQ(std::bit_cast<std::uint64_t>(x) % 256, 12);
    EXPECT_TRUE(std::isnan(x[-1]));
    address_in(arguments[1])[27] = -x[27];
  };
  run_mirrored(Access::executor_of(device), program, call);
  for (int i = 0; i < 64; ++i) EXPECT_EQ(numbers[i], i == 38 ? -30 : i);

  driver.kernel = [](void** arguments) { address_in(arguments[1])[28] = 0; };
  EXPECT_THAT(error_of([&] { run_mirrored(Access::executor_of(device), program, call); }, Error::Kind::fault),
              HasSubstr("wrote just outside"));
}

}  // namespace
}  // namespace swell::runtime
