#pragma once

#include <memory>
#include <string>
#include <vector>

#include "swell/encoding.h"
#include "swell/format.h"
#include "swell/tensor.h"

namespace swell {

/// What a kernel computes, with nothing yet of how. Immutable, and cheap to copy.
class Kernel {
 public:
  const std::string& name() const;

 private:
  friend struct Internal;
  struct Data;
  explicit Kernel(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  std::shared_ptr<const Data> data_;
};

struct OutputOptions {
  /// A launch may pass the very same view for this and for an input, to work in place.
  bool may_overlap = false;
};

/// The part of a shared tensor that one workgroup holds.
struct SharedOptions {
  /// One extent for each dimension, made of constants and `tile_size`. By default, the tile sizes.
  std::optional<std::vector<Index>> shape;
  /// Unused elements after each row.
  std::int64_t padding = 0;
};

struct ViewOptions {
  /// Where in the parent the view starts. Required.
  std::optional<Index> offset_bytes;
  /// As in SharedOptions.
  std::optional<std::vector<Index>> shape;
  std::int64_t padding = 0;
};

/// Traces a kernel: from its construction until `finish`, the operations that this thread calls go into it.
class KernelBuilder {
 public:
  explicit KernelBuilder(const std::string& name);
  ~KernelBuilder();
  KernelBuilder(const KernelBuilder&) = delete;
  KernelBuilder& operator=(const KernelBuilder&) = delete;

  /// A tensor that the kernel only reads. Inputs may overlap each other.
  Tensor input(const std::string& name, Scalar type, const std::vector<Dim>& dims,
               Location location = std::source_location::current());
  /// A matrix in one of the built-in formats. A block format brings its scales along.
  Tensor input(const std::string& name, const Packing& packing, const std::vector<Dim>& dims,
               Location location = std::source_location::current());
  Tensor input(const std::string& name, const Encoding& encoding, const std::vector<Dim>& dims,
               Location location = std::source_location::current());

  /// A tensor that the kernel writes, and may read. It overlaps no other unless the options say so.
  Tensor output(const std::string& name, Scalar type, const std::vector<Dim>& dims,
                const OutputOptions& options = {}, Location location = std::source_location::current());

  /// A tensor of which each workgroup holds its own part in shared memory, indexed from 0.
  /// Accesses take effect in program order; the compiler places the barriers.
  Tensor shared(const std::string& name, Scalar type, const std::vector<Dim>& dims,
                const SharedOptions& options = {}, Location location = std::source_location::current());
  /// Some of a shared tensor's bytes as another shared tensor.
  Tensor view(const std::string& name, const Tensor& parent, Scalar type, const std::vector<Dim>& dims,
              const ViewOptions& options, Location location = std::source_location::current());

  /// Ends the trace.
  Kernel finish();

 private:
  struct Data;
  std::unique_ptr<Data> data_;
};

}  // namespace swell
