#include "temporal/regression.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/parallel.hpp"
#include "distribution/parameters.hpp"
#include "distribution/program.hpp"
#include "exact/continuous_rows.hpp"

namespace bayesweave::temporal {
namespace {

/// A sum this far below its terms is rounding error.
constexpr double kCancelled = 1e-12;
constexpr double kEntryTolerance = 1e-6;
/// Of a vector whose matrix is made of expressions.
constexpr int kLargestVarying = 32;

/// Combines the intercepts of `parts`, and then their slopes slot by slot.
template <class Combine>
Affine each_slot(const std::vector<Affine>& parts, const Combine& combine) {
  const Expression zero = 0;
  Expressions intercepts;
  std::map<int, Expressions> slopes;
  for (const Affine& part : parts) {
    for (const auto& [slot, slope] : part.slopes) {
      slopes.try_emplace(slot, parts.size(), zero).first->second[intercepts.size()] = slope;
    }
    intercepts.push_back(part.intercept);
  }
  Affine result{combine(intercepts), {}};
  for (const auto& [slot, terms] : slopes) {
    Expression slope = combine(terms);
    if (slope.constant() != 0.0) result.slopes.emplace(slot, std::move(slope));
  }
  return result;
}

/// A weighted sum of affine forms. Constants are added as numbers, since a dense model has many.
class AffineSum {
 public:
  void add(double weight, const Affine& part) {
    intercept_.add(weight, part.intercept);
    auto place = slopes_.begin();
    for (const auto& [slot, slope] : part.slopes) {
      if (place == slopes_.end() || place->first != slot) place = slopes_.try_emplace(slot).first;
      (place++)->second.add(weight, slope);
    }
  }

  Affine total(double constant) const {
    Affine result{intercept_.total(), {}};
    if (constant != 0) result.intercept = result.intercept + constant;
    for (const auto& [slot, sum] : slopes_) {
      Expression slope = sum.total();
      if (slope.constant() != 0.0)
        result.slopes.emplace_hint(result.slopes.end(), slot, std::move(slope));
    }
    return result;
  }

 private:
  struct Sum {
    void add(double weight, const Expression& term) {
      if (term.term().operation == Operation::Constant) {
        number += weight * term.term().numbers[0];
        size += std::abs(weight * term.term().numbers[0]);
      } else {
        weights.push_back(weight);
        terms.push_back(term);
      }
    }
    Expression total() const {
      const double constant = std::abs(number) < kCancelled * size ? 0 : number;
      return terms.empty() ? constant : weighted_sum(weights, terms, constant);
    }

    double number = 0, size = 0;
    std::vector<double> weights;
    Expressions terms;
  };

