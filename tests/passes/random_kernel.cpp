#include "random_kernel.h"

#include <algorithm>
#include <map>

#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

using Dims = std::vector<Dim>;

/// What a block can use. Sums are f32 [M, N]. The other values are i32, and lack N or else K.
struct Scope {
  /// By their dimensions' names: "", "M", "N", "K", "MN", "MK" or "NK".
  std::map<std::string, Tiles> values;
  Tiles sums;
  int depth = 0;
  bool in_k = false;
};

Dims dims_of(const std::string& names) {
  Dims dims;
  for (const char name : names) dims.emplace_back(std::string(1, name));
  return dims;
}

class Author {
 public:
  Author(Dice& dice, bool has_products, std::vector<Array>& arrays)
      : dice_(dice), has_products_(has_products), arrays_(arrays) {
    for (const char* name : {"M", "N", "K"})
      sizes_[name] = 8 * (1 + dice.below(has_products ? 20 : 8)) + (dice.one_in(4) ? dice.below(8) : 0);
  }

  Trial write_kernel() {
    Scope scope{.sums = {zeros(f32, {M, N})}};
    add_loop(scope);
    add_statements(scope);
    for (const Tile& total : scope.sums) write(output(f32, {M, N}), total);
    write(output(i32, {M, N}), fetch(scope, "MN"));
    return {kernel_.finish(), inputs_, outputs_, named_, 0, has_products_};
  }

 private:
  Shape shape_of(const Dims& dims) {
    Shape shape;
    for (const Dim& dim : dims) shape.push_back(sizes_[dim.name()]);
    return shape;
  }

  Dims in_any_order(const std::string& names) {
    Dims dims = dims_of(names);
    if (dice_.one_in(4)) std::ranges::reverse(dims);
    return dims;
  }

  Tensor input(Scalar type, const Dims& dims) {
    const std::string name = "in" + std::to_string(inputs_.size());
    inputs_.emplace(name, arrays_.emplace_back(integers(type, shape_of(dims), dice_.below(1000))));
    return kernel_.input(name, type, dims);
  }

  Tensor output(Scalar type, const Dims& dims) {
    const std::string name = "out" + std::to_string(outputs_.size());
    outputs_[name] = integers(type, shape_of(dims), dice_.below(1000));
    return kernel_.output(name, type, dims);
  }

  /// Mostly the current tile; else shifted, gathered, stretched, reversed, volatile or masked.
  Tile read_input(Scope& scope, Scalar type, const std::string& names) {
    const Tensor tensor = input(type, in_any_order(names));
    if (names.empty() || !dice_.one_in(4)) return read(tensor);
    const std::string along(1, names[dice_.below(names.size())]);
    const Dim dim(along);
    switch (dice_.below(5)) {
      case 0: return read(tensor, {.at = {{dim, position(dim) + dice_.pick({-8, -1, 3, 16})}}});
      case 1: return read(tensor, {.at = {{dim, Index(fetch(scope, along) & 63) - 3}}});
      case 2:
        return read(tensor,
                    {.at = {{dim, dice_.one_in(2) ? position(dim) / 2 : size(dim) - 1 - position(dim)}}});
      case 3: return read(tensor, {.is_volatile = true});
      default: return read(tensor, {.mask = fetch(scope, along) > 0});
    }
  }

  Tile fetch(Scope& scope, const std::string& names) {
    Tiles& known = scope.values[names];
    if (!known.empty() && !dice_.one_in(5)) return dice_.one_in(2) ? known.back() : dice_.pick(known);
    const Tile value = cast(read_input(scope, dice_.pick<Scalar>({i32, Scalar::i8, bf16, f32}), names), i32);
    return known.emplace_back(value);
  }

  std::string some_names(const Scope& scope) {
    return scope.in_k && dice_.one_in(2) ? dice_.pick<std::string>({"MK", "NK"}) : "MN";
  }

  /// A value along some of these dimensions.
  Tile fetch_part(Scope& scope, const std::string& names) {
    std::string part;
    for (const char name : names) part += dice_.one_in(3) ? "" : std::string(1, name);
    return fetch(scope, part);
  }

  Tile operand(Scope& scope, const std::string& names) {
    Tile value = dice_.one_in(4) ? cast((fetch(scope, names) & 7) - 3, bf16) : read_input(scope, bf16, names);
    if (dice_.one_in(4)) value = named(named_.emplace_back("value" + std::to_string(named_.size())), value);
    return dice_.one_in(6) ? scaled(value, cast((fetch(scope, names.substr(0, 1)) & 1) + 1, f32)) : value;
  }

  void add_product(Scope& scope) {
    const Tile a = operand(scope, "MK"), b = operand(scope, "NK");
    Tile& total = scope.sums[dice_.below(scope.sums.size())];
    if (!has_products_) {
      total = total + sum(cast(a, f32), K) - sum(cast(b, f32), K);
      return;
    }
    total = dice_.one_in(2) ? mma(a, b, total) : mma(b, a, total);
    if (dice_.one_in(4)) scope.values["MN"].push_back(cast(mma(a, b, zeros(f32, {M, N})), i32));
  }

