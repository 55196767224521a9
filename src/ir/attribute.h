#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "index/expr.h"
#include "ir/opcode.h"
#include "swell/scalar.h"

namespace swell::ir {

/// A constant's bits, zero-extended, or a count.
struct Bits {
  std::uint64_t value = 0;
};

/// A dimension: an index into Function::dimensions.
struct Along {
  int dim = 0;
  /// Of `tile_index`: the workgroups of a cluster along it. On a GPU the last cluster may reach past the end.
  std::int64_t cluster = 1;
};

inline constexpr int kSharedMemory = -1;

/// What an atomic makes of the contents and its value. Only `add` takes 16-bit floats. An f32 `minimum` or
/// `maximum` orders as IEEE 754's totalOrder does, and is gone from thread IR.
enum class Update : std::uint8_t { add, minimum, maximum, bit_and, bit_or, bit_xor, exchange };

struct Access {
  /// An index into Function::buffers, or kSharedMemory.
  int buffer = kSharedMemory;
  /// Happens exactly as written, and sees other workgroups' writes. It takes part in no race.
  bool is_volatile = false;
  bool non_temporal = false;
  /// Every index is the element's own position, so each address is always met by the same place in the tile.
  bool own_position = false;
  /// Only the author's promise keeps it inside its memory.
  bool unchecked = false;
  /// It was moved out of its loop, and so is not worth staging.
  bool hoisted = false;
  /// In thread IR: apply layout::swizzle to the address. 0 once addresses are expanded.
  int swizzle_bytes = 0;
  /// Of `store_matrix`, and of a shared load in which groups of lanes exchange what they read.
  bool transposed = false;
  /// The same for all accesses that come from one access to a tile; these never depend on each other.
  int site = 0;
  /// Which piece of a divided tile it is: see passes::piece_number.
  int piece = 0;
  /// In thread IR: the hardware checks it against the buffer's extent.
  bool window = false;
  /// Of `direct_load`.
  int lane_bytes = 0;
  /// Of a global `atomic_add`: it releases what the workgroup has done before, and acquires what those who
  /// added earlier released, throughout the device.
  bool synchronizes = false;
  /// Of a shared load, if not 0: the rank of the workgroup in the cluster whose memory it reads.
  int peer = 0;
  /// Of a load from a ring: the buffer that was copied there.
  int staged_from = -1;
  /// Of a load: the one piece of a cut product that it serves, or -1.
  int cut = -1;
  /// Of an `atomic_add`: what it does in place of adding.
  Update update = Update::add;
};

struct Loop {
  /// The dimension whose tiles it walks, if any.
  int dim = -1;
  /// The same for the parts into which a loop was peeled.
  int identity = 0;
  /// Whether it is a persistent workgroup's walk over tiles of the grid.
  bool over_grid = false;
  /// Whether it is a ragged last step, which runs at most once.
  bool is_tail = false;
  /// How many steps ahead it fetches at most, where its last steps fetch the last one again.
  int ahead = 0;
  /// Whether half of the waves run it one barrier behind the others.
  bool staggered = false;
  /// How many of the author's steps one turn takes.
  int steps = 1;
  /// Whether it also ends, before a step, where the first value that it carries is false: a scalar boolean.
  bool is_conditional = false;
};

struct Reduce {
  int dim = 0;
  /// `add`, `minimum` or `maximum`.
  Opcode combine = Opcode::add;
};

struct Product {
  /// The dimension summed over.
  int dim = 0;
  /// In distributed IR, where a is the matrix instruction's first operand: the dimensions of its rows and
  /// columns, and which piece of each wave's share of `dim` this operation sums.
  int row_dim = -1, column_dim = -1;
  int piece = 0, pieces = 1;
  /// An index into Target::matrices.
  int instruction = 0;
  /// Which piece of a divided tile its accumulator is.
  int tile_piece = 0;
  /// In a ragged last step: the operands are zero from this element of the tile's sum on.
  std::optional<std::int64_t> most_terms;
};

struct Placement {
  /// The ring of which the array is a slot's part, if any: an index into Function::rings.
  int ring = -1;
  /// In the arena. A ring's array has a copy for each slot, and any other for each team, `pitch_bytes` apart.
  std::int64_t offset_bytes = 0, pitch_bytes = 0;
};

/// A box's outermost axis with more than one element, where only the first `extent` along it are moved. That
/// is in terms of parameters, and at least 1.
struct Shortening {
  std::size_t axis = 0;
  Expr extent;

