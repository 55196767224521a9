#pragma once

#include <string>

#include "sim/sm90/step.h"

// Each operation of thread IR that the interpreter hands over. ir/opcode.h says what they mean.

namespace swell::sim::sm90 {

// registers.cpp

void hardware(const Step& step);
void elect(const Step& step);
void pack(const Step& step);
void extract(const Step& step);
/// A bitcast that changes the number of elements.
void regroup(const Step& step);
void shuffle(const Step& step);

// accesses.cpp

/// A load, a store or an atomic_add.
void access(const Step& step);
void store_matrix(const Step& step);

// barriers.cpp

void warp_sync(const Step& step);
void proxy_fence(const Step& step);
void barrier(const Step& step);
void cluster_barrier(const Step& step);
/// The cluster's barrier no longer waits for the wave.
void exit_wave(Cluster& cluster, Wave& wave);
void set_registers(const Step& step);
/// A fault unless the other waves of the warpgroup run the same operation at this point.
void run_jointly(const Step& step, std::array<std::int64_t, 2> addresses = {});
/// Once all its waves have exited. A fault if any work on its memory may not be over.
void exit_workgroup(Workgroup& workgroup);

// mbarriers.cpp

void mbarrier_init(const Step& step);
void mbarrier_expect(const Step& step);
void mbarrier_arrive(const Step& step);
/// Leaves the wave `at_mbarrier` if it must try again.
void mbarrier_wait(const Step& step);
/// The mbarrier that `lanes` use in `owner`. A fault unless its initialisation happens before.
Mbarrier& use_mbarrier(const Step& step, LaneMask lanes, Workgroup& owner, std::int64_t address);
/// What its current phase still lacks, for reports.
std::string describe(const Mbarrier& mbarrier);

// copies.cpp

void bulk_load(const Step& step);
void tensor_load(const Step& step);
void tensor_store(const Step& step);
void store_commit(const Step& step);
void store_wait(const Step& step);

// products.cpp

void pin(const Step& step);
void wgmma_fence(const Step& step);
void wgmma(const Step& step);
void wgmma_commit(const Step& step);
void wait_products(const Step& step);

}  // namespace swell::sim::sm90
