#include "layout/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

namespace swell::layout {
namespace {

bool has_dim(std::span<const Axis> axes, int dim) {
  return std::ranges::any_of(axes, [dim](const Axis& axis) { return axis.dim == dim; });
}

}  // namespace

std::int64_t count(const Layout& layout, Level level) {
  std::int64_t product = 1;
  for (const Digit& digit : layout.digits) {
    if (digit.level == level) product *= digit.count;
  }
  return product;
}

std::int64_t coordinate(const Layout& layout, Level level, std::int64_t number, int dim) {
  std::int64_t sum = 0;
  for (const Digit& digit : layout.digits) {
    if (digit.level != level) continue;
    if (digit.dim == dim) sum += number % digit.count * digit.stride;
    number /= digit.count;
  }
  return sum;
}

Layout normalize(Layout layout) {
  std::ranges::stable_sort(layout.digits, {}, &Digit::level);
  std::vector<Digit> merged;
  for (Digit digit : layout.digits) {
    if (digit.count == 1) continue;
    if (digit.dim == kCopy) digit.stride = 0;
    const bool continues = !merged.empty() && merged.back().level == digit.level &&
                           merged.back().dim == digit.dim &&
                           merged.back().stride * merged.back().count == digit.stride;
    if (continues) {
      merged.back().count *= digit.count;
    } else {
      merged.push_back(digit);
    }
  }
  layout.digits = std::move(merged);
  return layout;
}

Layout project(const Layout& layout, std::span<const Axis> axes) {
  Layout projected;
  for (const Digit& digit : layout.digits) {
    if (has_dim(axes, digit.dim)) {
      projected.digits.push_back(digit);
    } else if (digit.level != Level::registers) {
      projected.digits.push_back({digit.level, digit.count, kCopy, 0});
    }
  }
  return normalize(std::move(projected));
}

bool same_threads(const Layout& a, const Layout& b) {
  const auto threads = [](Layout layout) {
    std::erase_if(layout.digits, [](const Digit& digit) { return digit.level == Level::registers; });
    return normalize(std::move(layout));
  };
  return threads(a) == threads(b);
}

bool has_partial_sums(const Layout& layout) {
  return std::ranges::any_of(layout.digits, [](const Digit& digit) { return digit.dim == kPartial; });
}

bool covers(const Layout& layout, std::span<const Axis> axes) {
  std::vector<Digit> digits = layout.digits;
  std::ranges::sort(digits, {}, &Digit::stride);
  std::map<int, std::int64_t> covered;
  for (const Axis& axis : axes) covered[axis.dim] = 1;
  for (const Digit& digit : digits) {
    const bool is_axis = covered.contains(digit.dim);
    if (digit.count == 1 || (!is_axis && digit.dim < 0)) continue;
    if (!is_axis || covered[digit.dim] != digit.stride) return false;
    covered[digit.dim] *= digit.count;
  }
  return std::ranges::all_of(axes, [&](const Axis& axis) { return covered[axis.dim] == axis.extent; });
}

Layout blocked(std::span<const Axis> axes, int lanes, int waves, int vector) {
  Layout layout;
  std::vector<std::int64_t> covered(axes.size(), 1);
  // Takes up to `wanted` values from one axis, and says how many it got.
  const auto take = [&](Level level, std::size_t axis, std::int64_t wanted) {
    const std::int64_t taken = std::gcd(axes[axis].extent / covered[axis], wanted);
    layout.digits.push_back({level, taken, axes[axis].dim, covered[axis]});
    covered[axis] *= taken;
    return taken;
  };
  std::int64_t elements = 1;
  for (const Axis& axis : axes) elements *= axis.extent;
  while (vector > 1 && elements < std::int64_t{vector} * lanes * waves) vector /= 2;
  if (!axes.empty()) take(Level::registers, axes.size() - 1, vector);
  for (auto [level, left] : {std::pair<Level, std::int64_t>{Level::lane, lanes}, {Level::wave, waves}}) {
    for (std::size_t axis = axes.size(); axis-- > 0;) left /= take(level, axis, left);
    layout.digits.push_back({level, left, kCopy, 0});
  }
  for (std::size_t axis = axes.size(); axis-- > 0;) take(Level::registers, axis, axes[axis].extent);
  return normalize(std::move(layout));
}

Layout dense(std::span<const Axis> axes) {
  Layout layout;
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    layout.digits.push_back({Level::offset, axes[axis].extent, axes[axis].dim, 1});
  }
  return layout;
}

