#include "row.h"

#include <limits>

namespace swell::kernels {

std::vector<Dim> Row::dims() const {
  return shape_.group == 0 ? std::vector{Dim("M"), Dim("N")} : std::vector{Dim("M"), Dim("G"), Dim("E")};
}

Index Row::column(int phase) const {
  if (shape_.group == 0) return position(Dim("N"));
  return position(Dim("G")) * shape_.group + position(Dim("E")) * shape_.phases + phase;
}

std::vector<At> Row::at(int phase) const {
  return shape_.group == 0 ? std::vector<At>() : std::vector<At>{{Dim("N"), column(phase)}};
}

Row::Values Row::values_of(const Tensor& tensor) const {
  return kept([row = *this, tensor](int phase) { return cast(read(tensor, {.at = row.at(phase)}), f32); });
}

Row::Values Row::kept(const Values& values) const {
  if (shape_.walks) return values;
  Tiles tiles;
  for (int phase = 0; phase < shape_.phases; ++phase) tiles.push_back(values(phase));
  return [tiles](int phase) { return tiles[phase]; };
}

Tile Row::reduce(const Values& values, const Tile& identity, bool adds) const {
  const auto combine = [&](const Tile& a, const Tile& b) { return adds ? a + b : maximum(a, b); };
  const auto of_tile = [&] {
    const auto existing = [&](int phase) {
      return shape_.group == 0 ? values(phase)
                               : select(column(phase) < size(Dim("N")), values(phase), identity);
    };
    Tile total = existing(0);
    for (int phase = 1; phase < shape_.phases; ++phase) total = combine(total, existing(phase));
    std::vector<Dim> left = dims();
    for (total = broadcast(total, left); left.size() > 1; left.pop_back())
      total = adds ? swell::sum(total, left.back()) : swell::max(total, left.back());
    return total;
  };
  if (!shape_.walks) return of_tile();
  return iterate(dims()[1], broadcast(identity, {Dim("M")}),
                 [&](const Tile& so_far) { return combine(so_far, of_tile()); });
}

Tile Row::sum(const Values& values) const { return reduce(values, zeros(f32, {}), true); }

Tile Row::max(const Values& values, Scalar type) const {
  return reduce(
      values, type == f32 ? full(f32, {}, -std::numeric_limits<double>::infinity()) : zeros(type, {}), false);
}

void Row::for_each_tile(const std::function<void()>& body) const {
  if (shape_.walks) return iterate(dims()[1], body);
  body();
}

}  // namespace swell::kernels
