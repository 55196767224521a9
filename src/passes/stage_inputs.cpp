#include "passes/stage_inputs.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/box.h"
#include "passes/facts.h"
#include "passes/pieces.h"
#include "passes/plan_copies.h"
#include "passes/staging.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// A box, and the reads of one block that it serves.
struct Fetch {
  Box box;
  /// The ring that it asks for.
  ir::Ring ring;
  int piece = 0;
  std::vector<std::size_t> reads;
};

/// The copies that one slot of a ring receives, and where in the block they start.
struct Batch {
  std::size_t position;
  int ring;
  std::vector<ir::Op> copies;
};

class Stager {
 public:
  Stager(ir::Function& function, const lang::Directives& schedule, const target::Target& target)
      : function_(function),
        schedule_(schedule),
        engine_(target.copy_engine),
        iotas_(ir::local_positions(function)) {
    ir::ValueSet sources;
    ir::walk(function.body, [&](const ir::Op& op) {
      if (op.code == Opcode::tile_index && op.get<ir::Along>().cluster > 1) {
        cluster_ = {function.grid.cluster, function.symbol(op.result()) % function.grid.cluster};
        sources.insert(op.result());
      } else if (op.code == Opcode::atomic_add ||
                 (op.code == Opcode::load && !ir::is_repeatable(function, op))) {
        sources.insert(op.result());
      }
    });
    by_rank_ = ir::dependents(function.body, sources);
  }

  void run() {
    for_each_block_with_facts(function_,
                              [this](ir::Block& block, const ir::Op* parent, std::span<const Expr> facts) {
                                stage_block(block, parent, facts);
                              });
    function_.body.ops.insert(function_.body.ops.begin(), arrays_.begin(), arrays_.end());
  }

 private:
  void note(const ir::Op& read, const Obstacle& obstacle) {
    function_.note(read.location,
                   fmt::format("{} is read with plain loads, not staged, because {}",
                               function_.buffers[read.get<ir::Access>().buffer].name, obstacle));
  }

  ir::Ring ring_for(const ir::Access& read, const lang::Directive<Staging>& stage) const {
    const Staging& staging = stage.value;
    const std::string& name = staged_name(function_, schedule_, read.buffer);
    const Place reading = place_of(function_, schedule_, Work::Kind::read, name, read.piece);
    return {.slots = staging.slots != 0 ? staging.slots : staging.ahead + 1,
            .by_producer = staging.by == Role::producer,
            .ahead = staging.ahead,
            .read_ahead = reading.ahead,
            .copy_phase = place_of(function_, schedule_, Work::Kind::copy, name, read.piece).phase,
            .read_phase = reading.phase,
            .name = name,
            .location = stage.location};
  }

  std::vector<Fetch> find_fetches(const ir::Block& block) {
    std::vector<Fetch> fetches;
    for (std::size_t position = 0; position < block.ops.size(); ++position) {
      const ir::Op& op = block.ops[position];
      const auto* stage = op.code == Opcode::load ? staging_of(schedule_, function_, op) : nullptr;
      if (stage == nullptr || stage->value.into != Memory::shared ||
          !function_.is_read_only(op.get<ir::Access>().buffer) || op.get<ir::Access>().hoisted) {
        continue;
      }
      const auto box = box_of(function_, op, iotas_, engine_);
      if (const auto* obstacle = std::get_if<Obstacle>(&box)) {
        note(op, *obstacle);
        continue;
      }
      const auto other = std::ranges::find_if(fetches, [&](const Fetch& fetch) {
        return fetch.piece == op.get<ir::Access>().piece && merge(fetch.box, std::get<Box>(box)).has_value();
      });
      if (other == fetches.end()) {
        fetches.push_back({std::get<Box>(box),
                           ring_for(op.get<ir::Access>(), *stage),
                           op.get<ir::Access>().piece,
                           {position}});
      } else {
        other->box = *merge(other->box, std::get<Box>(box));
        other->reads.push_back(position);
      }
    }
    return fetches;
  }

  /// The batch that a fetch joins: one staged alike, before which its origin is known.
  Batch& batch_for(std::vector<Batch>& batches, const Fetch& fetch, const ir::Block& block,
                   const ir::Op* parent) {
    ir::Ring wanted = fetch.ring;
    if (!wanted.by_producer && (parent == nullptr || parent->code != Opcode::loop)) wanted.slots = 1;
    const auto timing = [](const ir::Ring& ring) {
      return std::tuple(ring.slots, ring.by_producer, ring.ahead, ring.read_ahead, ring.copy_phase,
                        ring.read_phase);
    };
    for (Batch& batch : batches) {
      ir::ValueSet later;
      for (const ir::Op& op : std::span(block.ops).subspan(batch.position))
        later.insert(op.results.begin(), op.results.end());
      // What a deferred product reads is taken a step after what the product before it reads.
      const bool apart =
          schedule_.defer_products &&
          std::ranges::any_of(std::span(block.ops).first(fetch.reads.front()).subspan(batch.position),
                              [](const ir::Op& op) { return op.code == Opcode::mma; });
      const bool alike = !apart && timing(function_.rings[batch.ring]) == timing(wanted);
      if (alike && !ir::uses_any({.indices = fetch.box.origin}, later)) return batch;
    }
    // The parts of a peeled loop have the same reads, and so share a ring.
    const int site = block.ops[fetch.reads.front()].get<ir::Access>().site;
    const auto [entry, is_new] = rings_.try_emplace(site, static_cast<int>(function_.rings.size()));
    if (is_new) function_.rings.push_back(wanted);
    return batches.emplace_back(Batch{fetch.reads.front(), entry->second});
  }

