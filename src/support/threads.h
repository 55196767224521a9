#pragma once

#include <cstdint>
#include <functional>

namespace swell {

/// The number of cores that this process may run on.
int core_count();

/// Calls `body(i)` for each i in [0, count), on all cores, and returns when all calls have.
/// Once a call throws, later ones may be skipped. The exception rethrown is that of the lowest i that
/// throws, as in a plain loop, so an error does not depend on timing.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& body);

/// The same for many small items: calls `body(begin, end)` on ranges of at most `grain` that tile [0, count).
void parallel_for_ranges(std::int64_t count, std::int64_t grain,
                         const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace swell
