#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "swell/dim.h"
#include "swell/error.h"

namespace swell {

enum class Memory : std::uint8_t { shared, registers };

/// The waves that do a piece of work: those that compute, or producers that do nothing else.
enum class Role : std::uint8_t { all, producer };

/// What becomes of products of 8-bit floats on a chip whose instructions for them keep only 14 bits of a sum.
enum class Accumulate : std::uint8_t {
  precise,  ///< Those instructions sum at most 128 products, and their results are added in f32.
  fast,     ///< They keep the whole sum.
  exact,    ///< They are not used. The operands are widened, and all sums are f32 sums.
};

/// How a value gets from where it is made to where it is used.
struct Staging {
  Memory into = Memory::shared;
  /// How many steps of its loop early it is fetched.
  int ahead = 0;
  Role by = Role::all;
  /// How many steps' worth shared memory holds; 0 means `ahead` + 1. Fewer need phases that free a slot in
  /// time.
  int slots = 0;
  /// The cache is to drop the data first, since few workgroups read them. Only sm_90a's copies heed it.
  bool non_temporal = false;
};

/// How the parts of a split sum are added.
enum class Reduction : std::uint8_t {
  /// In order, through a workspace, by the workgroup that finishes last.
  ordered,
  /// Into the outputs, each part rounded to their type, in any order. The rest of the kernel must be linear.
  atomic,
  /// As `ordered`, but only the tiles that would leave processors idle are split, so that all finish
  /// together.
  stream,
  /// In order, through the shared memory of a cluster.
  cluster,
  /// As `ordered`, but only the tiles of the last round are split, into as many equal parts as fill the
  /// processors. The parts of different tiles take the same steps, and so share what they read.
  fill,
};

/// For every so many matrix instructions, so many accesses to global and to shared memory.
struct Ratio {
  int products = 1, global = 1, shared = 1;
};

/// One piece of a step's work, for Schedule::phases. A piece is named by its number along dimensions that are
/// divided or cut, and stands for every number along those left out.
struct Work {
  enum class Kind : std::uint8_t { multiply, copy, read };

  /// The products that sum into a piece.
  static Work multiply(std::vector<DimValue> piece) { return {Kind::multiply, {}, std::move(piece)}; }
  /// The copy of a piece of a tensor into shared memory.
  static Work copy(std::string tensor, std::vector<DimValue> piece) {
    return {Kind::copy, std::move(tensor), std::move(piece)};
  }
  /// The read of a piece of a tensor into registers. From shared memory it may run `ahead` by one step.
  static Work read(std::string tensor, std::vector<DimValue> piece, int ahead = 0) {
    return {Kind::read, std::move(tensor), std::move(piece), ahead};
  }

  Kind kind;
  std::string tensor;
  std::vector<DimValue> piece;
  int ahead = 0;
};

/// How a chip runs a kernel. A schedule changes nothing of the result but the order of sums: the compiler
/// derives every wait and barrier, and refuses what it cannot make right. A later directive of a kind
/// replaces an earlier one about the same dimension or name.
class Schedule {
 public:
  Schedule();
  Schedule(const Schedule& other);
  Schedule& operator=(const Schedule& other);
  ~Schedule();

  /// Elements in a tile. A dimension that is left out is one whole tile, and needs a size at compile time.
  Schedule& tile(const std::vector<DimValue>& sizes, Location location = std::source_location::current());

  /// How many waves share a tile along each dimension. Along a summed one, each takes a part of the sum.
  Schedule& waves(const std::vector<DimValue>& counts, Location location = std::source_location::current());

  Schedule& assume(const Assumption& assumption, Location location = std::source_location::current());

  /// Stages the reads of input tensors or of their parts, the writes of output tensors, or values that were
  /// `named`.
  Schedule& stage(const std::vector<std::string>& names, const Staging& staging = {},
                  Location location = std::source_location::current());

  /// Cuts each product that sums over `dim`, or each staged write along it, into pieces that run in turn.
  /// One piece's operands are then computed under the piece before, and a write needs a smaller buffer.
  Schedule& cut(const Dim& dim, int pieces, Location location = std::source_location::current());

