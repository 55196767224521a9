#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "swell/device.h"

namespace swell::runtime {

/// One implementation: a call for each of its input sets. A call starts its work on the stream, and after its
/// first time neither allocates on the GPU nor waits for it.
using Contender = std::vector<std::function<void(Stream)>>;

/// How many input sets of this size exceed twice the GPU's L2 cache, so that each call reads memory: at least
/// 2, and at most 1024. On other devices, 1.
int input_set_count(const Device& device, std::int64_t bytes_per_set);

/// Each contender's microseconds for one call: the median of the rounds, after one to warm up. The contenders
/// take turns, in a new order in each round, so that they meet the same clocks and temperature. On `cuda` a
/// turn replays a graph of about 16 calls or more between two events; elsewhere the host's clock times it.
std::vector<double> time_microseconds(const Device& device, const std::vector<Contender>& contenders,
                                      int rounds = 7);

}  // namespace swell::runtime
