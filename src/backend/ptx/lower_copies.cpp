// Rings as pairs of `mbarrier`s, and copies as TMA and bulk copies.
#include <algorithm>
#include <numeric>

#include "backend/ptx/lower.h"
#include "passes/box.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;
using ir::ValueId;
using passes::ThreadBuilder;

constexpr int kSignalBytes = 8;

/// Each is a block of ThreadBuilder::cursors, with an entry for every ring.
enum class Cursor : std::uint8_t { taken_slot, taken_phase, previous_slot, filled_slot, filled_phase };

class RingCode {
 public:
  RingCode(ThreadBuilder& builder, int number)
      : builder_(builder), function_(builder.function()), number_(number), ring_(function_.rings[number]) {}

  void acquire(const Expr& bytes) {
    advance(Cursor::filled_slot, Cursor::filled_phase);
    const Expr slot = at(Cursor::filled_slot);
    builder_.add({.code = Opcode::mbarrier_wait,
                  .indices = {empty(slot), at(Cursor::filled_phase)},
                  .guards = filler()});
    add_once({.code = Opcode::mbarrier_expect, .indices = {full(slot), bytes}});
  }

  /// Waits until every reader, in any workgroup, has released every slot.
  void drain() {
    const int first = ring_.by_producer ? function_.grid.waves * function_.grid.teams : 0;
    const Expr wave = builder_.hardware(ir::Hardware::wave, function_.grid.all_waves());
    for (int slot = 0; slot < ring_.slots; ++slot) {
      advance(Cursor::filled_slot, Cursor::filled_phase);
      builder_.add({.code = Opcode::mbarrier_wait,
                    .indices = {empty(at(Cursor::filled_slot)), at(Cursor::filled_phase)},
                    .guards = {wave - first, first - wave}});
    }
  }

  void take() {
    cursor(Cursor::previous_slot) = cursor(Cursor::taken_slot);
    advance(Cursor::taken_slot, Cursor::taken_phase);
  }

  void wait() {
    builder_.add(
        {.code = Opcode::mbarrier_wait, .indices = {full(at(Cursor::taken_slot)), at(Cursor::taken_phase)}});
  }

  /// One lane of each wave tells every workgroup that fills the slot.
  void release(bool previous, std::vector<Expr> guards) {
    ir::Op arrive{.code = Opcode::mbarrier_arrive,
                  .indices = {empty(at(previous ? Cursor::previous_slot : Cursor::taken_slot))},
                  .guards = std::move(guards)};
    arrive.guards.push_back(fillers() - 1 - builder_.lane());
    if (ring_.multicast) arrive.indices.push_back(builder_.lane());
    builder_.add({Opcode::warp_sync});
    builder_.add(std::move(arrive));
  }

  /// Appends the code that one lane runs first.
  void initialize(ValueId elected) {
    const auto readers = static_cast<std::uint64_t>(function_.grid.waves) * fillers();
    for (int slot = 0; slot < ring_.slots; ++slot) {
      builder_.add({Opcode::mbarrier_init, {}, {full(slot)}, ir::Bits{1}, {}, elected});
      builder_.add({Opcode::mbarrier_init, {}, {empty(slot)}, ir::Bits{readers}, {}, elected});
    }
  }

  Expr at(Cursor which) { return function_.symbol(cursor(which)); }
  Expr full(const Expr& slot) const { return slot * kSignalBytes + ring_.signal_offset_bytes; }

  /// Appends an operation for one lane of the wave that fills the ring.
  void add_once(ir::Op op) {
    std::ranges::copy(filler(), std::back_inserter(op.guards));
    op.mask = builder_.add({Opcode::elect}, {Scalar::boolean});
    builder_.add(std::move(op));
  }

 private:
  ValueId& cursor(Cursor which) {
    return builder_.cursors[static_cast<std::size_t>(which) * function_.rings.size() + number_];
  }
  Expr empty(const Expr& slot) const { return full(slot + ring_.slots); }
  int fillers() const { return ring_.multicast ? function_.grid.cluster : 1; }
  std::vector<Expr> filler() const {
    return ring_.by_producer ? std::vector<Expr>() : std::vector{-builder_.wave()};
  }

  void advance(Cursor slot, Cursor phase) {
    const ValueId wraps = builder_.test({at(slot) - (ring_.slots - 1)});
    const ValueId next = builder_.index(at(slot) + 1),
                  flipped = builder_.compute(Opcode::bit_xor, {cursor(phase), builder_.index(1)});
    cursor(slot) =
        builder_.add({Opcode::select, {wraps, builder_.index(0), next}}, {Scalar::i32}, {0, ring_.slots - 1});
    cursor(phase) = builder_.add({Opcode::select, {wraps, flipped, cursor(phase)}}, {Scalar::i32}, {0, 1});
  }

  ThreadBuilder& builder_;
  ir::Function& function_;
  int number_;
  ir::Ring ring_;
};

