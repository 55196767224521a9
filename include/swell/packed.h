#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "swell/array.h"
#include "swell/format.h"

namespace swell {

/// A host matrix as kernels read it. It knows its true sizes and its packing, and its parts always have
/// the types and shapes that docs/formats.md gives for them.
class PackedMatrix {
 public:
  /// One of the arrays that hold the matrix. A kernel's tensor NAME takes it as NAME + suffix.
  struct Part {
    std::string suffix;
    Array array;

    bool operator==(const Part&) const = default;
  };

  /// Takes over `arrays`, one for each part, in order. `columns` counts numbers, not bytes.
  PackedMatrix(Packing packing, std::int64_t rows, std::int64_t columns, std::vector<Array> arrays);

  const Packing& packing() const { return packing_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }

  /// The data (suffix "") and then, if the packing has them, the scales.
  std::span<const Part> parts() const { return parts_; }
  /// The part with this suffix; an error if there is none.
  const Array& part(std::string_view suffix) const;

  /// True if packing, sizes and bytes are the same, padding included.
  bool operator==(const PackedMatrix&) const = default;

 private:
  Packing packing_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::vector<Part> parts_;
};

/// Copies host arrays that already hold a matrix in `packing`, whoever packed them. Only row-major parts
/// need their usual shape; MX scales may have more rows than the matrix. 8-bit floats may come as u8.
PackedMatrix wrap(Packing packing, std::int64_t rows, std::int64_t columns, const ArrayView& data,
                  const std::optional<ArrayView>& scales = {});

/// The same matrix in other layouts, with zeros for padding. Runs on all cores.
PackedMatrix pack(const PackedMatrix& matrix, DataLayout layout,
                  ScaleLayout scale_layout = ScaleLayout::row_major);

/// The same matrix with row-major data and scales: the bytes that it was packed from.
PackedMatrix unpack(const PackedMatrix& matrix);

/// The fastest layout on `target` (a chip, or "cpu") that is right for these numbers, in products of
/// 16 or of 8 bits.
DataLayout native_layout(std::string_view target, const PackedMatrix& matrix, int product_bits = 16);

/// The fastest layout on `target` for MX scales that are an array of their own.
ScaleLayout native_scale_layout(std::string_view target);

}  // namespace swell
