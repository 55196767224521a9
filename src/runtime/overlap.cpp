#include "runtime/overlap.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "runtime/views.h"
#include "support/sizes.h"

namespace swell::runtime {
namespace {

constexpr int kSearchSteps = 1 << 20;

/// A distance that can be gone up to `most` times.
struct Step {
  std::int64_t distance, most;
};

void add_axes(std::vector<Step>& steps, const ArrayView& view) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1)
      steps.push_back({view.strides[axis] * byte_size(view.type), view.shape[axis] - 1});
  }
}

/// Whether steps of positive distances, longest first, can add up to `total`.
bool search(std::span<const Step> steps, std::int64_t total, int& budget) {
  if (steps.empty()) return total == 0;
  std::int64_t reach = 0;
  std::int64_t divisor = 0;
  for (const Step& step : steps.subspan(1)) {
    reach += step.distance * step.most;
    divisor = std::gcd(divisor, step.distance);
  }
  const auto [distance, most] = steps.front();
  if (total % std::gcd(divisor, distance) != 0) return false;
  const std::int64_t fewest = ceil_div(std::max<std::int64_t>(total - reach, 0), distance);
  for (std::int64_t count = fewest; count <= std::min(most, total / distance); ++count) {
    --budget;
    if (budget < 0 || search(steps.subspan(1), total - count * distance, budget)) return true;
  }
  return false;
}

bool can_add_up(std::vector<Step> steps, std::int64_t total) {
  if (total < 0) return false;
  std::erase_if(steps, [](const Step& step) { return step.distance == 0; });
  std::ranges::sort(steps, {}, &Step::distance);
  // A step that the one before it reaches without a gap only extends that one.
  std::vector<Step> merged;
  for (const Step& step : steps) {
    if (!merged.empty() && step.distance % merged.back().distance == 0 &&
        step.distance / merged.back().distance <= merged.back().most + 1) {
      merged.back().most += step.distance / merged.back().distance * step.most;
    } else {
      merged.push_back(step);
    }
  }
  std::ranges::reverse(merged);
  int budget = kSearchSteps;
  return search(merged, total, budget);
}

}  // namespace

bool overlaps_itself(const ArrayView& view) {
  if (is_empty(view)) return false;
  std::vector<Step> axes;
  add_axes(axes, view);
  std::ranges::sort(axes, {}, &Step::distance);
  // Two elements meet if steps forward along one axis are undone by steps either way along the shorter ones.
  std::vector<Step> either_way;
  std::int64_t reach = 0;
  for (const Step& axis : axes) {
    either_way.push_back({axis.distance, axis.most - 1});
    if (can_add_up(either_way, reach - axis.distance)) return true;
    either_way.back().most = 2 * axis.most;
    reach += axis.distance * axis.most;
  }
  return false;
}

bool overlap(const ArrayView& a, const ArrayView& b) {
  if (is_empty(a) || is_empty(b)) return false;
  const ByteRange first = bytes_of(a);
  const ByteRange second = bytes_of(b);
  if (first.end <= second.begin || second.end <= first.begin) return false;
  // They meet if steps forward from a's first byte and steps back from b's last cover the distance between.
  std::vector<Step> steps = {{1, byte_size(a.type) + byte_size(b.type) - 2}};
  add_axes(steps, a);
  add_axes(steps, b);
  return can_add_up(std::move(steps), second.end - 1 - first.begin);
}

}  // namespace swell::runtime
