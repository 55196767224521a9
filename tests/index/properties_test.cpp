// The index algebra against plain integers: whatever it says must hold at every point.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "formula.h"
#include "index/condition.h"

namespace swell::test {
namespace {

constexpr int kFormulas = 8, kPoints = 24;

Formulas draw() {
  return Formulas(*rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>())));
}

/// Calls `check` on several formulas, and notes each for the report of a failure.
void for_formulas(const std::function<void(Formulas&, const Formula&)>& check) {
  Formulas formulas = draw();
  for (int i = 0; i < kFormulas; ++i) {
    const Formula formula = formulas.formula(1 + i % 4);
    RC_LOG() << formula.text << " became " << to_string(formula.expr) << '\n';
    check(formulas, formula);
  }
}

bool all_hold(const std::vector<Expr>& conditions, const Point& point) {
  return std::ranges::all_of(conditions,
                             [&](const Expr& condition) { return value_at(condition, point) >= 0; });
}

RC_GTEST_PROP(Index, KeepsItsValueRangeAndDivisor, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    const index::Range range = formula.expr.range();
    const std::int64_t divisor = formula.expr.known_divisor();
    for (int i = 0; i < kPoints; ++i) {
      const Point point = formulas.point();
      const std::int64_t value = formula.plain(point);
      RC_ASSERT(value_at(formula.expr, point) == value);
      RC_ASSERT(range.low <= value);
      RC_ASSERT(value <= range.high);
      RC_ASSERT((divisor == 0 ? value : value % divisor) == 0);
    }
  });
}

RC_GTEST_PROP(Index, HasOneNormalFormForSumsAndProducts, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    const Expr &a = formula.expr, b = formulas.linear().expr;
    RC_ASSERT(a + b == b + a);
    RC_ASSERT((a * b).hash() == (b * a).hash());
    RC_ASSERT(a - Expr(a) == Expr(0));
  });
}

RC_GTEST_PROP(Index, SubstitutesAsAssignmentDoes, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    // The replacement keeps to the facts of the symbol that it replaces.
    const Point first = formulas.point(), second = formulas.point();
    const Formula choice = formulas.formula(1);
    const Expr replacement = first[0] + choice.expr % 2 * (second[0] - first[0]);
    const Expr replaced = substitute(formula.expr, 0, replacement);
    for (int i = 0; i < kPoints; ++i) {
      const Point point = formulas.point();
      Point assigned = point;
      assigned[0] = choice.plain(point) % 2 == 0 ? first[0] : second[0];
      RC_ASSERT(value_at(replaced, point) == formula.plain(assigned));
    }
  });
}

RC_GTEST_PROP(Index, HasTheStrideThatItClaims, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    for (int id = 0; id < kSymbols; ++id) {
      const std::optional<Expr> stride = stride_along(formula.expr, id);
      for (int i = 0; stride && i < kPoints; ++i) {
        const Point from = formulas.point();
        Point to = from;
        to[id] = formulas.point()[id];
        RC_ASSERT(formula.plain(to) - formula.plain(from) == (to[id] - from[id]) * value_at(*stride, from));
      }
    }
    RC_ASSERT(stride_along(formulas.linear().expr, 0).has_value());
  });
}

RC_GTEST_PROP(Index, SplitsIntoPartsThatAddUp, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    const index::Split parts = split(formula.expr, [](int id) { return id == 1; });
    const Point point = formulas.point();
    RC_ASSERT(!mentions(parts.rest, 1));
    RC_ASSERT(value_at(parts.wanted, point) + value_at(parts.rest, point) == formula.plain(point));
  });
}

RC_GTEST_PROP(Condition, ThatIsProvedHoldsWhereItsFactDoes, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    // The two are close to each other, and to 0 at some point, where a wrong proof would show.
    const Expr base = formula.expr - formula.plain(formulas.point());
    const std::vector<Expr> facts = {base * formulas.between(1, 4) + formulas.between(-3, 3)};
    const Expr condition = base * formulas.between(1, 4) + formulas.between(-4, 8) + formulas.symbol(1) % 3;
    RC_ASSERT(index::proves(facts[0] + 1, facts) || facts[0].is_constant());
    for (int i = 0; index::proves(condition, facts) && i < kPoints; ++i) {
      const Point point = formulas.point();
      RC_ASSERT(!all_hold(facts, point) || value_at(condition, point) >= 0);
    }
  });
}

RC_GTEST_PROP(Condition, KeepsItsTruthWhenSimplified, ()) {
  for_formulas([](Formulas& formulas, const Formula& formula) {
    const Expr base = formula.expr - formula.plain(formulas.point());
    const std::vector<Expr> facts = {formulas.linear().expr};
    const std::vector<Expr> conditions = {base * 4 + formulas.between(-9, 9), formulas.linear().expr,
                                          base * 2 + formulas.between(-9, 9),
                                          facts[0] + formulas.between(-2, 2)};
    const std::vector<Expr> simple = index::simplify_conditions(conditions, facts);
    for (int i = 0; i < kPoints; ++i) {
      const Point point = formulas.point();
      RC_ASSERT(all_hold({index::normalize_condition(conditions[0])}, point) ==
                all_hold({conditions[0]}, point));
      if (!all_hold(facts, point)) continue;
      RC_ASSERT(all_hold(simple, point) == all_hold(conditions, point));
      RC_ASSERT(!index::never_holds(simple) || !all_hold(conditions, point));
    }
  });
}

}  // namespace
}  // namespace swell::test
