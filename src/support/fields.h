#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

// Visiting a plain struct's fields without naming them, so that code which must see them all cannot miss one.

namespace swell {
namespace fields {

inline constexpr std::size_t kMost = 32;

/// Stands for an initializer of any type.
struct Any {
  std::size_t position;

  template <class T>
  operator T() const;
};

template <class T, std::size_t... kPositions>
constexpr std::size_t count(std::index_sequence<kPositions...> /*positions*/) {
  if constexpr (requires { T{Any{kPositions}...}; }) {
    return sizeof...(kPositions);
  } else {
    return count<T>(std::make_index_sequence<sizeof...(kPositions) - 1>());
  }
}

}  // namespace fields

/// Calls `visit` on each field of an aggregate that has no base, in order. A miscount does not compile.
template <class T, class Visit>
void for_each_field(T& value, Visit&& visit) {
  constexpr std::size_t kCount =
      fields::count<std::remove_const_t<T>>(std::make_index_sequence<fields::kMost>());
  const auto visit_all = [&](auto&... each) { (visit(each), ...); };
  // clang-format off
#define SWELL_FIELDS(count, ...) if constexpr (kCount == (count)) { auto& [__VA_ARGS__] = value; visit_all(__VA_ARGS__); } else
  SWELL_FIELDS(1, a)
  SWELL_FIELDS(2, a, b)
  SWELL_FIELDS(3, a, b, c)
  SWELL_FIELDS(4, a, b, c, d)
  SWELL_FIELDS(5, a, b, c, d, e)
  SWELL_FIELDS(6, a, b, c, d, e, f)
  SWELL_FIELDS(7, a, b, c, d, e, f, g)
  SWELL_FIELDS(8, a, b, c, d, e, f, g, h)
  SWELL_FIELDS(9, a, b, c, d, e, f, g, h, i)
  SWELL_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  SWELL_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  SWELL_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  SWELL_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  SWELL_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  SWELL_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  SWELL_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  SWELL_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  SWELL_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  SWELL_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  SWELL_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  SWELL_FIELDS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  SWELL_FIELDS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  SWELL_FIELDS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  SWELL_FIELDS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  SWELL_FIELDS(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y)
  SWELL_FIELDS(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
  SWELL_FIELDS(27, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa)
  SWELL_FIELDS(28, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab)
  SWELL_FIELDS(29, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac)
  SWELL_FIELDS(30, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac, ad)
  SWELL_FIELDS(31, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac, ad, ae)
  SWELL_FIELDS(32, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac, ad, ae, af)
#undef SWELL_FIELDS
  { static_assert(std::is_empty_v<T>); visit_all(); }
  // clang-format on
}

}  // namespace swell
