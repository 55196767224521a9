#pragma once

#include <cstdint>
#include <string_view>

namespace swell::ir {

/// The three levels of the one IR.
enum class Level : std::uint8_t { tile, distributed, thread };

/// Below, "(a, b)" are an operation's operands, "[i]" its indices and "{T}" its attribute.
/// Integers wrap. Each float operation rounds once, to nearest even, and keeps subnormals.
enum class Opcode : std::uint8_t {
  // Every level. Operands broadcast along the result's dimensions that they lack.

  constant,  ///< {Bits}, in every element.
  index,     ///< [i] as an integer of the result's type.
  test,      ///< True where every index is >= 0.
  add,
  subtract,
  multiply,
  divide,     ///< Integers round toward zero, and give 0 for a divisor of 0.
  remainder,  ///< Of integers: a - divide(a, b) * b.
  minimum,    ///< NaN if either operand is; -0 is less than +0.
  maximum,
  bit_and,  ///< These three also take booleans.
  bit_or,
  bit_xor,
  shift_left,   ///< By an unsigned amount. The type's width or more shifts everything out.
  shift_right,  ///< Arithmetic for signed types.
  equal,
  not_equal,  ///< True for NaN, as the other comparisons are not.
  less,
  less_equal,
  negate,
  absolute,
  square_root,
  exp2,          ///< These four take f32, and are approximate on a GPU.
  exp2_normal,   ///< Zero where the result would be subnormal.
  log2,          ///<
  reciprocal,    ///<
  multiply_add,  ///< (a, b, c) a * b + c in f32. It may end a short sum, so it keeps its place.
  /// (low, high, selectors) All u32. Byte i is the one of the first two's eight that nibble i, below 8,
  /// names.
  permute_bytes,
  select,   ///< (condition, if_true, if_false)
  cast,     ///< A float becomes an integer toward zero, saturating, and NaN gives 0. Booleans are 0 and 1.
  bitcast,  ///< The same bits as another type of the same size.

  /// Tile levels: (memory) [one for each axis of the memory] {Access}. Elements that are off read as zero.
  /// Thread level: () [byte address] {Access}, aligned to the size of the value.
  load,
  /// As `load`, with the value as the last operand. At the tile levels the value has every dimension of the
  /// access. Elements that are off are not written.
  store,
  /// As `store`. Gives the earlier contents, and zero where it is off. In thread IR a global one may have no
  /// result, and may then add a pair of 16-bit floats.
  atomic_add,
  /// (initial values) [begin, end, step] {Loop}. The region's arguments are the counter and the carried
  /// values.
  /// Until it is peeled, a loop whose last tile may be ragged has a fourth index: its length in elements.
  loop,
  /// (scalar condition). Two regions, for true and false. In thread IR a wave's lanes agree on the condition.
  branch,
  /// (values) Ends each region of a loop or branch.
  yield,

  // Tile and distributed IR.

  iota,        ///< Each element's coordinate inside the tile, along the result's one axis.
  tile_size,   ///< {Along} Only until tile sizes are known.
  tile_index,  ///< {Along} Which tile of a grid dimension the workgroup has.
  broadcast,   ///< (value) with the result's axes.
  /// (value, f32 factor) Their product in f32. `mma` takes the two apart instead: it sums the values'
  /// products, multiplies the sum by the factors, a's first, and adds the accumulator.
  scaled,
  /// (bf16 value, data) or (bf16 value, data, E8M0 scale bytes) [position along the blocks] The value, which
  /// was
  /// computed from the narrow data. A matrix instruction may take those in its place. Bytes of data hold two
  /// FP4 codes, and then the value is a quarter of the number.
  widened,
  /// (value) [count] {Reduce} Combines the first `count` elements along a dimension, clamped to [0, extent].
  /// None gives the identity.
  reduce,
  /// (a, b, f32 accumulator) [count] {Product} The accumulator plus the sum of a * b over the first `count`
  /// elements of the one dimension that the accumulator lacks. In distributed IR a and b may be shared
  /// arrays.
  /// Once instructions are chosen, a and b may be narrow data followed by their scales, each along a coarser
  /// dimension of its own.
  mma,
  /// [shape and padding, until resolved] {Placement} A shared array that nothing has written.
  allocate,
  /// (shared array) [byte offset, then as `allocate`] Its bytes as another array.
  view,

  /// (sums) [part, parts, the first part's slot, counter] {Join} Adds those of the workgroups that share a
  /// tile.
  /// Gives the totals, then whether this workgroup is the one that has them.
  join,
  /// (value) [keys] {Bits: an index into Function::probes} Tells the host of the elements that are on. Once
  /// probes are placed: (the value's words) [the element's number, then the keys that ir::Probe lists].
  record,

