#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "swell/array.h"
#include "swell/packed.h"

namespace swell {

/// A tensor as a safetensors file holds it. Its type need not be one that Swell knows.
struct StoredTensor {
  std::string name;
  /// The file's spelling, as "BF16" or "F8_E8M0".
  std::string type;
  Shape shape;
  std::span<const std::byte> bytes;
};

/// The free-form strings in a safetensors header.
using Metadata = std::map<std::string, std::string>;

/// A safetensors file, mapped into memory. What it lends is valid while it or a copy of it lives.
class SafetensorsFile {
 public:
  /// Checks the whole header against the file; a damaged file is an error.
  explicit SafetensorsFile(std::string path);

  const std::string& path() const { return path_; }
  const Metadata& metadata() const { return metadata_; }
  /// Sorted by name.
  std::span<const StoredTensor> tensors() const { return tensors_; }

  /// The tensor of this name, or null.
  const StoredTensor* find(std::string_view name) const;

  /// A read-only view of a tensor, whose address may have any alignment; `Array(view)` copies it.
  /// F4 appears as u8 with half the last axis. A missing tensor or a type without a Scalar is an error.
  ArrayView view(std::string_view name) const;

  /// True if the metadata describes `name` as a packed matrix.
  bool has_packed(std::string_view name) const;
  /// The matrix that SafetensorsWriter saved as `name`. An unknown layout or layout version is an error.
  PackedMatrix load_packed(std::string_view name) const;

 private:
  std::string path_;
  std::shared_ptr<const void> mapping_;
  Metadata metadata_;
  std::vector<StoredTensor> tensors_;
};

/// Collects tensors, then writes them as one safetensors file. Using a name twice is an error.
class SafetensorsWriter {
 public:
  explicit SafetensorsWriter(Metadata metadata = {});

  /// Adds a tensor as it is. Its bytes are borrowed until `write`.
  void add(StoredTensor tensor);
  /// Adds an array, and keeps it.
  void add(std::string name, Array array);
  /// Adds each part as `name` + suffix, with the true sizes, packing and layout version in the metadata.
  void add(const std::string& name, const PackedMatrix& matrix);

  /// The file appears whole or not at all.
  void write(const std::string& path) const;

 private:
  Metadata metadata_;
  std::map<std::string, StoredTensor> tensors_;
  std::vector<std::shared_ptr<const Array>> owned_;
};

}  // namespace swell
