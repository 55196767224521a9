#pragma once

#include <string>
#include <vector>

#include "index/expr.h"
#include "ir/attribute.h"
#include "ir/opcode.h"
#include "ir/probe.h"
#include "ir/type.h"
#include "swell/error.h"

namespace swell::ir {

struct Op;

/// Operations that run in order. They see the values of enclosing blocks.
struct Block {
  std::vector<ValueId> arguments;
  std::vector<Op> ops;
};

/// The one node type of every level, in SSA form. opcode.h says which fields each operation uses.
struct Op {
  Opcode code = Opcode::constant;
  std::vector<ValueId> operands;
  /// The symbols of indices and guards are integer values: scalars, or tiles taken element by element.
  std::vector<Expr> indices;
  Attribute attribute;
  /// An element (in thread IR, a lane) is off unless every guard is >= 0 and the boolean mask, if any, holds.
  std::vector<Expr> guards;
  ValueId mask = kNoValue;
  std::vector<ValueId> results;
  std::vector<Block> regions;
  Location location;

  ValueId result() const { return results.front(); }
  template <class T>
  const T& get() const {
    return std::get<T>(attribute);
  }
  template <class T>
  T& get() {
    return std::get<T>(attribute);
  }
};

struct Value {
  Type type;
  /// Of an integer: what is known of it, as its symbol carries it.
  index::Range range;
  std::int64_t multiple = 1;
  /// What the author or the schedule calls it, if anything.
  std::string name;
};

struct Dimension {
  std::string name;
  /// In terms of parameters: a constant, a parameter, or a multiple of one under an assumption.
  Expr size;
  /// Elements in a tile; 0 until a schedule is applied.
  std::int64_t tile = 0;
  /// Whether the kernel uses it outside any loop over it, so that its tiles go to different workgroups.
  bool on_grid = false;
  /// Once a tile is divided, `tile` counts the elements of a piece.
  std::int64_t pieces = 1;
};

/// A grid dimension whose tiles start `share` apart, which is at most a tile and in terms of parameters. They
/// are as many as ever. Values past the share are undefined, and reach no tensor.
struct Balance {
  int dim = 0;
  Expr share;
};

/// A strided array in global memory: a plain tensor, one part of an encoded one, or a workspace.
struct Buffer {
  /// The runtime lends all but the tensors. They have one axis, and come after those. Counters are zero
  /// before and after each launch, and probe.h describes the journal.
  enum class Use : std::uint8_t { tensor, partial_sums, counters, journal };

  /// The tensor's name and the part's suffix.
  std::string name;
  Scalar element = Scalar::u8;
  /// In terms of parameters. Strides count elements.
  std::vector<Expr> shape, strides;
  int alignment_bytes = 1;
  bool written = false;
  /// Its handle at the tile levels.
  ValueId value = kNoValue;
  /// Whether it is known to span less than kSmallBufferBytes.
  bool small = false;
  /// If not 0, the code relies on its spanning no more, and the launch checks that.
  std::int64_t max_span_bytes = 0;
  Use use = Use::tensor;
  /// Of an output that the kernel adds into: the launch zeroes it first.
  bool zeroed = false;

  /// From its first byte to the end of its last.
  Expr span_bytes() const;
};

inline constexpr std::int64_t kSmallBufferBytes = std::int64_t{1} << 30;

/// A tensor as the author declared it.
struct Argument {
  std::string name;
  std::vector<int> dims;
  /// One for a plain tensor; otherwise its encoding's parts, in order.
  std::vector<int> buffers;
  bool encoded = false;
  /// Of an output: it may be the very same memory as another tensor.
  bool may_overlap = false;
};

/// A scalar that the launch supplies.
struct Parameter {
  /// `workgroups` is the number that share the work, for a chip that cannot tell or a workspace that depends
  /// on it. A `quotient` spares the threads a division.
  enum class Kind : std::uint8_t { address, size, stride, workgroups, quotient };

