// What every kernel gets from its Definition.

#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/errors.h"
#include "common/numbers.h"
#include "definition.h"

namespace swell::kernels {
namespace {

using testing::HasSubstr;

Kernel adding(double addend) {
  const Dim M("M"), N("N");
  KernelBuilder kernel("add");
  const Tile x = read(kernel.input("x", f32, {M, N}));
  atomic_add(kernel.output("y", f32, {M, N}), x + addend);
  return kernel.finish();
}

/// All but x's first column, plus twice the addend, through a temporary.
Definition two_steps() {
  const auto outputs = [](const Call& call) {
    const Shape& shape = call.array("x", {f32}, 2).shape;
    return NamedTensors{{"y", tensor_like(f32, {shape[0], shape[1] - 1})}};
  };
  const auto plan = [](const Call& call, Plan& steps) {
    const Dim M("M"), N("N");
    const ArrayView& y = call["y"].parts[0];
    const ArrayView middle = steps.temporary(f32, y.shape);
    for (const auto& [from, to] :
         {std::pair{narrowed(call["x"].parts[0], 1, 1, y.shape[1]), middle}, {middle, y}}) {
      steps.zero(to);
      steps.launch(adding(call.settings.number("addend")), Schedule().tile({{M, 4}, {N, 32}}),
                   {{"x", from}, {"y", to}}, {.dynamic = call.dynamic({M, N})});
    }
  };
  return {.name = "two_steps",
          .sizes = {{"M", 8, Size::Dynamic::always}, {"N", 8}},
          .settings = {{.key = "addend", .kind = Setting::Kind::number, .fallback = "1"}},
          .inputs = {{"x"}},
          .outputs = outputs,
          .plan = plan};
}

SWELL_DEVICE_SUITE(Operators);

TEST_P(Operators, LaunchEachStepOnTheCallsOwnMemoryAndCompileOnceForAllBatches) {
  const Operator op(device(), two_steps(), {"addend=3"});
  int compiled = 0;
  for (const int rows : {5, 5, 9}) {
    const test::Numbers x = test::integers(f32, {rows, 7}, rows + compiled);
    const Array want = test::tabulate(f32, {rows, 6}, [&](int m, int n) { return x(m, n + 1) + 6; });
    const Array y = test::poisoned(f32, op.outputs({{"x", x}}).at(0).second.shape);
    const DeviceTensor from = device().upload(x), to = device().upload(y);
    op.launch({{"x", from}, {"y", to}});
    EXPECT_TRUE(test::same_bits(to.download(), want));
    op.run({{"x", x}, {"y", y}});
    EXPECT_TRUE(test::same_bits(y, want));
    if (compiled == 0) compiled = op.compile_count();
  }
  EXPECT_EQ(compiled, 3);
  EXPECT_EQ(op.compile_count(), compiled);
}

TEST(Operator, NamesWhatIsWrongWithACall) {
  const Device cpu = Device::open("cpu");
  const auto set = [&](const std::string& setting) {
    return test::error_of([&] { Operator(cpu, two_steps(), {setting}).compile_count(); });
  };
  EXPECT_THAT(set("adend=1"), HasSubstr("its settings are addend, "));
  EXPECT_THAT(set("addend=inf"), HasSubstr("a finite number"));
  EXPECT_THAT(set("dynamic=N"), HasSubstr("`dynamic` takes M"));
  EXPECT_THAT(test::error_of([&] { Operator(cpu, "softmin").compile_count(); }), HasSubstr("softmax"));

  const Array x(f32, {2, 3}), y(f32, {2, 2});
  const auto run = [&](const Arguments& tensors) {
    return test::error_of([&] { Operator(cpu, two_steps()).run(tensors); });
  };
  EXPECT_THAT(run({{"y", y}}), HasSubstr("needs the tensor 'x'"));
  EXPECT_THAT(run({{"x", x}}), HasSubstr("needs the output 'y', as f32 [2, 2]"));
  EXPECT_THAT(run({{"x", x}, {"y", x}}), HasSubstr("writes f32 [2, 2]"));
  EXPECT_THAT(run({{"x", x}, {"y", y}, {"z", y}}), HasSubstr("takes no tensor 'z'"));
  EXPECT_THAT(run({{"x", x}, {"y", ArrayView{x.view().data, f32, {2, 2}}}}), HasSubstr("'y' overlaps 'x'"));
}

TEST(Operator, ReshapesAViewOnlyWhereItsStridesAllow) {
  const ArrayView padded{nullptr, f32, {2, 3, 1, 8}, {30, 10, 77, 1}};
  EXPECT_EQ(reshaped(padded, {6, 2, 4}, "x").strides, (Shape{10, 4, 1}));
  EXPECT_EQ(reshaped(padded, {3, 2, 8}, "x").strides, (Shape{20, 10, 1}));
  EXPECT_THAT(test::error_of([&] { reshaped(padded, {2, 24}, "x"); }), HasSubstr("make it contiguous"));
}

}  // namespace
}  // namespace swell::kernels
