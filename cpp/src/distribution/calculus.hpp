#pragma once

// Derivatives and bounds of expressions.

#include "distribution/program.hpp"

namespace bayesweave {

/// With respect to the one variable that the expression mentions. Steps count as flat.
Expression derivative(const Expression& expression);

struct Bounds {
  double low;
  double high;
};

/// The least bounds that hold both.
Bounds join(Bounds a, Bounds b);

struct Enclosure {
  /// One for each expression. They allow for rounding and overflow, and may be far from tight.
  std::vector<Bounds> outputs;
  /// False if the range may hold a jump, a pole or a point outside a function's domain.
  bool is_continuous = true;
};

/// Interval arithmetic: bounds on the program's values, from those of its Component and Lookup
/// terms.
Enclosure enclose(const Program& program, const std::function<Bounds(const Term&)>& bound_leaf);
/// For a program in one continuous scalar, which is within `x`.
Enclosure enclose(const Program& program, Bounds x);

}  // namespace bayesweave
