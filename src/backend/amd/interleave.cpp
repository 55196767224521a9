#include <algorithm>
#include <array>
#include <tuple>

#include "backend/amd/lower.h"
#include "ir/reorder.h"
#include "support/error.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;

// The products that are issued while a read of shared memory is on its way, and a few more, so that one
// wait covers several reads.
constexpr std::int64_t kReadLead = 10;

bool can_move(const ir::Op& op) {
  return op.code == Opcode::direct_load || op.code == Opcode::mfma ||
         (op.code == Opcode::load && !op.get<ir::Access>().is_volatile);
}

/// Orders one block, a run of movable operations at a time.
class Interleaver {
 public:
  Interleaver(ir::Block& block, const lang::Directives& schedule) : block_(block), schedule_(schedule) {}

  void run() {
    std::vector<std::size_t> run;
    for (std::size_t position = 0, count = block_.ops.size(); position < count; ++position) {
      if (ir::info(block_.ops[position].code).effect <= ir::OpcodeInfo::Effect::pure) continue;
      if (can_move(block_.ops[position])) {
        run.push_back(position);
      } else {
        order_run(std::exchange(run, {}));
        anchors_.push_back(position);
      }
    }
    order_run(run);
    ensure(!ir::reorder(block_, anchors_), "interleaving broke a dependence");
  }

 private:
  void add(ir::Op op) {
    anchors_.push_back(block_.ops.size());
    block_.ops.push_back(std::move(op));
  }

  /// For each operation of the run, the first of its products that needs it; nothing if one depends on a
  /// product, or an access on another.
  std::optional<std::vector<std::int64_t>> first_needs(const std::vector<std::size_t>& run,
                                                       std::int64_t products) const {
    std::unordered_map<ir::ValueId, std::int64_t> need;
    std::vector<std::int64_t> needs(run.size(), products);
    ir::ValueSet addresses;
    auto member = std::ssize(run) - 1;
    for (std::size_t position = run.back() + 1, product = products; position-- > run.front();) {
      const ir::Op& op = block_.ops[position];
      std::int64_t own = op.results.empty() || !need.contains(op.result()) ? products : need[op.result()];
      const bool is_member = position == run[member],
                 feeds_access = !op.results.empty() && addresses.contains(op.result());
      if (is_member && feeds_access) return std::nullopt;
      if (op.code == Opcode::mfma) own = static_cast<std::int64_t>(--product);
      if (is_member) needs[member--] = own;
      ir::for_each_use(op, [&](ir::ValueId used) {
        need[used] = std::min(need.try_emplace(used, own).first->second, own);
        if (feeds_access || (is_member && op.code != Opcode::mfma)) addresses.insert(used);
      });
    }
    return needs;
  }

  /// Before which product each operation goes. Reads that these products need come just in time. The others
  /// come at the schedule's rate, or are spread over the first three quarters, so that they have landed when
  /// the phase ends.
  std::vector<std::int64_t> places_of(const std::vector<std::size_t>& run, std::vector<std::int64_t> needs,
                                      std::int64_t products) const {
    const auto is_global = [&](std::size_t i) {
      return block_.ops[run[i]].get<ir::Access>().buffer != ir::kSharedMemory;
    };
    std::array<std::vector<std::size_t>, 2> spread;
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (block_.ops[run[i]].code == Opcode::mfma) continue;
      if (needs[i] == products) spread[is_global(i) ? 1 : 0].push_back(i);
      needs[i] = is_global(i) ? 0 : std::max<std::int64_t>(0, needs[i] - kReadLead);
    }
    for (const std::vector<std::size_t>& kind : spread) {
      const std::optional<Ratio>& ratio = schedule_.ratio;
      for (std::int64_t i = 0; i < std::ssize(kind); ++i) {
        needs[kind[i]] =
            1 + (ratio ? i / (is_global(kind[i]) ? ratio->global : ratio->shared) * ratio->products
                       : i * (products * 3 / 4) / std::ssize(kind));
      }
    }
    return needs;
  }

  void order_run(const std::vector<std::size_t>& run) {
    const auto is_product = [&](std::size_t position) { return block_.ops[position].code == Opcode::mfma; };
    const std::int64_t products = std::ranges::count_if(run, is_product);
    const auto needs = products > 0 && schedule_.interleave ? first_needs(run, products) : std::nullopt;
    std::vector<std::tuple<std::int64_t, bool, std::size_t>> order;
    const std::vector<std::int64_t> places =
        needs ? places_of(run, *needs, products) : std::vector<std::int64_t>(run.size());
    order.reserve(run.size());
    for (std::size_t i = 0; i < run.size(); ++i)
      order.emplace_back(places[i], needs && is_product(run[i]), run[i]);
    std::ranges::sort(order);
    std::int64_t done = 0;
    for (const auto& [place, product, position] : order) {
      const bool multiplies = is_product(position);
      if (multiplies && done++ == 0 && schedule_.prioritize_products)
        add({.code = Opcode::set_priority, .attribute = ir::Bits{1}});
      anchors_.push_back(position);
      if (multiplies && done == products && schedule_.prioritize_products)
        add({.code = Opcode::set_priority, .attribute = ir::Bits{0}});
      if (needs && multiplies) add({Opcode::phase});
    }
  }

  ir::Block& block_;
  const lang::Directives& schedule_;
  std::vector<std::size_t> anchors_;
};

}  // namespace

void interleave(ir::Function& function, const lang::Directives& schedule) {
  if (!schedule.interleave && !schedule.prioritize_products) return;
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op*) { Interleaver(block, schedule).run(); });
}

}  // namespace swell::backend::amd