  bool operator==(const Shortening&) const = default;
};

struct Copy {
  int buffer = 0;
  /// The elements moved, along each of the buffer's axes. In the shared array they lie together.
  std::vector<std::int64_t> box;
  /// They are proved to lie inside the buffer, together and in the array's order.
  bool contiguous = false;
  /// They go to every workgroup of the cluster.
  bool multicast = false;
  /// Where every lane copies: the bytes of one instruction in a lane, and how many instructions fill the
  /// array.
  int lane_bytes = 0, instructions = 0;
  /// Along each axis: whether the box is proved to lie inside the buffer.
  std::vector<bool> inside;
  /// Along each axis: how far apart in the buffer neighbouring elements of the box are.
  std::vector<std::int64_t> steps;
  bool non_temporal = false;
  std::optional<Shortening> shortening;
  /// Of a multicast: the axis along which the workgroups' boxes follow each other, by rank.
  std::size_t shared_axis = 0;
};

struct Join {
  std::int64_t most_parts = 1;
  /// The parts are the workgroups of a cluster, and need no workspace.
  bool in_cluster = false;
};

/// Marks the branch that parts the waves that compute from the producers.
struct Roles {};

struct RingUse {
  int ring = 0;
  /// `release` means the slot before the taken one.
  bool previous = false;
  /// What the copies after an `acquire` bring, those of the cluster's other workgroups included, in terms of
  /// parameters.
  Expr bytes;
};

/// Workgroups, one-dimensional, are numbered so that a cluster's are neighbours.
enum class Hardware : std::uint8_t { lane, wave, workgroup, workgroup_count };

struct Pending {
  int groups = 0;
};

struct Barrier {
  /// A group of waves waits for its turn, or passes it to the next group and goes on. In thread IR the index
  /// is the number of the group whose turn it is to be.
  enum class Turn : std::uint8_t { none, wait, pass };

  int id = 0;
  int waves = 0;
  /// In distributed IR: asynchronous engines read next what threads have written.
  bool publishes = false;
  /// It orders accesses to global memory too.
  bool global = false;
  /// In distributed IR: it is for the whole cluster.
  bool cluster = false;
  Turn turn = Turn::none;
};

struct Transfer {
  int buffer = 0;
  /// An index into Function::tensor_maps, or -1.
  int map = -1;
  std::int64_t bytes = 0;
  /// The same addresses of every workgroup in the cluster receive the data and the signal.
  bool multicast = false;
  bool non_temporal = false;
};

/// The constant fields of a `wgmma` matrix descriptor, and the instruction's flag for that operand.
struct MatrixDescriptor {
  int leading_bytes = 0, stride_bytes = 0;
  /// 32, 64 or 128.
  int swizzle_bytes = 0;
  /// Rows or columns are contiguous, not k.
  bool transposed = false;
};

/// `wgmma.m64nNk16.f32`, or k32 for 8-bit floats.
struct Wgmma {
  Scalar element = Scalar::bf16;
  int n = 0;
  MatrixDescriptor a, b;
  /// Where b is the other 8-bit float.
  std::optional<Scalar> b_element;
  /// It does not read its accumulator, which is zero.
  bool overwrites = false;
  /// Its columns are a whole tile of the balanced dimension. `n` may then be less than the accumulator has,
  /// and the other sums are undefined.
  bool spans_share = false;
};

struct Mfma {
  int instruction = 0;
  /// u8 stands for pairs of FP4 codes.
  std::array<Scalar, 2> types = {};
  /// Which byte of each scale word counts.
  std::array<int, 2> scale_bytes = {};
};

using Attribute = std::variant<std::monostate, Bits, Along, Access, Loop, Reduce, Product, Placement, Copy,
                               Join, Roles, RingUse, Hardware, Pending, Barrier, Transfer, Wgmma, Mfma>;

}  // namespace swell::ir
