// A phase of an mbarrier completes when it lacks neither arrivals nor bytes.
#include "sim/sm90/operations.h"

namespace swell::sim::sm90 {
namespace {

constexpr int kMbarrierBytes = 8;
/// The most arrivals, and the most bytes, that a phase can count.
constexpr std::int64_t kLargestCount = (1 << 20) - 1;
/// Stands in shared memory for the state that the hardware keeps there, so that overwriting it shows.
constexpr std::uint64_t kInitialised = 0x7FA5'7FA5'7FA5'7FA5;

void complete_if_due(Mbarrier& mbarrier) {
  if (mbarrier.missing_arrivals != 0 || mbarrier.missing_bytes != 0) return;
  // A wait sees only a parity, so one that this phase could overtake may hang under other timing.
  for (const Touch& wait : mbarrier.passed) {
    if (mbarrier.released.seen(wait.event) != 0) continue;
    fault_at(
        wait.op->location,
        "possible deadlock: the mbarrier_wait of {} can miss its phase, because the next one can complete "
        "without that wave",
        name_of_wave(wait.workgroup, wait.wave));
  }
  mbarrier.passed.clear();
  mbarrier.completed = mbarrier.released;
  mbarrier.missing_arrivals = mbarrier.arrivals;
  ++mbarrier.completed_phases;
}

/// Loads move their bytes only when a wait cannot pass without them.
void land_loads(Workgroup& workgroup, Mbarrier& mbarrier) {
  while (mbarrier.missing_arrivals == 0 && mbarrier.missing_bytes > 0 && !mbarrier.loads.empty()) {
    const PendingCopy& load = mbarrier.loads.front();
    for (const Chunk& chunk : load.chunks) {
      workgroup.shared.fill(chunk.shared_address, kChunkBytes, chunk.global, chunk.valid);
    }
    mbarrier.missing_bytes -= std::ssize(load.chunks) * kChunkBytes;
    mbarrier.released.join(load.issued);
    mbarrier.released.add(load.end);
    mbarrier.loads.pop_front();
    complete_if_due(mbarrier);
  }
}

void arrive(const Step& step, int lane, Workgroup& owner, std::int64_t address, std::int64_t bytes) {
  Mbarrier& mbarrier = use_mbarrier(step, only_lane(lane), owner, address);
  if (mbarrier.missing_arrivals == 0) {
    step.fault("arrives too often at the mbarrier at shared address {}, {}", address, describe(mbarrier));
  }
  if (&owner != &step.workgroup) oblige(owner, step.touch(Touch::Kind::read, only_lane(lane)));
  step.wave.order.release(only_lane(lane), mbarrier.released);
  mbarrier.missing_bytes += bytes;
  if (mbarrier.missing_bytes > kLargestCount) step.fault("expects more than {} bytes", kLargestCount);
  --mbarrier.missing_arrivals;
  complete_if_due(mbarrier);
}

}  // namespace

Mbarrier& use_mbarrier(const Step& step, LaneMask lanes, Workgroup& owner, std::int64_t address) {
  step.check_shared(address, kMbarrierBytes, kMbarrierBytes);
  const auto found = owner.mbarriers.find(address);
  if (found == owner.mbarriers.end() ||
      owner.shared.read(address, Scalar::u64, ir::kNoValue).bits != kInitialised) {
    step.fault("uses the mbarrier at shared address {} of workgroup {}, which {}", address, owner.number,
               found == owner.mbarriers.end() ? "is not initialised" : "has been overwritten");
  }
  step.record_shared(owner, step.touch(Touch::Kind::read, lanes), lanes, address, kMbarrierBytes);
  return found->second;
}

void mbarrier_init(const Step& step) {
  const auto arrivals = static_cast<std::int64_t>(step.op.get<ir::Bits>().value);
  if (arrivals < 1 || arrivals > kLargestCount)
    step.fault("counts {} arrivals, not 1 to {}", arrivals, kLargestCount);
  const LaneIndices addresses = step.index(0);
  for_each_lane(step.on, [&](int lane) {
    const std::int64_t address = addresses[lane];
    step.check_shared(address, kMbarrierBytes, kMbarrierBytes);
    step.record_shared(step.workgroup, step.touch(Touch::Kind::write, only_lane(lane)), only_lane(lane),
                       address, kMbarrierBytes);
    step.workgroup.shared.write(address, Scalar::u64, {kInitialised});
    step.workgroup.mbarriers[address] = {
        .arrivals = arrivals, .missing_arrivals = arrivals, .last_load = {step.cluster.components++}};
  });
}

void mbarrier_expect(const Step& step) {
  const LaneIndices addresses = step.index(0), bytes = step.index(1);
  for_each_lane(step.on, [&](int lane) { arrive(step, lane, step.workgroup, addresses[lane], bytes[lane]); });
}

void mbarrier_arrive(const Step& step) {
  const bool names_rank = step.op.indices.size() > 1;
  const LaneIndices addresses = step.index(0), ranks = names_rank ? step.index(1) : LaneIndices{};
  for_each_lane(step.on, [&](int lane) {
    arrive(step, lane, names_rank ? step.peer(ranks[lane]) : step.workgroup, addresses[lane], 0);
  });
}

void mbarrier_wait(const Step& step) {
  const LaneIndices addresses = step.index(0), parities = step.index(1);
  std::map<std::pair<std::int64_t, std::int64_t>, LaneMask> waits;
  for_each_lane(step.on, [&](int lane) { waits[{addresses[lane], parities[lane]}] |= only_lane(lane); });
  for (const auto& [wait, lanes] : waits) {
    const auto [address, parity] = wait;
    if (parity != 0 && parity != 1) step.fault("has the parity {}", parity);
    Mbarrier& mbarrier = use_mbarrier(step, lanes, step.workgroup, address);
    if (mbarrier.completed_phases % 2 == parity) land_loads(step.workgroup, mbarrier);
    if (mbarrier.completed_phases % 2 == parity) {
      step.wave.state = Wave::State::at_mbarrier;
      step.wave.awaited_address = address;
      return;
    }
  }
  for (const auto& [wait, lanes] : waits) {
    Mbarrier& mbarrier = step.workgroup.mbarriers.at(wait.first);
    step.wave.order.acquire(lanes, mbarrier.completed);
    mbarrier.passed.push_back(step.touch(Touch::Kind::read, lanes));
  }
}

std::string describe(const Mbarrier& mbarrier) {
  std::int64_t bytes = mbarrier.missing_bytes;
  for (const PendingCopy& load : mbarrier.loads) bytes -= std::ssize(load.chunks) * kChunkBytes;
  return fmt::format("whose phase {} lacks {} of {} arrivals and {}", mbarrier.completed_phases,
                     mbarrier.missing_arrivals, mbarrier.arrivals,
                     bytes < 0 ? fmt::format("gets {} bytes more than it expects", -bytes)
                               : fmt::format("{} bytes that no copy brings", bytes));
}

}  // namespace swell::sim::sm90
