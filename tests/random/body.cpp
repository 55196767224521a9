// The loops and branches of a random body.
#include <algorithm>

#include "common/kernels.h"
#include "scope.h"

namespace swell::test {
namespace {

/// The dimensions of the values that a loop or a branch passes on, besides the sums.
using Passed = std::vector<std::string>;

void add_statements(Scope& scope);

Passed what_to_pass(Dice& dice) {
  Passed passed;
  for (const char* names : {"MN", "M", ""}) {
    if (dice.below(4) > 0) passed.emplace_back(names);
  }
  return passed;
}

Tiles pass_on(Scope& scope, const Passed& passed) {
  const Dice::Part part(scope.dice);
  Tiles tiles = scope.sums;
  for (const std::string& names : passed) tiles.push_back(scope.fetch(names));
  return tiles;
}

void receive(Scope& scope, const Passed& passed, const Tiles& tiles) {
  std::copy_n(tiles.begin(), scope.sums.size(), scope.sums.begin());
  for (std::size_t i = 0; i < passed.size(); ++i)
    scope.values[passed[i]].push_back(tiles[scope.sums.size() + i]);
}

Tiles write_region(Scope inner, const Passed& passed, const Tiles& received, bool over_k) {
  const Dice::Part part(inner.dice);
  ++inner.depth;
  inner.in_k = inner.in_k || over_k;
  if (!received.empty()) receive(inner, passed, received);
  if (over_k) add_product(inner);
  add_statements(inner);
  return pass_on(inner, passed);
}

Index small_scalar(Scope& scope) {
  const Dice::Part part(scope.dice);
  const Index scalar = scope.dice.one_in(3) ? scope.random_index("", 2) : Index(scope.fetch(""));
  return (scalar + origin(scope.one_of("MN")) / 8) % 3;
}

Span random_span(Scope& scope) {
  if (!scope.dice.one_in(4)) return K;
  const Index begin = small_scalar(scope);
  const Index shortfall = small_scalar(scope);
  return {K, begin * scope.dice.pick({32, 32, 5}), size(K) - shortfall * 24};
}

void add_loop(Scope& scope, bool over_k) {
  Dice& dice = scope.dice;
  if (scope.depth == 0 && dice.one_in(3)) scope.sums.push_back(cast(scope.fetch("MN") & 15, f32));
  const Passed passed = what_to_pass(dice);
  Tiles tiles = pass_on(scope, passed);
  const auto body = [&](const Tiles& carried) { return write_region(scope, passed, carried, over_k); };
  if (over_k) {
    tiles = iterate(random_span(scope), tiles, body);
  } else if (dice.one_in(3)) {
    tiles.push_back(cast(small_scalar(scope), i32));
    const auto count_down = [&](const Tiles& carried) {
      Tiles next = body(carried);
      next.push_back(carried.back() - 1);
      return next;
    };
    tiles = repeat_while([](const Tiles& carried) { return carried.back() > 0; }, tiles, count_down);
  } else {
    tiles = repeat(0, small_scalar(scope), tiles,
                   [&](const Index&, const Tiles& carried) { return body(carried); });
  }
  receive(scope, passed, tiles);
}

void add_branch(Scope& scope) {
  const Passed passed = what_to_pass(scope.dice);
  const auto arm = [&] { return write_region(scope, passed, {}, false); };
  receive(scope, passed, branch(small_scalar(scope) == 1, arm, arm));
}

void add_statements(Scope& scope) {
  Dice& dice = scope.dice;
  for (int i = 0; i < 4; ++i) {
    const Dice::Part part(dice);
    if (!dice.one_in(2)) continue;
    if (scope.depth >= 2 || !dice.one_in(6)) {
      add_plain_statement(scope);
    } else if (dice.one_in(2)) {
      add_loop(scope, !scope.in_k && dice.one_in(2));
    } else {
      add_branch(scope);
    }
  }
}

}  // namespace

Trial random_body(Dice& dice, const std::string& device) {
  const bool has_products = dice.one_in(2);
  const int multiple = dice.one_in(3) ? 32 : 1;
  // Without products, a tensor may have all three dimensions.
  Draft draft(dice, "body",
              random_sizes(dice, device, has_products ? 96 : 40, has_products ? 160 : 64, multiple));
  draft.outline.has_products = has_products;
  std::map<std::pair<Scalar, std::string>, Tensor> inputs;
  Scope scope{dice, draft, inputs, {zeros(f32, {M, N})}};
  add_loop(scope, true);
  add_statements(scope);
  for (const Tile& total : scope.sums) draft.write_rounded(total, "MN");
  if (dice.below(8) > 0) {
    const Tile value = scope.fetch("MN");
    write(draft.output(i32, "MN"), value);
  }
  return draft.finish(device);
}

}  // namespace swell::test
