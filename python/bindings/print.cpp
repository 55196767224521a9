// Printing from a kernel, and capturing that.

#include "bindings.h"

namespace swell::python {
namespace {

/// Python cannot rely on a destructor to end a capture.
struct OpenCapture {
  std::optional<Capture> open{std::in_place};
};

nb::tuple fields_of(const Printed& printed) {
  Numbers origin;
  for (const auto& [dim, start] : printed.origin) origin.emplace_back(dim.name(), start);
  Names dims;
  for (const Dim& dim : printed.dims) dims.push_back(dim.name());
  const std::span<const std::byte> bytes = printed.value.bytes();
  return nb::make_tuple(printed.label, printed.location.file, printed.location.line, origin, printed.steps,
                        dims, nb::bytes(bytes.data(), bytes.size()), to_string(printed.value.type()),
                        printed.value.shape());
}

}  // namespace

void bind_print(nb::module_& module) {
  module.def("print", [](const std::string& label, nb::handle value, std::int64_t capacity) {
    print(label, operand_of(value), {capacity}, here());
  });
  nb::class_<OpenCapture>(module, "Capture").def(nb::init<>()).def("close", [](OpenCapture& capture) {
    const std::vector<Printed> all = std::move(capture.open.value().printed);
    capture.open.reset();
    nb::list fields;
    for (const Printed& printed : all) fields.append(fields_of(printed));
    return fields;
  });
}

}  // namespace swell::python
