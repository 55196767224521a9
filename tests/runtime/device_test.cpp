#include "swell/device.h"

#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"

namespace swell {
namespace {

using test::error_of;
using testing::HasSubstr;

TEST(Device, KnowsItsNameAndTarget) {
  EXPECT_EQ(Device::open("cpu").target(), "cpu");
  EXPECT_EQ(Device::open("sim:sm_90a").name(), "sim:sm_90a");
  EXPECT_EQ(Device::open("sim:sm_90a").target(), "sm_90a");
}

TEST(Device, AutoTakesTheGpuOrSaysWhyNot) {
  const Device device = Device::open("auto");
  if (device.name() != "cpu") {
    EXPECT_EQ(device.description(), Device::open(device.name()).description());
  } else {
    EXPECT_THAT(device.description(), HasSubstr("hip is not available: "));
    EXPECT_THAT(device.description(), HasSubstr("cuda is not available: "));
    EXPECT_THROW(Device::open("cuda"), Error);
  }
}

TEST(Device, OtherNamesAreRefused) {
  EXPECT_THAT(error_of([] { Device::open("gpu"); }),
              HasSubstr("unknown device 'gpu'; the devices are auto, cpu"));
}

TEST(Device, UploadsStridedViewsAndPackedMatrices) {
  const Device device = Device::open("auto");
  const Array host = test::random_bytes(u16, {3, 5}, 1);
  const ArrayView transposed = {host.view().data, u16, {5, 3}, {1, 5}};
  EXPECT_EQ(device.upload(transposed).download(), Array(transposed));
  EXPECT_EQ(device.upload(Array(f32, {0, 4})).download(), Array(f32, {0, 4}));

  const PackedMatrix matrix = test::random_mxfp4(3, 64, 2, 120, 130);
  const DeviceTensor copy = device.upload(matrix);
  EXPECT_EQ(copy.view().shape, (Shape{3, 64}));
  EXPECT_EQ(copy.view().packing, matrix.packing());
  EXPECT_EQ(copy.download(1), matrix.part("_scale"));
  EXPECT_THAT(error_of([&] { copy.download(2); }), HasSubstr("part 2"));
}

TEST(Device, ATensorTakesNewContentsOnlyOfItsOwnKind) {
  const DeviceTensor tensor = Device::open("auto").allocate(u16, {3, 5});
  const Array host = test::random_bytes(u16, {3, 5}, 3);
  tensor.upload(host);
  EXPECT_EQ(tensor.download(), host);
  EXPECT_THAT(error_of([&] { tensor.upload(Array(u16, {5, 3})); }), HasSubstr("[5, 3]"));
  EXPECT_THAT(error_of([&] { tensor.upload(Array(f16, {3, 5})); }), HasSubstr("f16 [3, 5] into u16"));
}

TEST(Device, AnImpossibleAllocationIsRefused) {
  const Device device = Device::open("cpu");
  EXPECT_THAT(error_of([&] { device.allocate(u8, {1 << 30, 1 << 30}); }), HasSubstr("could not allocate"));
  EXPECT_THAT(error_of([&] { device.allocate(f32, {1LL << 40, 1LL << 40}); }), HasSubstr("overflow"));
}

}  // namespace
}  // namespace swell
