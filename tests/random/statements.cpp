#include "common/kernels.h"
#include "scope.h"

namespace swell::test {
namespace {

using enum Scalar;

Tile operand(Scope& scope, Format format, const std::string& names) {
  Dice& dice = scope.dice;
  const Dice::Part part(dice);
  if (is_mx(format) && scope.draft.outline.sizes['K'] % 32 != 0) format = Format::bf16;
  if (is_mx(format) || dice.one_in(5))
    return read(scope.draft.input(random_packing(dice, format, true), names));
  const Scalar type = storage_type(format);
  Tile value = dice.one_in(4) ? made_small(scope.fetch(names), type) : scope.read_input(type, names);
  if (dice.one_in(8)) {
    const Tensor tensor = scope.draft.shared(type, scope.in_any_order(names), {});
    write(tensor, value);
    value = read(tensor);
  }
  if (dice.one_in(4)) value = scope.draft.offer(value);
  return dice.one_in(6) ? scaled(value, cast((scope.fetch(names.substr(0, 1)) & 1) + 1, f32)) : value;
}

Tile arithmetic(Scope& scope, const std::string& names) {
  const Tile a = scope.fetch(names), b = scope.fetch_part(names);
  const auto type = scope.dice.pick<Scalar>({bf16, f16, e4m3, e5m2, e4m3fnuz, u8, i16});
  const Index index = scope.random_index(names);
  return scope.dice.pick<Tile>({a + b, b * a, maximum(a, b), select(b < 1, a, b), a ^ index,
                                select(index < position(scope.one_of(names)), a, b),
                                cast(cast(cast(a, f32) * 1.25, type), i32) - b});
}

Tile reduced(Scope& scope, const Tile& value, const Dim& dim) {
  if (scope.dice.one_in(12)) {
    const Dim ranks("R");
    scope.draft.outline.sizes['R'] = 3;
    const Ranked best = top_k(value, dim, ranks);
    return sum(best.values * position(ranks) + best.positions, ranks);
  }
  return scope.dice.pick<Tile>({sum(value, dim), max(value, dim), cast(min(cast(value, u32), dim), i32),
                                cast(max(cast(value, f32), dim), i32), arg_max(value, dim)});
}

void add_reduction(Scope& scope, const std::string& names) {
  const int axis = scope.dice.below(names.size());
  const Tile result = reduced(scope, scope.fetch(names), dims_of(names)[axis]);
  scope.values[std::string(names).erase(axis, 1)].push_back(result);
}

/// The elements of a tile in other places.
Tile rearranged(Scope& scope, const std::string& names) {
  const Tile value = scope.fetch(names);
  const Dim dim = scope.one_of(names);
  const std::vector<Dim> reversed = dims_of({names.rbegin(), names.rend()});
  switch (scope.dice.below(5)) {
    case 0: return permute(value, reversed);
    case 1: return slice(value, {{dim, local_position(dim) + scope.dice.pick({1, -2, 8})}});
    case 2: return prefix_sum(value, dim);
    case 3: return reshape(value, dims_of(names), reversed);
    default: return broadcast(slice(value, {{dim, scope.random_index(names, 2)}}), dims_of(names));
  }
}

/// Writes a tile of the workgroup's own, new or not, and reads it backwards: accesses keep their order.
void add_exchange(Scope& scope, const std::string& names) {
  Dice& dice = scope.dice;
  const bool is_new = scope.owned.empty() || dice.one_in(3);
  if (is_new) {
    const auto type = dice.pick<Scalar>({i32, i32, u16, u8});
    const bool is_shared = names != "MN" || !dice.one_in(2);
    const std::string order = scope.in_any_order(names);
    const Tensor tensor = is_shared ? scope.draft.shared(type, order, {.padding = dice.pick({0, 0, 1, 8})})
                                    : scope.draft.output(type, order);
    scope.owned.push_back({tensor, type, names, is_shared});
  }
  const Scope::Own own = is_new ? scope.owned.back() : dice.pick(scope.owned);
  if (is_new || dice.one_in(2)) write(own.tensor, cast(scope.fetch(own.names), own.type));
  if (own.type == i32 && dice.one_in(3)) atomic_add(own.tensor, scope.fetch(own.names));
  const Dim dim = scope.one_of(own.names);
  const Index start = own.is_shared ? 0 : origin(dim);
  scope.values[own.names].push_back(
      cast(read(own.tensor, {.at = {{dim, start + extent(dim) - 1 - local_position(dim)}}}), i32));
}

/// Many elements meet in one, in any order.
void add_atomic(Scope& scope, const std::string& names) {
  Dice& dice = scope.dice;
  const std::string kept = dice.one_in(6) ? "" : scope.one_of(names).name();
  const Tile value = scope.fetch(names);
  AccessOptions options;
  if (!kept.empty() && dice.one_in(3))
    options.at = {
        {Dim(kept), dice.one_in(2) ? Index(scope.fetch(names) & 31) - 2 : scope.random_index(names)}};
  if (dice.one_in(4)) options.mask = scope.fetch_part(names) > 0;
  const bool is_float = dice.one_in(4);
  const std::vector updates = {atomic_add, atomic_add, atomic_min, atomic_max,
                               atomic_and, atomic_or,  atomic_xor};
  const auto update = updates[dice.below(is_float ? 4 : updates.size())];
  update(scope.draft.output(is_float ? f32 : i32, kept), is_float ? made_small(value, f32) : value, options,
         Dice::Line::current());
}

void add_write(Scope& scope) {
  Dice& dice = scope.dice;
  const bool along_k = scope.in_k && !scope.draft.outline.has_products && dice.one_in(2);
  const std::string order = scope.in_any_order(along_k ? "MNK" : "MN");
  Tile value = scope.fetch("MN");
  if (along_k) value = value + scope.fetch("MK");
  if (!along_k && dice.one_in(3)) {
    const Tensor tensor = scope.draft.output(i32, order);
    scope.values["MN"].push_back(dice.one_in(3) ? atomic_exchange(tensor, value) : atomic_add(tensor, value));
    return;
  }
  const auto type = dice.pick<Scalar>({i32, i32, i8, u16, i64, bf16});
  const Tensor tensor = scope.draft.output(type, order);
  AccessOptions options;
  const Dim dim = scope.one_of("MN");
  if (dice.one_in(3))
    options.at = {{dim, position(dim) * dice.pick({1, 1, 2, -1}) + dice.pick({8, -8, 1, 32})}};
  if (dice.one_in(4)) options.mask = scope.fetch_part("MN") > 0;
  write(tensor, cast(dice.one_in(3) ? value + cast(read(tensor, options), i32) : value, type), options);
}

/// A product of integers, or one that sums over N.
void add_other_product(Scope& scope) {
  if (scope.dice.one_in(3)) {
    const Tile a = made_small(scope.fetch("MN"), bf16), b = scope.read_input(bf16, "NK");
    scope.values["MK"].push_back(cast(mma(a, b, zeros(f32, {M, K})), i32));
    return;
  }
  const Tile a = scope.read_input(i8, "MK"), b = cast(scope.fetch("NK"), i8), total = scope.fetch("MN");
  scope.values["MN"].push_back(mma(a, b, total));
}

}  // namespace

void add_product(Scope& scope) {
  Dice& dice = scope.dice;
  const Dice::Part part(dice);
  const bool has_products = scope.draft.outline.has_products;
  if (has_products && dice.one_in(6)) return add_other_product(scope);
  const auto [a_format, b_format] = random_formats(dice);
  const Tile a = operand(scope, a_format, "MK"), b = operand(scope, b_format, "NK");
  Tile& total = scope.sums[dice.below(scope.sums.size())];
  if (!has_products) {
    total = total + sum(cast(a, f32), K) - sum(cast(b, f32), K);
    return;
  }
  if (dice.one_in(6)) total = 1 - total;
  total = dice.one_in(2) ? mma(b, a, total) : mma(a, b, total);
  if (dice.one_in(4)) scope.values["MN"].push_back(cast(mma(a, b, zeros(f32, {M, N})), i32));
}

void add_plain_statement(Scope& scope) {
  Dice& dice = scope.dice;
  const std::string names = scope.in_k && dice.one_in(2) ? dice.pick<std::string>({"MK", "NK"}) : "MN";
  Tiles& values = scope.values[names];
  switch (dice.below(11)) {
    case 0: scope.values["MN"].push_back(cast(dice.pick(scope.sums), i32)); break;
    case 1:
    case 2: values.push_back(arithmetic(scope, names)); break;
    case 3: add_reduction(scope, names); break;
    case 4: add_reduction(scope, scope.one_of(names).name()); break;
    case 5: values.push_back(rearranged(scope, names)); break;
    case 6: add_write(scope); break;
    case 7: add_atomic(scope, names); break;
    case 8:
    case 9: add_exchange(scope, names); break;
    default: scope.in_k ? add_product(scope) : add_write(scope);
  }
}

}  // namespace swell::test
