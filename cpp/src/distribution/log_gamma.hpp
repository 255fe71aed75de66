#pragma once

#include <cmath>

#ifdef __APPLE__
extern "C" double lgamma_r(double, int*);  // declared there only under _REENTRANT
#endif

namespace bayesweave {

/// For positive x. std::lgamma writes a global, so threads may not share it.
inline double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

}  // namespace bayesweave
