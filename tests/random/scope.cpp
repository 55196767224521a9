#include "scope.h"

#include <algorithm>

namespace swell::test {

Tile Scope::fetch(const std::string& names, Dice::Line line) {
  using enum Scalar;
  const Dice::Part part(dice, line);
  Tiles& known = values[names];
  if (!known.empty() && !dice.one_in(5)) return dice.one_in(2) ? dice.pick(known) : known.back();
  const auto type =
      dice.pick<Scalar>({i32, i32, f32, bf16, bf16, f16, i8, u8, i16, u32, i64, e4m3, e5m2, e4m3fnuz});
  const Tile value = cast(read_input(type, names), i32);
  return known.emplace_back(value);
}

Tile Scope::fetch_part(const std::string& names) {
  std::string part;
  for (const char name : names) part += dice.one_in(3) ? "" : std::string(1, name);
  return fetch(part);
}

Tile Scope::read_input(Scalar type, const std::string& names) {
  if (!inputs.contains({type, names}) || !dice.one_in(2))
    inputs.insert_or_assign({type, names}, draft.input(type, in_any_order(names)));
  const Tensor tensor = inputs.at({type, names});
  if (names.empty() || !dice.one_in(3)) return read(tensor);
  const Dim dim = one_of(names);
  const auto at = [&](const Index& index) { return read(tensor, {.at = {{dim, index}}}); };
  switch (dice.below(10)) {
    case 0: return at(position(dim) + dice.pick({16, -8, -1, 3}));
    case 1: return at(position(dim) / 2);
    case 2: return at(position(dim) * dice.pick({2, 3}));
    case 3: return at(size(dim) - 1 - position(dim));
    case 4: return read(tensor, {.is_volatile = true});
    case 5: return at(Index(fetch(dim.name()) & 63) - 3);
    case 6: return read(tensor, {.mask = fetch(dim.name()) > 0});
    case 7: return read(tensor, {.mask = position(dim) < random_index(names)});
    case 8: return at(position(dim) + random_index(""));
    default: return broadcast(at(random_index(names)), dims_of(names));
  }
}

Index Scope::random_index(const std::string& names, int depth) {
  const Dice::Part part(dice);
  const int number = dice.pick({2, 1, 3, 4, 8, 16, 24, 32});
  if (depth == 0 || dice.below(5) == 0) {
    if (!names.empty() && !dice.one_in(3))
      return dice.one_in(4) ? local_position(one_of(names)) : position(one_of(names));
    const Dim dim = one_of(in_k ? "MNK" : "MN");
    return dice.pick<Index>({number, origin(dim), size(dim), extent(dim)});
  }
  const Index a = random_index(names, depth - 1), b = random_index(names, depth - 1);
  return dice.pick<Index>({a + b, a - b, a * number, a / number, a % number, ceil_div(a, number), min(a, b),
                           max(a, b), a / number * number + b % number, a % number * (b % 5)});
}

std::string Scope::in_any_order(std::string names) {
  if (dice.one_in(4)) std::ranges::reverse(names);
  return names;
}

}  // namespace swell::test
