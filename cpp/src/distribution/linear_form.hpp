#pragma once

#include <span>
#include <utility>
#include <vector>

#include "distribution/program.hpp"

namespace bayesweave {

/// How an expression depends on its continuous variables.
enum class Degree { Constant, Affine, Nonlinear };

/// Finds out which of a program's expressions are affine once the discrete variables are fixed,
/// and their coefficients. Time is linear in the program's size.
class LinearForm {
 public:
  /// `slots` has an entry for each step: for a Lookup, its variable's position among the states
  /// that `fix` takes; for a Component, its position among the coefficients.
  LinearForm(const Program& program, std::vector<int> slots);

  /// Redoes only the steps that depend on the first state that changed, or on a later one.
  void fix(std::span<const int> states);

  Degree degree(std::size_t output) const { return degrees_[program_.outputs()[output]]; }
  /// The value where every continuous variable is zero.
  double intercept(std::size_t output) const { return values_[program_.outputs()[output]]; }
  /// Adds the coefficients of an affine output to `coefficients`.
  void add_coefficients(std::size_t output, double* coefficients);

 private:
  void evaluate(int step);

  const Program& program_;
  std::vector<int> slots_;
  std::vector<int> states_;
  /// Each step, after the last position of a state that it depends on. Sorted.
  std::vector<std::pair<int, int>> order_;
  std::vector<double> values_;
  std::vector<Degree> degrees_;
  std::vector<double> slopes_;
};

}  // namespace bayesweave
