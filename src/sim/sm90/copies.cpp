// The copy engine. A copy's accesses are recorded when it starts, and its bytes move when a wait needs them.
#include <algorithm>
#include <bit>
#include <limits>

#include "sim/sm90/operations.h"

namespace swell::sim::sm90 {
namespace {

using Kind = Touch::Kind;

// The limits of cuTensorMapEncodeTiled and cp.async.bulk.tensor.
constexpr std::size_t kMostAxes = 5;
constexpr std::int64_t kLongestBox = 256, kLongestStep = 8, kBoxAlignmentBytes = 128;

/// A tensor map with the launch's numbers in it.
struct Box {
  const ir::TensorMap& map;
  std::int64_t element_bytes;
  std::vector<std::int64_t> shape, strides_bytes, extents;
};

Box resolve_map(const Step& step) {
  const Program& program = step.cluster.program;
  const ir::TensorMap& map = program.function.tensor_maps.at(step.op.get<ir::Transfer>().map);
  Box box{map, byte_size(program.function.buffers.at(map.buffer).element)};
  const std::size_t rank = map.box.size();
  ensure(rank >= 1 && rank <= kMostAxes && map.shape.size() == rank && map.strides.size() == rank &&
             map.buffer == step.op.get<ir::Transfer>().buffer,
         "a tensor map is malformed");
  for (std::size_t axis = 0; axis < rank; ++axis) {
    box.shape.push_back(program.evaluate(map.shape[axis]));
    box.strides_bytes.push_back(program.evaluate(map.strides[axis]) * box.element_bytes);
    box.extents.push_back(program.evaluate(map.extent(axis)));
    if (const std::int64_t span = box.extents[axis] * map.step(axis); span < 1 || span > kLongestBox) {
      step.fault("has a box of {} elements along axis {}, not 1 to {}", span, axis, kLongestBox);
    }
    if (map.step(axis) > (axis == 0 ? 1 : kLongestStep))
      step.fault("cannot take steps of {} along axis {}", map.step(axis), axis);
  }
  const std::int64_t row_bytes = map.box[0] * box.element_bytes;
  if (row_bytes % kChunkBytes != 0 || (map.swizzle_bytes != 0 && row_bytes != map.swizzle_bytes)) {
    step.fault(
        "has rows of {} bytes and a swizzle of {}; they must be a multiple of {} that fills the swizzle",
        row_bytes, map.swizzle_bytes, kChunkBytes);
  }
  return box;
}

/// The chunks of the box that `lane` copies. Its coordinates are the operation's indices from `first_index`
/// on.
std::vector<Chunk> chunks_of_box(const Step& step, int lane, std::size_t first_index, Kind global_kind) {
  const Box box = resolve_map(step);
  const std::vector<std::int64_t>& extents = box.extents;
  ensure(step.op.indices.size() == first_index + extents.size(),
         "a copy has not one coordinate for each axis");
  std::vector<std::int64_t> origin;
  std::int64_t bytes = box.element_bytes;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    origin.push_back(step.index(first_index + axis)[lane]);
    if (global_kind == Kind::write && origin[axis] < 0)
      step.fault("starts at {} along axis {}", origin[axis], axis);
    bytes *= extents[axis];
  }
  const std::int64_t shared_address = step.index(0)[lane];
  step.check_shared(shared_address, bytes, kBoxAlignmentBytes);

