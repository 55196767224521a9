// The library's kernels. The package keeps these objects for good, so that graphs can rely on their code.

#include <algorithm>

#include "borrowed.h"
#include "support/error.h"
#include "unlocked.h"

namespace swell::python {
namespace {

using Use = Borrowed::Use;

/// Makes a plain tensor's leading axes one.
void flatten_batch(TensorView& tensor, std::string_view name) {
  if (tensor.packing || tensor.shape.size() == 2 || tensor.shape.empty() || tensor.parts.size() != 1) return;
  ArrayView& array = tensor.parts[0];
  std::int64_t rows = 1, pitch = 0;
  for (std::size_t axis = array.shape.size() - 1; axis-- > 0; rows *= array.shape[axis]) {
    if (array.strides.empty() || array.shape[axis] == 1) continue;
    if (rows == 1) pitch = array.strides[axis];
    if (array.strides[axis] != pitch * rows && std::ranges::find(array.shape, 0) == array.shape.end()) {
      fail("'{}' of shape {} has the strides {}, so its rows are not evenly spaced; make it contiguous", name,
           to_string(array.shape), to_string(array.strides));
    }
  }
  tensor.shape = array.shape = {rows, array.shape.back()};
  if (!array.strides.empty()) array.strides = {pitch, array.strides.back()};
}

struct GemmCaller {
  explicit GemmCaller(const Names& assignments) : settings(gemm_settings_of(assignments)) {}

  /// To warm up, it runs only a kernel that it has to compile.
  void call(nb::handle a_value, nb::handle b_value, nb::handle bias_value, nb::handle c_value,
            nb::handle device_name, bool to_warm_up) {
    Borrowed borrowed;
    TensorView a = borrowed.tensor(a_value, "a");
    const TensorView b = borrowed.tensor(b_value, "w");
    const auto bias =
        bias_value.is_none() ? std::nullopt : std::optional(borrowed.tensor(bias_value, "bias"));
    TensorView c = borrowed.tensor(c_value, "out", Use::written);
    flatten_batch(a, "a");
    flatten_batch(c, "out");
    const Device& device = borrowed.device(device_name);
    const Gemm& gemm = gemms.get(device, settings);
    const Stream stream = borrowed.stream({});
    const Unlocked unlocked;
    const auto arguments = [&] {
      Arguments named = {{"a", a}, {"b", b}, {"c", c}};
      if (bias) named.emplace("bias", *bias);
      return named;
    };
    if (to_warm_up) {
      const int before = gemm.compile_count();
      gemm.variant(arguments());
      if (gemm.compile_count() == before) return;
    }
    if (!borrowed.lie_on(device)) {
      gemm.run(arguments());
    } else if (bias) {
      gemm.launch(a, b, *bias, c, stream);
    } else {
      gemm.launch(a, b, c, stream);
    }
  }

  GemmSettings settings;
  PerDevice<Gemm> gemms;
};

void dequantize_on_device(nb::handle matrix_value, nb::handle result_value) {
  static auto& dequantizers = *new PerDevice<Dequantizer>;
  Borrowed borrowed;
  const TensorView matrix = borrowed.tensor(matrix_value, "matrix");
  const ArrayView result = borrowed.array(result_value, "result", Use::written);
  const Dequantizer& dequantizer = dequantizers.get(borrowed.device({}));
  const Stream stream = borrowed.stream({});
  const Unlocked unlocked;
  dequantizer.launch(matrix, result, stream);
}

}  // namespace

GemmSettings gemm_settings_of(const Names& assignments) {
  constexpr std::string_view kBackend = "backend=";
  Names others;
  std::string backend;
  for (const std::string& each : assignments) {
    if (each.starts_with(kBackend)) {
      backend = each.substr(kBackend.size());
    } else {
      others.push_back(each);
    }
  }
  GemmSettings settings = parse_gemm_settings(others);
  settings.backend = backend;
  return settings;
}

void bind_library(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<GemmCaller>(module, "Gemm")
      .def(nb::init<const Names&>())
      .def("call", &GemmCaller::call, "a"_a.none(), "b"_a.none(), "bias"_a.none(), "c"_a, "device"_a.none(),
           "to_warm_up"_a);
  module.def("dequantize_on_device", dequantize_on_device);
  module.def("open_device", [](const std::string& name) {
    const Device& device = device_named(name);
    return nb::make_tuple(device.name(), device.target(), device.description());
  });
}

}  // namespace swell::python
