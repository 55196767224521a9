#include "ir/reorder.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "ir/walk.h"

namespace swell::ir {

std::optional<Dependence> reorder(Block& block, std::span<const std::size_t> anchors) {
  const std::size_t last = anchors.size();
  std::vector<std::size_t> rank(block.ops.size(), last);
  for (std::size_t i = 0; i < anchors.size(); ++i) rank[anchors[i]] = i;
  std::unordered_map<ValueId, std::size_t> first_need;
  std::vector<std::tuple<std::size_t, bool, std::size_t>> order;
  for (std::size_t position = block.ops.size(); position-- > 0;) {
    const Op& op = block.ops[position];
    const bool is_anchor = rank[position] != last;
    std::size_t need = last;
    for (const ValueId result : op.results)
      need = std::min(need, first_need.try_emplace(result, last).first->second);
    if (is_anchor && need < rank[position]) return Dependence{position, anchors[need]};
    const std::size_t place = is_anchor ? rank[position] : need;
    order.emplace_back(place, is_anchor, position);
    walk(op, [&](const Op& inner) {
      for_each_use(inner, [&](ValueId used) {
        std::size_t& first = first_need.try_emplace(used, place).first->second;
        first = std::min(first, place);
      });
    });
  }
  std::ranges::sort(order);
  std::vector<Op> old = std::exchange(block.ops, {});
  for (const auto& [place, is_anchor, position] : order) block.ops.push_back(std::move(old[position]));
  return std::nullopt;
}

}  // namespace swell::ir