  void add_arithmetic(Scope& scope, const std::string& names) {
    const Tile a = fetch(scope, names), b = fetch_part(scope, names);
    const Dim dim = dice_.pick(dims_of(names));
    scope.values[names].push_back(
        dice_.pick<Tile>({a + b, b * a, maximum(a, b), select(b < 1, a, b), a ^ position(dim)}));
  }

  void add_reduction(Scope& scope, const std::string& names) {
    const int axis = dice_.below(names.size());
    const Dim dim(names.substr(axis, 1));
    const Tile value = fetch(scope, names), reduced = dice_.one_in(2) ? sum(value, dim) : max(value, dim);
    scope.values[std::string(names).erase(axis, 1)].push_back(reduced);
  }

  void add_exchange(Scope& scope, const std::string& names) {
    const Scalar type = dice_.pick<Scalar>({i32, u16, u8});
    const Tensor tensor = kernel_.shared("shared" + std::to_string(++shared_count_), type,
                                         in_any_order(names), {.padding = dice_.pick({0, 0, 1, 8})});
    write(tensor, cast(fetch(scope, names), type));
    const Dim dim = dice_.pick(dims_of(names));
    scope.values[names].push_back(
        cast(read(tensor, {.at = {{dim, extent(dim) - 1 - local_position(dim)}}}), i32));
  }

  void add_update(Scope& scope, const std::string& names) {
    if (dice_.one_in(3)) {
      atomic_add(output(i32, {dice_.pick(dims_of(names))}), fetch(scope, names));
      return;
    }
    const std::string written = scope.in_k && !has_products_ && dice_.one_in(2) ? "MNK" : "MN";
    const Tensor tensor = output(i32, in_any_order(written));
    const Tile value = written == "MN" ? fetch(scope, "MN") : fetch(scope, "MN") + fetch(scope, "MK");
    if (written == "MN" && dice_.one_in(3)) {
      scope.values["MN"].push_back(atomic_add(tensor, value));
    } else {
      write(tensor, dice_.one_in(2) ? value : value + read(tensor));
    }
  }

  /// What loops and branches pass on: a tile, a line, a scalar and the sums.
  Tiles pass_on(Scope& scope) {
    Tiles tiles = {fetch(scope, "MN"), fetch(scope, "M"), fetch(scope, "")};
    tiles.insert(tiles.end(), scope.sums.begin(), scope.sums.end());
    return tiles;
  }

  static void receive(Scope& scope, const Tiles& tiles) {
    scope.values["MN"].push_back(tiles[0]);
    scope.values["M"].push_back(tiles[1]);
    scope.values[""].push_back(tiles[2]);
    scope.sums.assign(tiles.begin() + 3, tiles.end());
  }

  Tiles write_region(Scope inner, const Tiles& received, bool over_k) {
    ++inner.depth;
    inner.in_k = inner.in_k || over_k;
    if (!received.empty()) receive(inner, received);
    if (over_k) add_product(inner);
    add_statements(inner);
    return pass_on(inner);
  }

  Index small_scalar(Scope& scope) {
    return (Index(fetch(scope, "")) + origin(dice_.pick<Dim>({M, N})) / 8) % 3;
  }

  void add_loop(Scope& scope) {
    if (scope.depth == 0 && dice_.one_in(3)) scope.sums.push_back(cast(fetch(scope, "MN") & 15, f32));
    const Tiles initial = pass_on(scope);
    if (scope.in_k || (walked_k_ && dice_.one_in(2))) {
      receive(scope, repeat(0, small_scalar(scope), initial, [&](const Index&, const Tiles& carried) {
                return write_region(scope, carried, false);
              }));
      return;
    }
    walked_k_ = true;
    const Span span = dice_.one_in(4) ? Span{K, small_scalar(scope) * dice_.pick({5, 32}),
                                             size(K) - small_scalar(scope) * 24}
                                      : K;
    receive(scope,
            iterate(span, initial, [&](const Tiles& carried) { return write_region(scope, carried, true); }));
  }

  void add_statements(Scope& scope) {
    for (int count = dice_.below(5); count > 0; --count) {
      const std::string names = some_names(scope);
      const auto arm = [&] { return write_region(scope, {}, false); };
      switch (dice_.below(scope.depth < 2 ? 10 : 8)) {
        case 0:
        case 1: add_arithmetic(scope, names); break;
        case 2: add_reduction(scope, names); break;
        case 3: add_reduction(scope, names.substr(dice_.below(2), 1)); break;
        case 4: add_exchange(scope, names); break;
        case 5: add_update(scope, names); break;
        case 6: scope.values["MN"].push_back(cast(dice_.pick(scope.sums), i32)); break;
        case 7: scope.in_k ? add_product(scope) : add_arithmetic(scope, names); break;
        case 8: add_loop(scope); break;
        default: receive(scope, branch(small_scalar(scope) == 1, arm, arm));
      }
    }
  }

  Dice& dice_;
  bool has_products_;
  std::vector<Array>& arrays_;
  KernelBuilder kernel_{"random"};
  std::map<std::string, std::int64_t> sizes_;
  Arguments inputs_;
  std::map<std::string, Array> outputs_;
  std::vector<std::string> named_;
  int shared_count_ = 0;
  bool walked_k_ = false;
};

}  // namespace

Trial random_kernel(Dice& dice, bool has_products, std::vector<Array>& inputs) {
  return Author(dice, has_products, inputs).write_kernel();
}

}  // namespace swell::test