  /// Divides each tile along a grid dimension into pieces, which all waves share and `phases` can name.
  Schedule& divide(const Dim& dim, int pieces, Location location = std::source_location::current());

  /// Splits the loop over `dim`, which carries only sums, among up to `parts` workgroups. What follows the
  /// loop runs once, on the whole sums.
  Schedule& split(const Dim& dim, int parts, Reduction reduction = Reduction::ordered,
                  Location location = std::source_location::current());

  /// Runs `steps` steps of each loop over `dim` in one turn.
  Schedule& unroll(const Dim& dim, int steps, Location location = std::source_location::current());

  /// Whether the last steps of a loop that fetches ahead get code of their own, which spares the others a
  /// check for the end, on chips that count their copies. On by default.
  Schedule& drain(bool on);

  /// Orders each step's work in phases. What is not named is copied and read in the first, and multiplied in
  /// the last.
  Schedule& phases(const std::vector<std::vector<Work>>& phases,
                   Location location = std::source_location::current());

  /// Spreads each phase's copies and reads evenly between its products, where the chip issues those one by
  /// one.
  Schedule& interleave(bool on = true);
  /// The same at a given rate, from the phase's start.
  Schedule& interleave(const Ratio& ratio, Location location = std::source_location::current());

  /// Ends each phase with a barrier and keeps the second half of the waves one phase behind the first, so
  /// that one half multiplies while the other reads. On sm_90a, warpgroups start their products in turn.
  Schedule& stagger(bool on = true, Location location = std::source_location::current());

  /// Gives a persistent workgroup `count` teams, each of all its `waves`, which take its tiles in turn. One
  /// team's epilogue then runs under the next one's products.
  Schedule& teams(int count, Location location = std::source_location::current());

  /// Raises a wave's priority while it multiplies, where the chip has priorities.
  Schedule& prioritize_products(bool on = true);

  /// Picks the matrix instructions with this many rows, where the chip has a choice.
  Schedule& instruction(int rows, Location location = std::source_location::current());

  /// `precise` by default. It is the one directive that changes more than the order of sums.
  Schedule& accumulate(Accumulate mode);

  /// Gives each of the chip's dies, which have caches of their own, neighbouring tiles.
  Schedule& spread_over_dies(bool on = true);

  /// Lets a step's last product run on into the next step.
  Schedule& overlap_products(bool overlap = true);

  /// Starts a step's last product after the next step's first, so that the arithmetic between the two runs
  /// under it. It needs producers.
  Schedule& defer_products(bool on = true);

  /// Starts only as many workgroups as run at once, up to `per_processor` on each; each works through tiles.
  Schedule& persistent(int per_processor = 1, Location location = std::source_location::current());

  /// Lets the kernel start while the one before it on its stream ends, where the chip can. It still touches
  /// no tensor until that one is done.
  Schedule& dependent_launch(bool on = true);

  /// Runs `workgroups` neighbours along `dim` together. They fetch once what they all read.
  Schedule& cluster(const Dim& dim, int workgroups, Location location = std::source_location::current());

  /// Orders the grid in bands of `tiles` tiles along `dim`, so that concurrent workgroups share cached data.
  Schedule& bands(const Dim& dim, int tiles, Location location = std::source_location::current());

  /// Gives each workgroup two tiles along `dim`, equally far from its two ends, which evens out work that
  /// grows along it.
  Schedule& mirror(const Dim& dim, Location location = std::source_location::current());

  /// Gives the tiles along `dim` equal shares of it, where all but the last would be full, and stages only
  /// those. On sm_90a the products are also compiled for each of `lengths`, up to 7 multiples of 8, and a
  /// launch runs the shortest that holds a share.
  Schedule& balance(const Dim& dim, const std::vector<int>& lengths = {},
                    Location location = std::source_location::current());

  /// Whether neighbouring accesses merge into wide ones. On by default.
  Schedule& coalesce(bool on);

  /// Whether addresses in loops become a start plus a running offset. On by default.
  Schedule& linearize(bool on);

 private:
  friend struct Internal;
  struct Data;
  std::unique_ptr<Data> data_;
};

/// The directives, on one line. Equal text means equal schedules.
std::string to_string(const Schedule& schedule);

}  // namespace swell
