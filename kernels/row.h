#pragma once

#include <functional>
#include <vector>

#include "swell/swell.h"

namespace swell::kernels {

/// How a kernel on rows sees the columns of its matrix [M, N].
struct RowShape {
  /// 0 for plain tiles along N. Otherwise tiles along G, the groups of this many columns, and E within them.
  std::int64_t group = 0;
  /// How many neighbouring columns one element of a tile stands for. Each is a phase, with a tile of its own.
  int phases = 1;
  /// Whether a workgroup walks its rows once for each reduction, and once more to write.
  bool walks = false;
};

/// The rows of the workgroup that is being traced. A body is the same for any shape.
class Row {
 public:
  /// A tile for each phase, as a function that can be traced in any loop over the row.
  using Values = std::function<Tile(int phase)>;

  explicit Row(const RowShape& shape) : shape_(shape) {}

  const RowShape& shape() const { return shape_; }
  /// The tiles' dimensions, M first.
  std::vector<Dim> dims() const;
  Index column(int phase) const;
  /// Where a tensor whose last dimension is N has a phase.
  std::vector<At> at(int phase) const;

  /// A tensor along N, and perhaps M, as f32. A row that is not walked is read once.
  Values values_of(const Tensor& tensor) const;
  /// The same for any values that are costly to make.
  Values kept(const Values& values) const;

  /// Over each whole row, as tiles along M. `max` takes f32 or u32.
  Tile sum(const Values& values) const;
  Tile max(const Values& values, Scalar type = f32) const;

  /// Traces `body` for all the workgroup's columns.
  void for_each_tile(const std::function<void()>& body) const;

 private:
  Tile reduce(const Values& values, const Tile& identity, bool adds) const;

  RowShape shape_;
};

}  // namespace swell::kernels
