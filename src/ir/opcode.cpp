#include "ir/opcode.h"

#include <array>

namespace swell::ir {
namespace {

using enum OpcodeInfo::Effect;
constexpr Level kTile = Level::tile, kDistributed = Level::distributed, kThread = Level::thread;

// In the order of the enumerators.
constexpr auto kOpcodes = std::to_array<OpcodeInfo>({
    {"constant", elementwise, kTile, kThread},
    {"index", elementwise, kTile, kThread},
    {"test", elementwise, kTile, kThread},
    {"add", elementwise, kTile, kThread},
    {"subtract", elementwise, kTile, kThread},
    {"multiply", elementwise, kTile, kThread},
    {"divide", elementwise, kTile, kThread},
    {"remainder", elementwise, kTile, kThread},
    {"minimum", elementwise, kTile, kThread},
    {"maximum", elementwise, kTile, kThread},
    {"bit_and", elementwise, kTile, kThread},
    {"bit_or", elementwise, kTile, kThread},
    {"bit_xor", elementwise, kTile, kThread},
    {"shift_left", elementwise, kTile, kThread},
    {"shift_right", elementwise, kTile, kThread},
    {"equal", elementwise, kTile, kThread},
    {"not_equal", elementwise, kTile, kThread},
    {"less", elementwise, kTile, kThread},
    {"less_equal", elementwise, kTile, kThread},
    {"negate", elementwise, kTile, kThread},
    {"absolute", elementwise, kTile, kThread},
    {"square_root", elementwise, kTile, kThread},
    {"exp2", elementwise, kTile, kThread},
    {"log2", elementwise, kTile, kThread},
    {"reciprocal", elementwise, kTile, kThread},
    {"select", elementwise, kTile, kThread},
    {"cast", elementwise, kTile, kThread},
    {"bitcast", elementwise, kTile, kThread},
    {"load", pinned, kTile, kThread},
    {"store", visible, kTile, kThread},
    {"atomic_add", visible, kTile, kThread},
    {"loop", pinned, kTile, kThread},
    {"branch", pinned, kTile, kThread},
    {"yield", pinned, kTile, kThread},
    {"iota", elementwise, kTile, kDistributed},
    {"tile_size", pure, kTile, kTile},
    {"tile_index", pure, kTile, kTile},
    {"broadcast", elementwise, kTile, kDistributed},
    {"scaled", elementwise, kTile, kTile},
    {"widened", elementwise, kTile, kTile},
    {"reduce", pure, kTile, kDistributed},
    {"mma", pinned, kTile, kDistributed},
    {"allocate", pinned, kTile, kDistributed},
    {"view", pinned, kTile, kDistributed},
    {"join", visible, kTile, kDistributed},
    {"convert", pure, kDistributed, kDistributed},
    {"copy_in", visible, kTile, kDistributed},
    {"copy_out", visible, kTile, kDistributed},
    {"acquire", visible, kDistributed, kDistributed},
    {"take", visible, kTile, kDistributed},
    {"wait_copy_in", visible, kDistributed, kDistributed},
    {"release", visible, kDistributed, kDistributed},
    {"wait_copy_out", visible, kDistributed, kDistributed},
    {"drain", visible, kDistributed, kDistributed},
    {"wait_copies", visible, kDistributed, kThread},
    {"phase", visible, kDistributed, kThread},
    {"hardware", pure, kTile, kThread},
    {"wait_products", visible, kDistributed, kThread},
    {"barrier", visible, kDistributed, kThread},
    {"pack", pure, kThread, kThread},
    {"extract", pure, kThread, kThread},
    {"shuffle", pinned, kThread, kThread},
    {"elect", pinned, kThread, kThread},
    {"warp_sync", visible, kThread, kThread},
    {"cluster_barrier", visible, kThread, kThread},
    {"proxy_fence", visible, kThread, kThread},
    {"set_registers", visible, kThread, kThread},
    {"mbarrier_init", visible, kThread, kThread},
    {"mbarrier_expect", visible, kThread, kThread},
    {"mbarrier_arrive", visible, kThread, kThread},
    {"mbarrier_wait", visible, kThread, kThread},
    {"bulk_load", visible, kThread, kThread},
    {"tensor_load", visible, kThread, kThread},
    {"tensor_store", visible, kThread, kThread},
    {"store_commit", visible, kThread, kThread},
    {"store_wait", visible, kThread, kThread},
    {"store_matrix", visible, kThread, kThread},
    {"pin", pinned, kThread, kThread},
    {"wgmma_fence", visible, kThread, kThread},
    {"wgmma", visible, kThread, kThread},
    {"wgmma_commit", visible, kThread, kThread},
    {"direct_load", visible, kThread, kThread},
    {"mfma", pinned, kThread, kThread},
    {"set_priority", visible, kThread, kThread},
});
static_assert(kOpcodes.size() == static_cast<std::size_t>(Opcode::set_priority) + 1);

}  // namespace

const OpcodeInfo& info(Opcode code) { return kOpcodes[static_cast<std::size_t>(code)]; }

}  // namespace swell::ir
