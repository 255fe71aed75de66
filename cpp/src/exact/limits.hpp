#pragma once

namespace bayesweave {

/// Throws TooLarge, giving both sizes and what to use instead.
[[noreturn]] void refuse_size(double bytes, double memory_limit);

}  // namespace bayesweave