/// The copy as a transfer, with its indices for global memory: an address, or coordinates in a tensor map.
ir::Op transfer_of(ThreadBuilder& builder, const ir::Op& op) {
  ir::Function& function = builder.function();
  const auto& copy = op.get<ir::Copy>();
  const ir::Buffer& buffer = function.buffers[copy.buffer];
  const std::vector<Expr> origin = builder.at(op.indices);
  ir::Transfer transfer{copy.buffer, -1,
                        std::accumulate(copy.box.begin(), copy.box.end(),
                                        std::int64_t{byte_size(buffer.element)}, std::multiplies()),
                        copy.multicast, copy.non_temporal};
  if (copy.contiguous)
    return {Opcode::bulk_load, {}, {builder.global_address(copy.buffer, origin)}, transfer};

  ir::Op lowered{op.code == Opcode::copy_in ? Opcode::tensor_load : Opcode::tensor_store};
  ir::TensorMap map{.buffer = copy.buffer,
                    .swizzle_bytes = function.type(op.operands.front()).layout.swizzle_bytes};
  const std::vector<std::size_t> order = passes::array_order(buffer);
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (copy.shortening && copy.shortening->axis == *axis)
      map.shortening = {map.box.size(), copy.shortening->extent};
    map.shape.push_back(buffer.shape[*axis]);
    map.strides.push_back(buffer.strides[*axis]);
    map.box.push_back(copy.box[*axis]);
    map.steps.push_back(copy.steps[*axis]);
    lowered.indices.push_back(origin[*axis]);
  }
  std::vector<ir::TensorMap>& maps = function.tensor_maps;
  transfer.map = static_cast<int>(std::ranges::find(maps, map) - maps.begin());
  if (transfer.map == std::ssize(maps)) maps.push_back(std::move(map));
  lowered.attribute = transfer;
  return lowered;
}

Expr shared_side(ThreadBuilder& builder, const ir::Op& op, const Expr& slot) {
  const ValueId array = op.operands.front();
  return builder.array_address(array, slot) +
         builder.at(op.indices.back()) * byte_size(builder.function().type(array).element);
}

void lower_copy_in(ThreadBuilder& builder, const ir::Op& op) {
  RingCode ring(builder, builder.ring_of(op.operands.front()));
  const Expr slot = ring.at(Cursor::filled_slot);
  ir::Op transfer = transfer_of(builder, op);
  transfer.indices.insert(transfer.indices.begin(), {shared_side(builder, op, slot), ring.full(slot)});
  transfer.guards = builder.at(op.guards);
  ring.add_once(std::move(transfer));
}

void lower_copy_out(ThreadBuilder& builder, const ir::Op& op) {
  ir::Op transfer = transfer_of(builder, op);
  transfer.indices.insert(transfer.indices.begin(), shared_side(builder, op, builder.team()));
  transfer.guards = builder.at(op.guards);
  transfer.guards.push_back(-builder.wave());
  transfer.mask = builder.add({Opcode::elect}, {Scalar::boolean});
  builder.add(transfer);
  builder.add({.code = Opcode::store_commit, .guards = transfer.guards, .mask = transfer.mask});
}

}  // namespace

void open_rings(ThreadBuilder& builder) {
  const ir::Function& function = builder.function();
  if (function.rings.empty()) return;
  // Cursors start one before the first slot. A wait for phase 1 of a new `mbarrier` passes, so slots start
  // empty.
  for (const Cursor which : {Cursor::taken_slot, Cursor::taken_phase, Cursor::previous_slot,
                             Cursor::filled_slot, Cursor::filled_phase}) {
    for (const ir::Ring& ring : function.rings) {
      const int last = which == Cursor::taken_phase || which == Cursor::filled_phase ? 1 : ring.slots - 1;
      const ir::Bits start{static_cast<std::uint64_t>(which == Cursor::filled_phase ? 0 : last)};
      builder.cursors.push_back(
          builder.add({.code = Opcode::constant, .attribute = start}, {Scalar::i32}, {0, last}));
    }
  }
  std::vector<ir::Op> setup;
  std::vector<ir::Op>& outer = builder.redirect(setup);
  const ValueId elected = builder.add({Opcode::elect}, {Scalar::boolean});
  for (int ring = 0; ring < std::ssize(function.rings); ++ring) RingCode(builder, ring).initialize(elected);
  builder.add({Opcode::proxy_fence});
  builder.redirect(outer);
  builder.branch(builder.test({-builder.wave(), -builder.team()}), std::move(setup));
  if (std::ranges::any_of(function.rings, &ir::Ring::multicast)) {
    builder.add({.code = Opcode::cluster_barrier, .attribute = ir::Bits{kOnlySignals}});
  } else {
    builder.add({.code = Opcode::barrier, .attribute = ir::Barrier{0, function.grid.all_waves()}});
  }
}

void close_rings(ThreadBuilder& builder) {
  for (int ring = 0; ring < std::ssize(builder.function().rings); ++ring) {
    if (builder.function().rings[ring].multicast) RingCode(builder, ring).drain();
  }
}

bool lower_copy(ThreadBuilder& builder, const ir::Op& op) {
  const auto ring = [&] { return RingCode(builder, op.get<ir::RingUse>().ring); };
  switch (op.code) {
    case Opcode::acquire:
      ring().acquire(op.get<ir::RingUse>().bytes - (op.indices.empty() ? 0 : builder.at(op.indices.front())));
      break;
    case Opcode::take: ring().take(); break;
    case Opcode::wait_copy_in: ring().wait(); break;
    case Opcode::release: ring().release(op.get<ir::RingUse>().previous, builder.at(op.guards)); break;
    case Opcode::copy_in: lower_copy_in(builder, op); break;
    case Opcode::copy_out: lower_copy_out(builder, op); break;
    case Opcode::wait_copy_out: builder.add({.code = Opcode::store_wait, .attribute = ir::Pending{0}}); break;
    default: return false;
  }
  return true;
}

}  // namespace swell::backend::ptx