  // Distributed IR.

  convert,  ///< (value) {Reduce} In the result's layout, with partial results combined.
  /// (shared) [the box's origin in the buffer, then its offset in the array] {Copy}
  /// Starts to fill the slot that `acquire` took, with zeros outside the buffer.
  copy_in,
  copy_out,  ///< As `copy_in`. Starts to write the part of the box that lies inside the buffer.
  /// [the bytes that guards keep its copies from bringing, if any] {RingUse}
  /// Waits until the ring's next slot is free.
  acquire,
  take,           ///< {RingUse} From here on, the ring's arrays mean its next slot.
  wait_copy_in,   ///< {RingUse} Waits until the taken slot is full.
  release,        ///< {RingUse} The wave is done with the slot.
  wait_copy_out,  ///< Waits until every `copy_out` has read its source.
  drain,          ///< {RingUse} Waits for the copies into slots that were never taken, and frees those.

  // Distributed and thread IR.

  /// {Pending} Waits until at most that many of the wave's copy instructions are unfinished.
  wait_copies,
  /// Ends a phase of a step. Nothing is moved across it.
  phase,
  hardware,  ///< {Hardware} As an i32.
  /// {Pending} Waits until the wave has at most that many groups of products in flight.
  wait_products,
  /// [team, if any] {Barrier} Waits for `waves` waves of the workgroup, the first or the team's, and orders
  /// their
  /// memory accesses.
  barrier,
  /// (x, y) {Bits: 16 or 32} Words, as a pair. A lane with that bit in its number gives its x for the y of
  /// the
  /// lane without. In distributed IR: (tile) [how many registers lie from each x to its y].
  swap_lanes,

  // Thread IR.

  pack,     ///< (elements) as a vector, or four bytes as a u32.
  extract,  ///< (vector) {Bits: position}
  shuffle,  ///< (32-bit value) {Bits: mask} The value of the lane whose number differs by that XOR mask.

  // Thread IR for sm_90a, named as PTX names them. Shared addresses count from the start of the arena.

  elect,            ///< True in one lane of the wave, always the same.
  warp_sync,        ///< Orders the memory accesses of a wave's lanes.
  cluster_barrier,  ///< As `barrier`, for every thread of the cluster that has not exited.
  proxy_fence,      ///< Orders the thread's earlier shared writes before later copies and `wgmma`s.
  set_registers,    ///< {Bits: registers for each thread} All four waves of a warpgroup run it.
  mbarrier_init,    ///< [address] {Bits: arrivals for each phase}
  mbarrier_expect,  ///< [address, bytes] Arrives, and expects that many more bytes in this phase.
  mbarrier_arrive,  ///< [address] or [address, rank of a workgroup in the cluster]
  mbarrier_wait,    ///< [address, parity] Waits until the phase of that parity has completed.
  bulk_load,        ///< [shared address, mbarrier, global address] {Transfer}
  tensor_load,      ///< [shared address, mbarrier, coordinates as in the map] {Transfer} Fills in zeros.
  tensor_store,     ///< [shared address, coordinates as in the map] {Transfer} Clips.
  store_commit,     ///< Closes the thread's group of `tensor_store`s.
  store_wait,    ///< {Pending} Waits until at most that many of the thread's groups still read shared memory.
  store_matrix,  ///< (4 x u32) [the lane's row address] {Access} `stmatrix.m8n8.x4.b16`.
  pin,           ///< (vector) Copies it into registers that nothing else writes.
  wgmma_fence,
  /// (accumulator vector) [a, b] or (accumulator vector, 4 x u32 of a) [b] {Wgmma}
  /// The indices are shared addresses in units of 16 bytes.
  wgmma,
  wgmma_commit,

  // Thread IR for AMD's chips. A global access with a `window` has the number of bytes in its buffer as its
  // last
  // operand, and offsets into the buffer for indices: the lane's first, and one that the wave shares last.
  // Outside the buffer it reads zeros and writes nothing.

  direct_load,  ///< [address, the wave's shared address] {Access} Each lane's bytes follow the lane before's.
  mfma,         ///< (accumulator vector, words of a, words of b, and perhaps their scales as words) {Mfma}
  set_priority,  ///< {Bits}
};

/// What all operations with one opcode have in common.
struct OpcodeInfo {
  enum class Effect : std::uint8_t {
    /// A function of its operands, element by element.
    elementwise,
    /// Any other function of its operands and the thread's identity.
    pure,
    /// Must keep its place, but can go if nothing uses its result.
    pinned,
    /// Must stay.
    visible,
  };

  std::string_view name;
  Effect effect;
  Level first_level, last_level;
};

const OpcodeInfo& info(Opcode code);

}  // namespace swell::ir
