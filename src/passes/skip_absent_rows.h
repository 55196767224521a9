#pragma once

#include "ir/function.h"

namespace swell::passes {

/// The copy engine takes about nine cycles to fill a row past a tensor's end with zeros, several times what a
/// row that exists takes. Once a producer's loop has been through all slots those zeros are in place, and so
/// its later steps copy only the rows before them. Each copy is then guarded, and the `acquire` told.
void skip_absent_rows(ir::Function& function);

}  // namespace swell::passes
