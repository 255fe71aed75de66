#include "distribution/linear_form.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bayesweave {

LinearForm::LinearForm(const Program& program, std::vector<int> slots)
    : program_(program),
      slots_(std::move(slots)),
      values_(program.size()),
      degrees_(program.size()),
      slopes_(program.size()) {
  order_.reserve(program.size());
  for (int step = 0; std::cmp_less(step, program.size()); ++step) {
    int last = program.term(step).operation == Operation::Lookup ? slots_[step] : -1;
    for (const int operand : program.operands(step)) last = std::max(last, order_[operand].first);
    order_.emplace_back(last, step);
  }
  std::ranges::sort(order_);
}

void LinearForm::fix(std::span<const int> states) {
  auto next = order_.begin();
  if (!states_.empty()) {
    const auto changed = std::ranges::mismatch(states, states_).in1 - states.begin();
    next = std::ranges::lower_bound(order_, std::pair(static_cast<int>(changed), 0));
  }
  states_.assign(states.begin(), states.end());
  for (; next != order_.end(); ++next) evaluate(next->second);
}

void LinearForm::evaluate(int step) {
  const Term& term = program_.term(step);
  const auto operands = program_.operands(step);
  double& value = values_[step];
  Degree& degree = degrees_[step] = Degree::Constant;
  switch (term.operation) {
    case Operation::Component:
      degree = Degree::Affine;
      break;
    case Operation::Lookup:
      value = term.numbers[states_[slots_[step]]];
      break;
    case Operation::Constant:
    case Operation::Sum:
      value = term.numbers[0];
      for (std::size_t at = 0; at < operands.size(); ++at) {
        value += term.numbers[at + 1] * values_[operands[at]];
        degree = std::max(degree, degrees_[operands[at]]);
      }
      break;
    case Operation::Select:
      value = values_[operands[0]];
      if (degrees_[operands[0]] != Degree::Constant) {
        degree = Degree::Nonlinear;
      } else if (!std::isnan(value)) {
        const int chosen = operands[1 + static_cast<std::size_t>(value)];
        value = values_[chosen];
        degree = degrees_[chosen];
      }
      break;
    default: {
      const int x = operands.front();
      const int y = operands.back();
      apply_to_columns(term.operation, &values_[x], &values_[y], 1, &value);
      degree = std::max(degrees_[x], degrees_[y]);
      const bool scales = (term.operation == Operation::Multiply &&
                           std::min(degrees_[x], degrees_[y]) == Degree::Constant) ||
                          (term.operation == Operation::Divide && degrees_[y] == Degree::Constant);
      if (degree != Degree::Constant && !scales) degree = Degree::Nonlinear;
    }
  }
}

// Reverse-mode differentiation, through the affine steps alone.
void LinearForm::add_coefficients(std::size_t output, double* coefficients) {
  const auto pass = [this](int step, double slope) {
    if (degrees_[step] == Degree::Affine) slopes_[step] += slope;
  };
  const int root = program_.outputs()[output];
  if (degrees_[root] == Degree::Constant) return;
  pass(root, 1);
  for (int step = root; step >= 0; --step) {
    const double slope = std::exchange(slopes_[step], 0);
    if (slope == 0) continue;
    const Term& term = program_.term(step);
    const auto operands = program_.operands(step);
    switch (term.operation) {
      case Operation::Component:
        coefficients[slots_[step]] += slope;
        break;
      case Operation::Sum:
        for (std::size_t at = 0; at < operands.size(); ++at)
          pass(operands[at], slope * term.numbers[at + 1]);
        break;
      case Operation::Select:
        pass(operands[1 + static_cast<std::size_t>(values_[operands[0]])], slope);
        break;
      case Operation::Multiply:
        pass(operands[0], slope * values_[operands[1]]);
        pass(operands[1], slope * values_[operands[0]]);
        break;
      default:
        pass(operands[0], slope / values_[operands[1]]);
    }
  }
}

}  // namespace bayesweave
