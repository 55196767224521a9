#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>
#include <vector>

#include "swell/swell.h"

// swell._core is private to the package. Types, formats and dimensions cross as their names, and the modules
// in python/swell give the interface its shape and its documentation.

namespace swell::python {

namespace nb = nanobind;

using Names = std::vector<std::string>;
using Numbers = std::vector<std::pair<std::string, std::int64_t>>;

void bind_language(nb::module_& module);
void bind_print(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_schedule(nb::module_& module);
void bind_formats(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_library(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_tuning(nb::module_& module);

/// A (file, line) pair as a location.
Location location_of(nb::handle place);

/// The innermost line of Python that is not the package's own.
Location here();

/// A tile, an index or a number, at the caller's line.
Operand operand_of(nb::handle value);

Scalar parse_scalar(std::string_view name);
std::vector<Dim> dims_of(const Names& names);
std::vector<DimValue> values_of(const Numbers& numbers);

/// As `parse_gemm_settings`, with "backend" as one more key.
GemmSettings gemm_settings_of(const Names& assignments);

/// Between a Packing and the tuple of its four names.
Packing packing_of(nb::handle names);
nb::tuple names_of(const Packing& packing);

}  // namespace swell::python