  Sum intercept_;
  std::map<int, Sum> slopes_;
};

Affine scaled(Operation operation, const Affine& part, const Expression& factor) {
  return each_slot({part}, [&](const Expressions& terms) {
    return terms[0].constant() == 0.0 ? terms[0] : apply(operation, {terms[0], factor});
  });
}

/// How each component of a Gaussian vector regresses on the others' deviations from their means.
struct Noises {
  Expressions slopes, variances;
};

/// A matrix of expressions is factored as expressions. A bad one gives a negative variance.
Noises noises_of(const Conditional& conditional) {
  const int width = conditional.dimension;
  if (!conditional.numbers.empty()) {
    const Factored rows = regress(std::vector<double>(width),
                                  factor_spread(conditional.form, conditional.numbers, width));
    return {{rows.slopes.begin(), rows.slopes.end()},
            {rows.variances.begin(), rows.variances.end()}};
  }
  const auto given = std::span(conditional.parameters).subspan(width);
  Expressions left(given.begin(), given.end());
  Noises noises{Expressions(given.size(), 0.0), {}};
  const bool is_precision = conditional.form == Form::Precision;
  for (int pivot = 0; pivot < width; ++pivot) {
    const int diagonal = pivot * (width + 1);
    Expression own = where(abs(left[diagonal]) > kCancelled * given[diagonal], left[diagonal], 0);
    Expression is_bad = is_precision ? own <= 0 : own < 0;
    for (int row = pivot + 1; row < width; ++row) {
      const Expression entry = left[row * width + pivot];
      const Expression tolerance =
          kEntryTolerance * sqrt(given[diagonal] * given[row * (width + 1)]);
      is_bad = is_bad | (equal(own, 0) & (abs(entry) > tolerance)) |
               (abs(given[row * width + pivot] - given[pivot * width + row]) > tolerance);
      const Expression ratio = where(own > 0, entry / own, 0);
      for (int column = pivot + 1; column <= row; ++column) {
        Expression& target = left[row * width + column];
        target = target - ratio * left[column * width + pivot];
      }
      noises.slopes[is_precision ? pivot * width + row : row * width + pivot] =
          is_precision ? -ratio : ratio;
      for (int column = 0; !is_precision && column < pivot; ++column) {
        Expression& slope = noises.slopes[row * width + column];
        slope = slope - ratio * noises.slopes[pivot * width + column];
      }
    }
    noises.variances.push_back(where(is_bad, -1, is_precision ? 1 / own : own));
  }
  return noises;
}

bool all_one_constant(const Expressions& options) {
  const auto value = options[0].constant();
  return value && std::ranges::all_of(options, [&](auto& x) { return x.constant() == value; });
}

Expression selected(const Expression& choice, Expressions options) {
  if (all_one_constant(options)) return options[0];
  Term term;
  term.operation = Operation::Select;
  term.operands = std::move(options);
  term.operands.insert(term.operands.begin(), choice);
  return Expression(std::move(term));
}

/// Splits expressions into affine forms. What it finds is valid only if `nonlinear` did not grow.
class Splitter {
 public:
  explicit Splitter(Unknowns& unknowns) : unknowns_(unknowns) {}

  std::vector<Regression> regress(const Conditional& conditional, int own) {
    if (conditional.family == Family::Case) return by_case(conditional, own);
    const std::vector<Affine> parameters = split(conditional.parameters);
    const std::size_t width = std::max(conditional.dimension, 1);
    std::vector<Regression> rows(width);
    for (std::size_t at = 0; at < width; ++at) rows[at].mean = parameters[at];
    if (conditional.family == Family::Normal) {
      refuse(parameters[1]);
      const Expression& spread = conditional.parameters[1];
      rows[0].variance = conditional.form == Form::Sd ? spread * abs(spread) : spread;
    }
    if (conditional.family != Family::MultivariateNormal) return rows;

    for (const Affine& entry : std::span(parameters).subspan(width)) refuse(entry);
    const Noises noises = noises_of(conditional);
    for (std::size_t at = 0; at < width; ++at) {
      AffineSum mean;
      mean.add(1, parameters[at]);
      for (std::size_t other = 0; other < width; ++other) {
        const Expression& slope = noises.slopes[at * width + other];
        if (slope.constant() == 0.0) continue;
        const auto add = [&](double sign, const Affine& part) {
          if (slope.constant()) return mean.add(sign * *slope.constant(), part);
          mean.add(sign, scaled(Operation::Multiply, part, slope));
        };
        add(1, {0, {{own + other, 1}}});
        add(-1, parameters[other]);
      }
      rows[at] = {mean.total(0), noises.variances[at]};
      check_interrupt();
    }
    return rows;
  }

 private:
  std::vector<Regression> by_case(const Conditional& conditional, int own) {
    std::vector<std::vector<Regression>> cases;
    cases.reserve(conditional.cases.size());
    for (const auto& option : conditional.cases) cases.push_back(regress(*option, own));
    const auto pick = [&](const Expressions& options) {
      return all_one_constant(options) ? options[0] : select(conditional.given, options);
    };
    std::vector<Regression> rows;
    for (std::size_t at = 0; at < cases[0].size(); ++at) {
      std::vector<Affine> means;
      Expressions variances;
      for (const auto& option : cases) {
        means.push_back(option[at].mean);
        variances.push_back(option[at].variance);
      }
      rows.push_back({each_slot(means, pick), pick(variances)});
    }
    return rows;
  }

