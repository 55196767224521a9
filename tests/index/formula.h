#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <string>

#include "index/expr.h"

namespace swell::test {

inline constexpr int kSymbols = 4;

/// A value for each symbol.
using Point = std::array<std::int64_t, kSymbols>;

/// One computation, both in the index algebra and on plain integers.
struct Formula {
  Expr expr;
  std::function<std::int64_t(const Point&)> plain;
  /// As it was written, before any simplification.
  std::string text;
};

/// Draws symbols with ranges and multiples, and then formulas and points over them.
class Formulas {
 public:
  explicit Formulas(std::uint64_t seed);

  Formula formula(int depth);
  /// A sum of multiples of the symbols, and a constant.
  Formula linear();
  /// It obeys the symbols' facts, and often lies at the ends of their ranges.
  Point point();

  const Expr& symbol(int id) const { return symbols_[id]; }
  std::int64_t between(std::int64_t low, std::int64_t high);

 private:
  struct Facts {
    /// Of the value over `multiple`.
    index::Range range;
    std::int64_t multiple;
  };

  Formula leaf(int id) const;
  std::int64_t factor();

  std::mt19937_64 random_;
  std::array<Facts, kSymbols> facts_;
  std::array<Expr, kSymbols> symbols_;
};

std::int64_t value_at(const Expr& expr, const Point& point);

}  // namespace swell::test
