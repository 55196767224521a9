// A kernel's tensors: declaring them, and their reads and writes.

#include <map>

#include "bindings.h"
#include "lang/trace.h"
#include "support/error.h"

namespace swell::python {
namespace {

using Indices = std::vector<Index>;
using Coordinates = std::vector<std::pair<std::string, Index>>;

/// Python cannot rely on a destructor to end a trace that failed.
struct Builder {
  explicit Builder(const std::string& name) : open(std::in_place, name) {}

  std::optional<KernelBuilder> open;
};

/// `parts` and `decode` work on the handles of this module. The trace that holds them ends under the GIL.
Encoding encoding_from(const std::string& name, const Shape& multiples, const nb::object& parts,
                       const nb::object& decode) {
  const auto list_parts = [parts](const Indices& sizes) {
    std::vector<Part> all;
    for (const nb::handle part : parts(Indices(sizes))) {
      all.push_back({nb::cast<std::string>(part[0]), parse_scalar(nb::cast<std::string_view>(part[1])),
                     nb::cast<Indices>(part[2])});
    }
    return all;
  };
  const auto call_decode = [decode](const PartReader& reader, const Indices& positions) {
    const auto lent = std::make_shared<const PartReader*>(&reader);
    const nb::object read_part = nb::cpp_function([weak = std::weak_ptr(lent)](int part, const Indices& at) {
      if (weak.expired()) fail_at(here(), "an encoding's parts can be read only while its `decode` runs");
      return (**weak.lock())(part, at);
    });
    return nb::cast<Tile>(decode(read_part, Indices(positions)));
  };
  return {name, multiples, list_parts, call_decode};
}

/// A Python kernel declares no outputs: they are the plain tensors that it writes.
void make_output(const Tensor& tensor, const Location& location) {
  lang::Trace& trace = lang::Trace::current(location);
  const lang::TensorInfo info = Internal::info(trace, tensor, location);
  if (info.encoding) fail_at(location, "tensor {} is packed or encoded, and so can only be read", info.name);
  if (info.argument < 0) return;
  ir::Function& function = trace.function();
  function.buffers[function.arguments[info.argument].buffers.front()].written = true;
}

Tensor declare(Builder& builder, const std::string& name, nb::handle stored_as, const Names& dims,
               bool may_overlap, nb::handle place) {
  KernelBuilder& kernel = builder.open.value();
  const Location location = location_of(place);
  if (nb::isinstance<Encoding>(stored_as))
    return kernel.input(name, nb::cast<const Encoding&>(stored_as), dims_of(dims), location);
  if (!nb::isinstance<nb::str>(stored_as))
    return kernel.input(name, packing_of(stored_as), dims_of(dims), location);
  const Scalar type = parse_scalar(nb::cast<std::string_view>(stored_as));
  return may_overlap ? kernel.output(name, type, dims_of(dims), {.may_overlap = true}, location)
                     : kernel.input(name, type, dims_of(dims), location);
}

}  // namespace

void bind_builder(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Tensor>(module, "Tensor");  // NOLINT(bugprone-unused-raii): constructing it registers the type.
  nb::class_<Encoding>(module, "Encoding").def_static("of", encoding_from);
  nb::class_<Kernel>(module, "Kernel").def("name", &Kernel::name);
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<const std::string&>())
      .def("declare", declare)
      .def(
          "shared",
          [](Builder& builder, const std::string& name, std::string_view type, const Names& dims,
             const std::optional<Indices>& shape, std::int64_t padding) {
            return builder.open.value().shared(name, parse_scalar(type), dims_of(dims), {shape, padding},
                                               here());
          },
          "name"_a, "type"_a, "dims"_a, "shape"_a.none(), "padding"_a)
      .def(
          "view",
          [](Builder& builder, const std::string& name, const Tensor& parent, std::string_view type,
             const Names& dims, const Index& offset_bytes, const std::optional<Indices>& shape,
             std::int64_t padding) {
            return builder.open.value().view(name, parent, parse_scalar(type), dims_of(dims),
                                             {offset_bytes, shape, padding}, here());
          },
          "name"_a, "parent"_a, "type"_a, "dims"_a, "offset_bytes"_a, "shape"_a.none(), "padding"_a)
      .def("finish", [](Builder& builder) { return builder.open.value().finish(); })
      .def("close", [](Builder& builder) { builder.open.reset(); });

  nb::class_<AccessOptions>(module, "Access")
      .def_static(
          "of",
          [](const Coordinates& coordinates, const std::optional<Tile>& mask, bool is_volatile,
             bool non_temporal, bool unchecked) {
            AccessOptions options{{}, mask, is_volatile, non_temporal, unchecked};
            for (const auto& [dim, index] : coordinates) options.at.push_back({Dim(dim), index});
            return options;
          },
          "at"_a, "mask"_a.none(), "volatile"_a, "non_temporal"_a, "unchecked"_a);
  module.def("read", [](const Tensor& tensor, const AccessOptions& options) {
    return read(tensor, options, here());
  });
  module.def("write", [](const Tensor& tensor, const Tile& value, const AccessOptions& options) {
    make_output(tensor, here());
    write(tensor, value, options, here());
  });
  module.def("atomic", [](const std::string& name, const Tensor& tensor, const Tile& value,
                          const AccessOptions& options) {
    static const std::map<std::string, decltype(&atomic_add)> kFunctions = {
        {"add", atomic_add}, {"min", atomic_min}, {"max", atomic_max},          {"and", atomic_and},
        {"or", atomic_or},   {"xor", atomic_xor}, {"exchange", atomic_exchange}};
    make_output(tensor, here());
    return kFunctions.at(name)(tensor, value, options, here());
  });
}

}  // namespace swell::python
