// The module swell._core, its errors, and the small values that all its parts pass.

#include <fmt/format.h>

#include "bindings.h"
#include "support/error.h"
#include "support/file_names.h"
#include "swell/spelling.h"

namespace swell::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* kind = error.kind() == Error::Kind::bad_input ? "InputError"
                       : error.kind() == Error::Kind::fault   ? "Fault"
                                                              : "InternalError";
    const nb::object type = nb::module_::import_("swell._errors").attr(kind);
    // A message may quote a damaged file.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    const nb::object exception = type(message, error.location().file, error.location().line);
    PyErr_SetObject(type.ptr(), exception.ptr());
  }
}

}  // namespace

Location location_of(nb::handle place) {
  return {lasting_file_name(nb::cast<std::string_view>(place[0])), nb::cast<int>(place[1])};
}

Location here() { return location_of(nb::module_::import_("swell._errors").attr("caller")()); }

Scalar parse_scalar(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(Scalar::e8m0); ++i) {
    if (to_string(static_cast<Scalar>(i)) == name) return static_cast<Scalar>(i);
  }
  Names choices;
  for (int i = 0; i <= static_cast<int>(Scalar::e8m0); ++i)
    choices.emplace_back(to_string(static_cast<Scalar>(i)));
  if (const std::optional<std::string> meant = match_choice(name, choices)) return parse_scalar(*meant);
  fail_at(here(), "unknown element type '{}'; the types are {}{}", name,
          fmt::format("{}", fmt::join(choices, ", ")), suggest_choice(name, choices));
}

std::vector<Dim> dims_of(const Names& names) { return {names.begin(), names.end()}; }

std::vector<DimValue> values_of(const Numbers& numbers) {
  std::vector<DimValue> values;
  for (const auto& [name, number] : numbers) values.push_back({Dim(name), number});
  return values;
}

Packing packing_of(nb::handle names) {
  const auto tuple = nb::cast<nb::tuple>(names);
  if (tuple.size() != 4) throw nb::type_error("a packing has four names");
  const auto name = [&](int field) { return nb::cast<std::string_view>(tuple[field]); };
  // The package compares these names too, so no other spelling will do.
  const auto exact = [&](auto parse, int field) {
    const auto value = parse(name(field));
    if (to_string(value) != name(field))
      fail("in a Packing, write '{}' for '{}'", to_string(value), name(field));
    return value;
  };
  return {exact(parse_format, 0), exact(parse_data_layout, 1), exact(parse_scale_layout, 2),
          exact(parse_scaling, 3)};
}

nb::tuple names_of(const Packing& packing) {
  return nb::make_tuple(to_string(packing.format), to_string(packing.layout), to_string(packing.scale_layout),
                        to_string(packing.scaling));
}

}  // namespace swell::python

NB_MODULE(_core, module) {
  using namespace swell::python;
  nb::register_exception_translator(translate);
  // Kernels that other modules keep in their globals may outlive this one.
  nb::set_leak_warnings(false);
  module.attr("version") = SWELL_VERSION;
  module.def("match_choice", swell::match_choice).def("suggest_choice", swell::suggest_choice);
  bind_language(module);
  bind_print(module);
  bind_builder(module);
  bind_schedule(module);
  bind_formats(module);
  bind_kernels(module);
  bind_library(module);
  bind_operators(module);
  bind_tuning(module);
}