  Kind kind = Kind::size;
  ValueId value = kNoValue;
  /// A dimension for a size; otherwise a buffer, and for a stride one of its axes.
  int subject = 0, axis = 0;
  /// The value is the size or stride divided by this, and the launch checks that it divides.
  std::int64_t divisor = 1;
  /// A quotient's operands, in terms of earlier parameters. A second of 0 counts as 1.
  Expr numerator, denominator;
};

/// Slots of shared memory that copies fill and waves read, in order.
struct Ring {
  int slots = 1;
  /// Whether waves of their own make the copies.
  bool by_producer = false;
  /// Whether copies of other workgroups in the cluster write it too.
  bool multicast = false;
  /// Where its 2 * slots signals of 8 bytes lie in the arena.
  std::int64_t signal_offset_bytes = 0;
  /// How many steps early it is filled, and read.
  int ahead = 0, read_ahead = 0;
  /// The phases in which that happens.
  int copy_phase = 0, read_phase = 0;
  /// The first tensor in it, and the directive that staged that.
  std::string name;
  Location location;
};

/// What the copy engine must know of a buffer. Everything is listed innermost first.
struct TensorMap {
  int buffer = 0;
  /// The sizes and the strides, in elements and in terms of parameters, of the array that the engine sees.
  /// The first stride is 1.
  std::vector<Expr> shape, strides;
  /// The elements that one copy moves. They lie densely in shared memory, swizzled as layout::swizzle says.
  std::vector<std::int64_t> box;
  int swizzle_bytes = 0;
  /// How far apart neighbouring elements of the box are. Empty if all touch.
  std::vector<std::int64_t> steps;
  std::optional<Shortening> shortening;

  Expr extent(std::size_t axis) const {
    return shortening && shortening->axis == axis ? shortening->extent : box[axis];
  }
  std::int64_t step(std::size_t axis) const { return steps.empty() ? 1 : steps[axis]; }
  bool operator==(const TensorMap&) const = default;
};

/// How a function is launched, from distributed IR on.
struct Grid {
  /// Workgroups for all tiles, in terms of parameters: a multiple of `cluster`.
  Expr workgroups;
  int cluster = 1;
  /// If not 0, any positive multiple of `cluster` workgroups does all the work, and up to this many for each
  /// of the device's processors are wanted.
  int persistent = 0;
  /// The waves that compute come first, the producers after them.
  int waves = 0, producer_waves = 0;
  int lanes = 0;
  std::int64_t shared_bytes = 0;

  /// How many times `waves` there are. Each team has its own copy of the shared arrays outside rings.
  int teams = 1;
  /// It may start before the kernel ahead of it has ended, and must then wait for that itself.
  bool dependent = false;
  /// How many of a persistent grid's workgroups get work, if its parameters tell. Only those are started,
  /// since a chip then spreads them out.
  std::optional<Expr> busy;

  int all_waves() const { return waves * teams + producer_waves; }
  int threads() const { return all_waves() * lanes; }
};

/// A kernel at some level. Its body is one workgroup's program, or in thread IR one lane's.
struct Function {
  std::string name;
  Level level = Level::tile;
  std::vector<Dimension> dimensions;
  std::vector<Argument> arguments;
  std::vector<Buffer> buffers;
  std::vector<Parameter> parameters;
  std::vector<Ring> rings;
  std::vector<TensorMap> tensor_maps;
  Grid grid;
  std::vector<Value> values;
  Block body;
  /// Decisions that the author may want to know of, for `explain`.
  std::vector<std::string> notes;
  std::vector<Probe> probes;
  /// Only in the function that runs.
  std::vector<Log> logs;
  bool checks_bounds = false;
  std::optional<Balance> balance;

  const Type& type(ValueId value) const { return values[value].type; }
  /// A new value. An integer's range is `range` cut to what its type can hold.
  ValueId add_value(Type type, index::Range range = {}, std::int64_t multiple = 1);
  /// An integer value as an expression.
  Expr symbol(ValueId value) const;
  /// The parameter that is the buffer's address.
  Expr address_of(int buffer) const;
  /// Whether nothing that the kernel writes can change the buffer.
  bool is_read_only(int buffer) const;
  /// Adds a note, once.
  void note(const Location& location, const std::string& text);
};

}  // namespace swell::ir
