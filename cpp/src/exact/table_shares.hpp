#pragma once

#include "exact/table_plan.hpp"

namespace bayesweave {

/// Lists of steps in increasing order. All but the last are made of whole subtrees, so threads can
/// run them side by side. The last has the steps above those. Empty if sharing would not pay.
Lists share_steps(const TablePlan& plan, int threads);

}  // namespace bayesweave
