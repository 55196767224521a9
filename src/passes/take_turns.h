#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Gives the tiles of a persistent workgroup to its teams in turn. On another's tile a team only counts the
/// slots that go by. All meet when a tile's last slot has been read, so no team waits for a slot a lap too
/// early.
void take_turns(ir::Function& function);

}  // namespace swell::passes