  ir::ValueId array_for(int ring, const ir::Type& type, const ir::Op& read, const ir::Copy& copy) {
    const auto key = std::pair(ring, read.get<ir::Access>().site);
    const auto [first, last] = arrays_by_site_.equal_range(key);
    const auto known =
        std::find_if(first, last, [&](const auto& entry) { return function_.type(entry.second) == type; });
    if (known != last) return known->second;
    // The lanes that a last instruction has too many write zeros after the array.
    const std::int64_t written =
        std::int64_t{copy.instructions} * copy.lane_bytes * function_.grid.waves * function_.grid.lanes;
    const ir::ValueId array =
        ir::Builder(function_, arrays_, read.location)
            .add({.code = Opcode::allocate, .attribute = ir::Placement{ring, 0, written}}, type);
    function_.values[array].name = function_.buffers[read.get<ir::Access>().buffer].name;
    arrays_by_site_.emplace(key, array);
    return array;
  }

  void stage_block(ir::Block& block, const ir::Op* parent, std::span<const Expr> facts) {
    // Workgroups can fetch for each other only where they take the same path.
    const bool in_step = parent == nullptr || (together_.contains(parent) && !controls_by_rank(*parent));
    std::vector<Batch> batches;
    for (const Fetch& fetch : find_fetches(block)) {
      const ir::Op first = block.ops[fetch.reads.front()];
      const ir::Type type = array_type(function_, fetch.box, first, iotas_);
      const bool shares = in_step && !ir::uses_any({.indices = fetch.box.origin}, by_rank_);
      auto plan = plan_copies(function_, fetch.box, type, shares ? cluster_ : Sharing{}, facts, engine_);
      if (std::holds_alternative<Obstacle>(plan))
        plan = plan_copies(function_, fetch.box, type, {}, facts, engine_);
      if (const auto* obstacle = std::get_if<Obstacle>(&plan)) {
        note(first, *obstacle);
        continue;
      }
      Batch& batch = batch_for(batches, fetch, block, parent);
      const ir::ValueId array =
          array_for(batch.ring, type, first, std::get<std::vector<ir::Op>>(plan).front().get<ir::Copy>());
      for (ir::Op& copy : std::get<std::vector<ir::Op>>(plan)) {
        copy.get<ir::Copy>().non_temporal = first.get<ir::Access>().non_temporal ||
                                            staging_of(schedule_, function_, first)->value.non_temporal;
        function_.rings[batch.ring].multicast |= copy.get<ir::Copy>().multicast;
        batch.copies.push_back({Opcode::copy_in,
                                {array},
                                copy.indices,
                                copy.attribute,
                                {},
                                ir::kNoValue,
                                {},
                                {},
                                first.location});
      }
      for (const std::size_t position : fetch.reads) {
        ir::Op& read = block.ops[position];
        read.indices = local_indices(function_, fetch.box, type, read, iotas_);
        read.operands = {array};
        read.guards.clear();
        const ir::Access global = read.get<ir::Access>();
        read.attribute = ir::Access{.site = global.site, .piece = global.piece, .staged_from = global.buffer};
      }
    }
    for (auto batch = batches.rbegin(); batch != batches.rend(); ++batch) {
      batch->copies.push_back({.code = Opcode::take,
                               .attribute = ir::RingUse{batch->ring},
                               .location = batch->copies.front().location});
      block.ops.insert(block.ops.begin() + static_cast<std::ptrdiff_t>(batch->position),
                       batch->copies.begin(), batch->copies.end());
    }
    for (const ir::Op& op : block.ops) {
      if (in_step && !op.regions.empty()) together_.insert(&op);
    }
  }

  bool controls_by_rank(const ir::Op& op) const {
    if (op.code == Opcode::loop && op.get<ir::Loop>().is_conditional) return true;
    return op.code == Opcode::loop ? ir::uses_any({.indices = op.indices}, by_rank_)
                                   : ir::uses_any(op, by_rank_);
  }

  ir::Function& function_;
  const lang::Directives& schedule_;
  const target::CopyEngine& engine_;
  std::vector<Expr> iotas_;
  Sharing cluster_;
  /// What may differ between the workgroups of a cluster, and the loops and branches that all of them reach.
  ir::ValueSet by_rank_;
  std::unordered_set<const ir::Op*> together_;
  std::map<int, int> rings_;
  std::multimap<std::pair<int, int>, ir::ValueId> arrays_by_site_;
  std::vector<ir::Op> arrays_;
};

}  // namespace

void stage_inputs(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  Stager(function, schedule, target).run();
}

}  // namespace swell::passes