  std::vector<Affine> split(const Expressions& expressions) {
    const Program program(expressions);
    // Empty for a step that has no unknown in it.
    std::vector<std::optional<Affine>> forms(program.size());
    const auto forms_of = [&](std::span<const int> steps, const Expressions& originals) {
      std::vector<Affine> parts;
      parts.reserve(steps.size());
      for (const int step : steps) {
        parts.push_back(forms[step].value_or(Affine{originals[parts.size()], {}}));
      }
      return parts;
    };
    for (std::size_t step = 0; step < program.size(); ++step) {
      const Term& term = program.term(step);
      const auto operands = program.operands(step);
      if (term.operation == Operation::Component) {
        const int slot = unknowns_.slot_of(term);
        if (slot >= 0 && !unknowns_.nonlinear.contains(slot)) forms[step] = Affine{0, {{slot, 1}}};
      } else if (std::ranges::any_of(operands, [&](int at) { return forms[at].has_value(); })) {
        forms[step] = combine(term, forms_of(operands, term.operands));
      }
    }
    return forms_of(program.outputs(), expressions);
  }

  Affine combine(const Term& term, std::vector<Affine> parts) {
    switch (term.operation) {
      case Operation::Sum: {
        AffineSum sum;
        for (std::size_t at = 0; at < parts.size(); ++at) sum.add(term.numbers[at + 1], parts[at]);
        return sum.total(term.numbers[0]);
      }
      case Operation::Select: {
        refuse(parts[0]);
        const Expression choice = parts[0].intercept;
        parts.erase(parts.begin());
        return each_slot(parts, [&](const Expressions& terms) { return selected(choice, terms); });
      }
      case Operation::Multiply:
        if (priority(parts[0]) >= priority(parts[1])) std::swap(parts[0], parts[1]);
        [[fallthrough]];
      case Operation::Divide:
        refuse(parts[1]);
        return scaled(term.operation, parts[0], parts[1].intercept);
      default:
        Expressions operands;
        for (const Affine& part : parts) {
          refuse(part);
          operands.push_back(part.intercept);
        }
        return {apply(term.operation, std::move(operands)), {}};
    }
  }

  int priority(const Affine& part) const {
    int least = std::numeric_limits<int>::max();
    for (const auto& entry : part.slopes) least = std::min(least, unknowns_.priority(entry.first));
    return least;
  }

  void refuse(const Affine& part) {
    for (const auto& entry : part.slopes) unknowns_.nonlinear.insert(entry.first);
  }

  Unknowns& unknowns_;
};

}  // namespace

bool is_gaussian(const Conditional& conditional) {
  switch (conditional.family) {
    case Family::Case:
      return std::ranges::all_of(conditional.cases, [](auto& each) { return is_gaussian(*each); });
    case Family::MultivariateNormal:
      return !conditional.numbers.empty() || conditional.dimension <= kLargestVarying;
    default:
      return conditional.family == Family::Normal || conditional.family == Family::PointMass;
  }
}

std::vector<Regression> regress(const Conditional& conditional, int own, Unknowns& unknowns) {
  while (true) {
    const std::size_t known = unknowns.nonlinear.size();
    auto rows = Splitter(unknowns).regress(conditional, own);
    if (unknowns.nonlinear.size() == known) return rows;
  }
}

Factored regress(std::span<const double> mean, Spread spread) {
  std::vector<int> components(mean.size());
  std::iota(components.begin(), components.end(), 0);
  Node node;
  node.variable = std::make_shared<const Variable>(Variable{{}, {}, static_cast<int>(mean.size())});
  node.configurations = 1;
  node.gaussian.intercepts.assign(mean.begin(), mean.end());
  node.gaussian.spreads.push_back(std::make_shared<const Spread>(std::move(spread)));
  Regressions rows(node, components);
  return {std::move(rows.intercepts), std::move(rows.coefficients), std::move(rows.variances)};
}

}  // namespace bayesweave::temporal