  const GlobalMemory& global = step.cluster.global;
  const Touch touch = step.touch(global_kind, only_lane(lane));
  std::vector<Chunk> chunks;
  for (std::int64_t offset = 0; offset < bytes; offset += kChunkBytes) {
    Chunk chunk{.shared_address = swizzled(shared_address + offset, box.map.swizzle_bytes),
                .valid = kChunkBytes};
    step.check_shared(chunk.shared_address, kChunkBytes, kChunkBytes);
    std::int64_t address = global.address_of(box.map.buffer), rest = offset / box.element_bytes;
    for (std::size_t axis = 0; axis < extents.size(); rest /= extents[axis++]) {
      const std::int64_t position = origin[axis] + rest % extents[axis] * box.map.step(axis);
      const std::int64_t left = position < 0 ? 0 : box.shape[axis] - position;
      if (left <= 0) chunk.valid = 0;
      if (axis == 0 && left > 0)
        chunk.valid = static_cast<int>(std::min<std::int64_t>(left * box.element_bytes, kChunkBytes));
      address += position * box.strides_bytes[axis];
    }
    if (chunk.valid > 0)
      chunk.global = global.locate(touch, box.map.buffer, address, chunk.valid, kChunkBytes);
    chunks.push_back(chunk);
  }
  return chunks;
}

/// Records both sides of a copy between `owner`'s shared memory and global memory.
void record_copy(const Step& step, int lane, Workgroup& owner, const std::vector<Chunk>& chunks,
                 const Touch& shared_side, const Touch& global_side) {
  const int buffer = step.op.get<ir::Transfer>().buffer;
  for (const Chunk& chunk : chunks) {
    step.record_shared(owner, shared_side, only_lane(lane), chunk.shared_address, kChunkBytes);
    step.cluster.global.record(global_side, {step.wave.order, only_lane(lane)}, buffer,
                               std::bit_cast<std::int64_t>(chunk.global), chunk.valid);
  }
  oblige(owner, shared_side);
  oblige(step.workgroup, shared_side);
}

void start_load(const Step& step, int lane, const std::vector<Chunk>& chunks) {
  const std::int64_t mbarrier_address = step.index(1)[lane];
  for (std::int64_t rank = 0; rank < std::ssize(step.cluster.workgroups); ++rank) {
    if (!step.op.get<ir::Transfer>().multicast && &step.cluster.workgroups[rank] != &step.workgroup) continue;
    Workgroup& owner = step.peer(rank);
    Mbarrier& mbarrier = use_mbarrier(step, only_lane(lane), owner, mbarrier_address);
    ++mbarrier.last_load.time;
    const Event end = mbarrier.last_load;
    record_copy(step, lane, owner, chunks, step.touch_until(Kind::write, end),
                step.touch_until(Kind::read, end));
    mbarrier.loads.push_back({&step.op, chunks, end});
    step.wave.order.release(only_lane(lane), mbarrier.loads.back().issued);
  }
}

StoreQueue& store_queue(const Step& step, int lane) {
  const auto [queue, is_new] = step.wave.stores.try_emplace(lane);
  if (is_new) queue->second.component = step.cluster.components++;
  return queue->second;
}

void finish_store(const Step& step, const PendingCopy& store) {
  const SharedMemory& shared = step.workgroup.shared;
  for (const Chunk& chunk : store.chunks) {
    if (const Poison poison = shared.poison_in(chunk.shared_address, chunk.valid, ir::kNoValue)) {
      report_poison(step.cluster.program, *store.op, step.wave.interpreter.name(), poison, "global memory");
    }
    std::copy_n(shared.data() + chunk.shared_address, chunk.valid, chunk.global);
  }
}

}  // namespace

void bulk_load(const Step& step) {
  const auto& transfer = step.op.get<ir::Transfer>();
  if (transfer.bytes <= 0 || transfer.bytes % kChunkBytes != 0) {
    step.fault("moves {} bytes, which is not a positive multiple of {}", transfer.bytes, kChunkBytes);
  }
  const LaneIndices targets = step.index(0), sources = step.index(2);
  for_each_lane(step.on, [&](int lane) {
    step.check_shared(targets[lane], transfer.bytes, kChunkBytes);
    std::byte* source = step.cluster.global.locate(step.touch(Kind::read, only_lane(lane)), transfer.buffer,
                                                   sources[lane], transfer.bytes, kChunkBytes);
    std::vector<Chunk> chunks;
    for (std::int64_t offset = 0; offset < transfer.bytes; offset += kChunkBytes) {
      chunks.push_back({targets[lane] + offset, source + offset, kChunkBytes});
    }
    start_load(step, lane, chunks);
  });
}

void tensor_load(const Step& step) {
  for_each_lane(step.on, [&](int lane) { start_load(step, lane, chunks_of_box(step, lane, 2, Kind::read)); });
}

void tensor_store(const Step& step) {
  for_each_lane(step.on, [&](int lane) {
    StoreQueue& queue = store_queue(step, lane);
    PendingCopy store{
        &step.op, chunks_of_box(step, lane, 1, Kind::write), {queue.component, queue.committed + 1}};
    // store_wait covers only the reading, so nothing in the kernel comes after the write.
    const Event never{queue.component, std::numeric_limits<std::uint32_t>::max()};
    record_copy(step, lane, step.workgroup, store.chunks, step.touch_until(Kind::read, store.end),
                step.touch_until(Kind::write, never));
    queue.pending.push_back(std::move(store));
  });
}

void store_commit(const Step& step) {
  for_each_lane(step.on, [&](int lane) {
    if (step.wave.stores.contains(lane)) ++step.wave.stores[lane].committed;
  });
}

void store_wait(const Step& step) {
  const std::int64_t allowed = step.op.get<ir::Pending>().groups;
  for (auto& [lane, queue] : step.wave.stores) {
    if ((step.on & only_lane(lane)) == 0) continue;
    while (!queue.pending.empty() && queue.pending.front().end.time + allowed <= queue.committed) {
      finish_store(step, queue.pending.front());
      step.wave.order.acquire(only_lane(lane), queue.pending.front().end);
      queue.pending.pop_front();
    }
  }
}

}  // namespace swell::sim::sm90
