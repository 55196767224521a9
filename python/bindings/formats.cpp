// Quantizing, packing and files, all on the host. A new array goes to Python as a tuple of its bytes, its
// type and its shape; a matrix as a tuple of its packing, its shape and such arrays.

#include <nanobind/ndarray.h>

#include "borrowed.h"
#include "formats/parts.h"
#include "formats/safetensors_types.h"
#include "formats/views.h"
#include "support/error.h"
#include "support/files.h"
#include "unlocked.h"

namespace swell::python {
namespace {

template <class T>
nb::capsule owner_of(const T* value) {
  return {value, [](void* owned) noexcept { delete static_cast<T*>(owned); }};
}

nb::tuple lend(const Array& array, const nb::capsule& owner) {
  using Bytes = nb::ndarray<nb::numpy, std::uint8_t>;
  const nb::object bytes =
      array.size() == 0 ? nb::none() : nb::cast(Bytes(array.view().data, {array.bytes().size()}, owner));
  return nb::make_tuple(bytes, to_string(array.type()), array.shape());
}

nb::tuple give(Array array) {
  const auto* kept = new Array(std::move(array));
  return lend(*kept, owner_of(kept));
}

nb::tuple give(PackedMatrix matrix) {
  const auto* kept = new PackedMatrix(std::move(matrix));
  const nb::capsule owner = owner_of(kept);
  nb::list parts;
  for (const PackedMatrix::Part& part : kept->parts()) parts.append(lend(part.array, owner));
  return nb::make_tuple(names_of(kept->packing()), nb::make_tuple(kept->rows(), kept->columns()), parts);
}

/// The result of `work`, during which other Python threads run.
template <class Work>
nb::tuple give_unlocked(const Work& work) {
  return give([&] {
    const Unlocked unlocked;
    return work();
  }());
}

void require_host(const Borrowed& borrowed) {
  ensure(borrowed.on_host(), "the package passed a GPU's array to the host's code");
}

PackedMatrix matrix_of(nb::handle operand) {
  Borrowed borrowed;
  const TensorView view = borrowed.tensor(operand, "matrix");
  require_host(borrowed);
  return {view.packing.value(), view.shape.at(0), view.shape.at(1),
          std::vector<Array>(view.parts.begin(), view.parts.end())};
}

PackedMatrix pack_for_gemm(const PackedMatrix& matrix, const std::string& target, const Names& settings,
                           bool is_a) {
  return (is_a ? pack_gemm_a : pack_gemm_b)(matrix, target, gemm_settings_of(settings));
}

void bind_matrices(nb::module_& module) {
  module.def("quantize", [](nb::handle value, nb::handle names, std::string_view rule_name) {
    Borrowed borrowed;
    const ArrayView view = borrowed.array(value, "x");
    require_host(borrowed);
    const Packing packing = packing_of(names);
    const ScaleRule rule = parse_scale_rule(rule_name);
    return give_unlocked([&] {
      return packing.scaling == Scaling::none ? quantize(view, packing.format, rule)
                                              : quantize(view, packing.format, packing.scaling);
    });
  });
  module.def("dequantize", [](nb::handle operand, std::string_view type) {
    return give_unlocked(
        [matrix = matrix_of(operand), to = parse_scalar(type)] { return dequantize(matrix, to); });
  });
  module.def("pack", [](nb::handle operand, nb::handle names) {
    return give_unlocked([matrix = matrix_of(operand), to = packing_of(names)] {
      // Whether the faster layout holds these numbers shows only now.
      const bool for_fp8 = to.layout == DataLayout::sm90_native_fp8;
      const DataLayout layout = for_fp8 || to.layout == DataLayout::sm90_native
                                    ? native_layout("sm_90a", matrix, for_fp8 ? 8 : 16)
                                    : to.layout;
      return pack(matrix, layout, to.scale_layout);
    });
  });
  module.def(
      "gemm_packing", [](nb::handle names, const std::string& target, const Names& settings, bool is_a) {
        const Packing packing = row_major_of(packing_of(names));
        const PackedMatrix zeros(packing, 1, kMxBlockElements, zeroed_parts(packing, 1, kMxBlockElements));
        return names_of(pack_for_gemm(zeros, target, settings, is_a).packing());
      });
  module.def("wrap", [](nb::handle names, std::int64_t rows, std::int64_t columns, const nb::tuple& parts) {
    Borrowed borrowed;
    const ArrayView data = borrowed.array(parts[0], "data");
    const auto scales = parts.size() > 1 ? std::optional(borrowed.array(parts[1], "scales")) : std::nullopt;
    require_host(borrowed);
    return give_unlocked(
        [&, packing = packing_of(names)] { return wrap(packing, rows, columns, data, scales); });
  });
  module.def("part_specs", [](nb::handle names, std::int64_t rows, std::int64_t columns) {
    nb::list specs;
    for (const PartSpec& spec : part_specs(packing_of(names), rows, columns))
      specs.append(nb::make_tuple(to_string(spec.type), spec.shape));
    return specs;
  });
}

/// Gives `copy`, and lets go of the pages that it came from, so that they do not add up over a checkpoint.
nb::tuple released(const SafetensorsFile& file, const std::string& name, nb::tuple copy) {
  for (const std::string_view suffix : {kDataSuffix, kScaleSuffix, kRowScaleSuffix}) {
    if (const StoredTensor* tensor = file.find(name + std::string(suffix))) release_pages(tensor->bytes);
  }
  return copy;
}

void bind_files(nb::module_& module) {
  nb::class_<SafetensorsFile>(module, "File")
      .def(nb::init<std::string>())
      .def("tensors",
           [](const SafetensorsFile& file) {
             nb::list all;
             for (const StoredTensor& each : file.tensors())
               all.append(nb::make_tuple(each.name, each.type, each.shape, file.has_packed(each.name)));
             return all;
           })
      .def("load", [](const SafetensorsFile& file,
                      const std::string& name) { return released(file, name, give(Array(file.view(name)))); })
      .def("load_packed", [](const SafetensorsFile& file, const std::string& name) {
        return released(file, name, give(file.load_packed(name)));
      });
  module.def("save", [](const std::string& path, const nb::dict& arrays, const nb::dict& matrices) {
    SafetensorsWriter writer;
    Borrowed borrowed;
    for (const auto& [key, value] : arrays) {
      const auto name = nb::cast<std::string_view>(key);
      const ArrayView view = borrowed.array(value, name);
      require_host(borrowed);
      if (view.data == nullptr || !is_dense(view)) {
        writer.add(std::string(name), Array(view));
        continue;
      }
      const std::span bytes(static_cast<const std::byte*>(view.data), dense_byte_size(view.type, view.shape));
      writer.add({std::string(name), std::string(stored_type_name(view.type)), view.shape, bytes});
    }
    for (const auto& [key, value] : matrices) writer.add(nb::cast<std::string>(key), matrix_of(value));
    const Unlocked unlocked;
    writer.write(path);
  });
  module.def("write_file", [](const std::string& path, const nb::bytes& content) {
    const std::string_view bytes(content.c_str(), content.size());
    const Unlocked unlocked;
    write_file(path, bytes);
  });
}

}  // namespace

void bind_formats(nb::module_& module) {
  bind_matrices(module);
  bind_files(module);
}

}  // namespace swell::python
