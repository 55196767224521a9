#pragma once

#include "passes/thread_builder.h"

namespace swell::passes {

/// Spells a `record` of distributed IR as plain accesses to the journal. Each wave of a `print`, and each
/// thread that fails a check, takes its own ticket, so that neither shared memory nor a barrier is added.
void lower_record(ThreadBuilder& builder, const ir::Op& op);

/// The same for every `record` of tile IR, for `cpu`. A workgroup takes one ticket for a whole tile.
void lower_records_on_tiles(ir::Function& function);

}  // namespace swell::passes
