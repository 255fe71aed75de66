#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace bayesweave {

/// Spreads one call to a sampler over other processes or machines. It gives each order to `work` of
/// a sampler with the same network and options, along with the call's targets and evidence, and
/// hands the replies to `take` in the order of the orders. Both are opaque bytes.
///
/// Where the workers have the caller's instruction set, the answer is the one without an executor.
using Executor = std::function<void(const std::vector<std::string>& orders,
                                    const std::function<void(std::string_view reply)>& take)>;

}  // namespace bayesweave
