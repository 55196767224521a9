#include <gmock/gmock.h>

#include "common/errors.h"
#include "doubling.h"

namespace swell {
namespace {

using test::error_of;
using test::slice;
using testing::ElementsAre;
using testing::HasSubstr;

class Launchers : public testing::TestWithParam<std::string> {
 protected:
  void launch(const TensorView& x, const TensorView& y) const { launcher.launch(std::array{&x, &y}); }

  const Device device = Device::open(GetParam());
  const JitKernel kernel{test::doubling(), test::small_tiles()};
  int choices = 0;
  const Launcher launcher{device, {"x", "y"}, [this](const Arguments& arguments) {
                            ++choices;
                            return kernel.variant(device.target(), arguments);
                          }};
  const Array x = test::counting({64}), y{f32, {16}};
};

INSTANTIATE_TEST_SUITE_P(, Launchers, testing::Values("cpu", "sim:sm_90a"));

TEST_P(Launchers, ChooseOnceAndFollowTheAddresses) {
  launch(slice(x, 0, {1, 4}), slice(y, 0, {1, 4}));
  launch(slice(x, 8, {1, 4}), slice(y, 4, {1, 4}));
  EXPECT_EQ(choices, 1);
  launch(slice(x, 1, {1, 4}), slice(y, 8, {1, 4}));
  launch(slice(x, 0, {1, 4}, {0, 3}), slice(y, 12, {1, 4}));
  EXPECT_EQ(choices, 3);
  EXPECT_THAT(y.to_doubles(), ElementsAre(0, 2, 4, 6, 16, 18, 20, 22, 2, 4, 6, 8, 0, 6, 12, 18));
}

TEST_P(Launchers, StillRefuseOverlapAndNullAfterAGoodCall) {
  launch(slice(x, 0, {1, 8}), slice(y, 0, {1, 8}));
  for (const int start : {4, 8, 12}) {
    EXPECT_THAT(error_of([&] { launch(slice(x, 8, {1, 8}), slice(x, start, {1, 8})); }),
                HasSubstr("'y' overlaps 'x'"));
  }
  EXPECT_THAT(error_of([&] { launch(ArrayView{nullptr, f32, {1, 8}}, slice(y, 0, {1, 8})); }),
              HasSubstr("null address"));
}

TEST_P(Launchers, TakeViewsThatInterleaveWithoutSharingAByte) {
  launch(slice(x, 0, {2, 4}, {8, 1}), slice(y, 0, {2, 4}, {8, 1}));
  launch(slice(y, 0, {2, 4}, {8, 1}), slice(y, 4, {2, 4}, {8, 1}));
  EXPECT_THAT(y.to_doubles(), ElementsAre(0, 2, 4, 6, 0, 4, 8, 12, 16, 18, 20, 22, 32, 36, 40, 44));
}

}  // namespace
}  // namespace swell