Layout panels(std::span<const Axis> axes, int element_bytes, int panel_bytes) {
  const std::int64_t width = panel_bytes / element_bytes;
  Layout layout = dense(axes);
  layout.digits.front().count = width;
  layout.digits.push_back({Level::offset, axes.back().extent / width, axes.back().dim, width});
  layout.swizzle_bytes = panel_bytes;
  return layout;
}

Expr offset_of(const Layout& layout, std::span<const Axis> axes, std::span<const Expr> coordinates) {
  Expr offset;
  std::int64_t place = 1;
  for (const Digit& digit : layout.digits) {
    const auto axis = std::ranges::find(axes, digit.dim, &Axis::dim);
    // An axis's top digit is not wrapped, so that an index out of range stays visible as one.
    const bool top = std::ranges::none_of(layout.digits, [&](const Digit& other) {
      return other.dim == digit.dim && other.stride > digit.stride;
    });
    const Expr value = coordinates[axis - axes.begin()] / digit.stride;
    offset = offset + (top ? value : value % digit.count) * place;
    place *= digit.count;
  }
  return offset;
}

std::int64_t swizzle(std::int64_t offset, int swizzle_bytes) {
  return swizzle_bytes == 0 ? offset : offset ^ ((offset >> 3) & (swizzle_bytes - 16));
}

int bank_conflicts(std::span<const std::int64_t> byte_offsets, int access_bytes, int banks) {
  const int words = std::max(1, access_bytes / 4);
  // The hardware serves together as many lanes as could fill the banks once.
  const auto together = static_cast<std::size_t>(banks / words);
  std::size_t worst = 1;
  for (std::size_t first = 0; first < byte_offsets.size(); first += together) {
    std::map<std::int64_t, std::set<std::int64_t>> words_by_bank;
    for (const std::int64_t offset :
         byte_offsets.subspan(first, std::min(together, byte_offsets.size() - first))) {
      for (std::int64_t word = offset / 4; word < offset / 4 + words; ++word)
        words_by_bank[word % banks].insert(word);
    }
    for (const auto& [bank, distinct] : words_by_bank) worst = std::max(worst, distinct.size());
  }
  return static_cast<int>(worst);
}

std::string to_string(const Layout& layout, std::span<const std::string> dim_names) {
  constexpr std::array<const char*, 4> kLevels = {"registers", "lanes", "waves", "offsets"};
  std::string text;
  for (std::size_t i = 0; i < layout.digits.size(); ++i) {
    const Digit& digit = layout.digits[i];
    if (i == 0 || layout.digits[i - 1].level != digit.level) {
      text += fmt::format("{}{}", i == 0 ? "" : "; ", kLevels[static_cast<std::size_t>(digit.level)]);
    }
    if (digit.dim == kCopy || digit.dim == kPartial) {
      text += fmt::format(" {}:{}", digit.count, digit.dim == kCopy ? "copy" : "partial");
    } else {
      const bool named = digit.dim >= 0 && static_cast<std::size_t>(digit.dim) < dim_names.size();
      text += fmt::format(" {}:{}*{}", digit.count, named ? dim_names[digit.dim] : "_", digit.stride);
    }
  }
  if (layout.swizzle_bytes != 0) text += fmt::format("; swizzle {}", layout.swizzle_bytes);
  return text;
}

}  // namespace swell::layout
