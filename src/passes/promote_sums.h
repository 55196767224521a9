#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Whether the schedule has the product's sums moved into f32, because its instruction keeps fewer bits.
bool is_promoted(const ir::Op& product, const lang::Directives& schedule, const target::Target& target);

/// Starts such products from zero, at least every 128 elements of a wave's sum, and adds the results in f32.
/// It follows `cut_products`, whose pieces it groups or cuts further.
void promote_sums(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
