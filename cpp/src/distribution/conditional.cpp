#include "bayesweave/distribution/conditional.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "distribution/parameters.hpp"
#include "distribution/scalar_family.hpp"

namespace bayesweave {
namespace {

constexpr int kMaxNesting = 100;
constexpr std::size_t kMaxCases = 1 << 22;

constexpr auto kFamilyNames = std::to_array<std::string_view>(
    {"Categorical", "Normal", "MultivariateNormal", "PointMass", "Case", "Mixture", "NoisyMax",
     "Uniform", "LogNormal", "Exponential", "Gamma", "Beta", "StudentT", "Laplace", "Weibull",
     "TruncatedNormal", "Poisson", "Binomial"});
static_assert(kFamilyNames.size() == static_cast<std::size_t>(Family::Binomial) + 1);

Conditional make(Family family, Form form, int dimension, Expressions parameters,
                 std::vector<double> numbers = {}) {
  return {family, form, {}, dimension, {}, std::move(numbers), std::move(parameters), {}};
}

Conditional make_vector(Family family, Form form, Expressions values,
                        std::vector<double> numbers = {}) {
  const int dimension = static_cast<int>(values.size());
  return make(family, form, dimension, std::move(values), std::move(numbers));
}

Conditional with_cases(Conditional result, std::vector<Conditional> cases) {
  if (!cases.empty()) {
    result.states = cases[0].states;
    result.dimension = cases[0].dimension;
  }
  for (Conditional& option : cases)
    result.cases.push_back(std::make_shared<const Conditional>(std::move(option)));
  return result;
}

void check_count(const char* what, std::size_t count, std::size_t wanted) {
  if (count != wanted)
    throw ModelError(concat("there are ", count, " ", what, ", where ", wanted, " are needed"));
}

/// " (given a = 'x', b = 'y')", or nothing without parents.
std::string describe_configuration(std::span<const Handle> parents, std::size_t configuration) {
  std::string text;
  for (auto parent = parents.rbegin(); parent != parents.rend(); ++parent) {
    const auto& states = parent->variable()->states;
    text = concat(parent->name(), " = ", describe(states[configuration % states.size()]),
                  text.empty() ? "" : ", ", text);
    configuration /= states.size();
  }
  return text.empty() ? text : concat(" (given ", text, ")");
}

void check_table(Conditional& conditional) {
  const std::size_t states = conditional.states.size();
  const std::size_t rows = configuration_count(conditional.given);
  check_count("probabilities", conditional.numbers.size(), rows * states);
  for (std::size_t row = 0; row < rows; ++row) {
    try {
      normalise_row(std::span(conditional.numbers).subspan(row * states, states));
    } catch (const ModelError& error) {
      throw ModelError(error.what() + describe_configuration(conditional.given, row));
    }
  }
}

void check_effects(Conditional& conditional) {
  const std::size_t states = conditional.states.size();
  std::size_t rows = 1;
  for (const Handle& parent : conditional.given) rows += configuration_count({&parent, 1});
  check_count("probabilities in its leak and effects", conditional.numbers.size(), rows * states);
  double* row = conditional.numbers.data();
  const auto check_next = [&](std::span<const Handle> parent, std::size_t state) {
    try {
      normalise_row({std::exchange(row, row + states), states});
    } catch (const ModelError& error) {
      throw ModelError(error.what() +
                       (parent.empty() ? " (in the leak)" : describe_configuration(parent, state)));
    }
  };
  check_next({}, 0);
  for (const Handle& parent : conditional.given) {
    for (int state = 0; state < parent.variable()->state_count(); ++state)
      check_next({&parent, 1}, state);
  }
}

void check_weights(const Conditional& conditional) {
  if (conditional.cases.empty() || conditional.cases.size() > kMaxStates)
    throw ModelError(concat("a mixture has from 1 to ", kMaxStates, " components"));
  check_count("weights", conditional.parameters.size(), conditional.cases.size());
  std::vector<double> weights;
  for (const Expression& weight : conditional.parameters) {
    if (const auto value = weight.constant()) weights.push_back(*value);
  }
  if (weights.size() == conditional.cases.size()) normalise_row(weights);
}

void check_constants(const Conditional& conditional) {
  const ScalarFamily& family = scalar_family(conditional.family);
  check_count("parameters", conditional.parameters.size(), family.parameter_count());
  if (!conditional.states.empty() || conditional.dimension != 0)
    throw ModelError(concat("a ", family_name(conditional.family), " is a continuous scalar"));
  std::array<Column, kMostParameters> columns{};
  for (std::size_t at = 0; at < family.parameter_count(); ++at) {
    const Expression& parameter = conditional.parameters[at];
    if (parameter.constant()) columns[at] = {parameter.term().numbers.data(), 0};
  }
  family.check(columns.data(), 1);
}

/// Checks the counts of a family's parameters, and the values of those that are constant.
void check_parameters(const Conditional& conditional) {
  const Expressions& parameters = conditional.parameters;
  const std::size_t width = std::max(conditional.dimension, 1);
  switch (conditional.family) {
    case Family::Categorical:
      check_count(conditional.form == Form::Logits ? "logits" : "probabilities", parameters.size(),
                  conditional.states.size());
      return;
    case Family::Normal:
      check_count("parameters", parameters.size(), 2);
      if (const auto spread = parameters[1].constant())
        check_spread(conditional.form, {&*spread, 1});
      break;
    case Family::MultivariateNormal:
      if (conditional.dimension < 1) throw ModelError("the mean is empty");
      check_count("matrix entries", conditional.numbers.size() + parameters.size() - width,
                  width * width);
      break;
    default:
      check_count("values", parameters.size(), width);
  }
  for (const Expression& mean : std::span(parameters).first(width)) {
    if (const auto value = mean.constant()) {
      check_finite(conditional.family == Family::PointMass ? "the value" : "the mean",
                   {&*value, 1});
    }
  }
}

/// Comes first, since cases that are shared may be far more than the memory that they take.
void count_cases(const Conditional& conditional, int depth, std::size_t& cases) {
  if (depth > kMaxNesting || ++cases > kMaxCases) {
    throw ModelError(concat("cases may nest ", kMaxNesting, " deep and number ", kMaxCases));
  }
  for (const auto& option : conditional.cases) count_cases(*option, depth + 1, cases);
}

std::shared_ptr<const Conditional> check(Conditional conditional) {
  if (conditional.dimension > kMaxDimension) {
    throw ModelError(
        concat("a vector may have ", kMaxDimension, " components, not ", conditional.dimension));
  }
  std::vector<const Variable*> given;
  given.reserve(conditional.given.size());
  for (const Handle& parent : conditional.given) given.push_back(parent.variable().get());
  std::ranges::sort(given);
  if (const auto twice = std::ranges::adjacent_find(given); twice != given.end())
    throw ModelError(concat("the parent '", (*twice)->name, "' is given twice"));
  if (conditional.family == Family::Categorical || conditional.family == Family::NoisyMax)
    check_states(conditional.states);

  if (conditional.family == Family::Case) {
    check_case_count(conditional.given, conditional.cases.size());
    for (std::size_t at = 0; at < conditional.cases.size(); ++at) {
      auto& option = conditional.cases[at];
      try {
        option = check(*option);
        if (option->states != conditional.states || option->dimension != conditional.dimension) {
          throw ModelError("its cases must have the same states, or the same dimension");
        }
      } catch (const ModelError& error) {
        throw ModelError(error.what() + describe_configuration(conditional.given, at));
      }
    }
  } else if (conditional.family == Family::Mixture) {
    check_weights(conditional);
    for (auto& component : conditional.cases) {
      component = check(*component);
      if (!component->states.empty() || component->dimension != conditional.dimension)
        throw ModelError("its components must be continuous, and of one dimension");
    }
  } else if (conditional.family == Family::NoisyMax) {
    check_effects(conditional);
  } else if (conditional.family >= Family::Uniform) {
    check_constants(conditional);
  } else if (conditional.form == Form::Table) {
    check_table(conditional);
  } else {
    check_parameters(conditional);
  }
  return std::make_shared<const Conditional>(std::move(conditional));
}

}  // namespace

std::string_view family_name(Family family) { return kFamilyNames[static_cast<int>(family)]; }

std::optional<Family> find_family(std::string_view name) {
  const auto* found = std::ranges::find(kFamilyNames, name);
  if (found == kFamilyNames.end()) return std::nullopt;
  return static_cast<Family>(found - kFamilyNames.begin());
}

std::shared_ptr<const Conditional> checked(Conditional conditional) {
  std::size_t cases = 0;
  count_cases(conditional, 0, cases);
  return check(std::move(conditional));
}

Conditional categorical(std::vector<Label> states, std::vector<double> table,
                        std::vector<Handle> given) {
  return {Family::Categorical,
          Form::Table,
          std::move(states),
          0,
          std::move(given),
          std::move(table),
          {},
          {}};
}

Conditional categorical(std::vector<Label> states, Form form, Expressions parameters) {
  return {Family::Categorical, form, std::move(states), 0, {}, {}, std::move(parameters), {}};
}

Conditional normal(Expression mean, Sd sd) {
  return make(Family::Normal, Form::Sd, 0, {std::move(mean), std::move(sd.value)});
}

Conditional normal(Expression mean, Var variance) {
  return make(Family::Normal, Form::Variance, 0, {std::move(mean), std::move(variance.value)});
}

Conditional multivariate_normal(Expressions mean, Cov covariance) {
  return make_vector(Family::MultivariateNormal, Form::Covariance, std::move(mean),
                     std::move(covariance.matrix));
}

Conditional multivariate_normal(Expressions mean, Precision precision) {
  return make_vector(Family::MultivariateNormal, Form::Precision, std::move(mean),
                     std::move(precision.matrix));
}

Conditional multivariate_normal(Expressions mean, Form form, const Expressions& matrix) {
  Conditional result = make_vector(Family::MultivariateNormal, form, std::move(mean));
  for (const Expression& entry : matrix) {
    if (const auto value = entry.constant()) result.numbers.push_back(*value);
  }
  if (result.numbers.size() < matrix.size()) {
    result.numbers.clear();
    result.parameters.insert(result.parameters.end(), matrix.begin(), matrix.end());
  }
  return result;
}

Conditional parametric(Family family, Expressions parameters) {
  return make(family, Form::Plain, 0, std::move(parameters));
}

Conditional uniform(Expression low, Expression high) {
  return parametric(Family::Uniform, {std::move(low), std::move(high)});
}

Conditional log_normal(Expression mu, Expression sigma) {
  return parametric(Family::LogNormal, {std::move(mu), std::move(sigma)});
}

Conditional exponential(Expression rate) {
  return parametric(Family::Exponential, {std::move(rate)});
}

Conditional gamma(Expression shape, Expression rate) {
  return parametric(Family::Gamma, {std::move(shape), std::move(rate)});
}

Conditional beta(Expression a, Expression b) {
  return parametric(Family::Beta, {std::move(a), std::move(b)});
}

Conditional student_t(Expression df, Expression loc, Expression scale) {
  return parametric(Family::StudentT, {std::move(df), std::move(loc), std::move(scale)});
}

Conditional laplace(Expression loc, Expression scale) {
  return parametric(Family::Laplace, {std::move(loc), std::move(scale)});
}

Conditional weibull(Expression shape, Expression scale) {
  return parametric(Family::Weibull, {std::move(shape), std::move(scale)});
}

Conditional truncated_normal(Expression mean, Sd sd, Expression low, Expression high) {
  return parametric(Family::TruncatedNormal,
                    {std::move(mean), std::move(sd.value), std::move(low), std::move(high)});
}

Conditional poisson(Expression rate) { return parametric(Family::Poisson, {std::move(rate)}); }

Conditional binomial(Expression n, Expression p) {
  return parametric(Family::Binomial, {std::move(n), std::move(p)});
}

Conditional mixture(Expressions weights, std::vector<Conditional> components) {
  return with_cases(make(Family::Mixture, Form::Plain, 0, std::move(weights)),
                    std::move(components));
}

Conditional noisy_max(std::vector<Label> states, std::vector<Handle> given,
                      std::span<const double> effects, std::vector<double> leak) {
  leak.insert(leak.end(), effects.begin(), effects.end());
  return {Family::NoisyMax,
          Form::Plain,
          std::move(states),
          0,
          std::move(given),
          std::move(leak),
          {},
          {}};
}

Conditional deterministic(const Expression& value) {
  if (!value.term().is_boolean) return point_mass(value);
  return categorical({false, true}, Form::Plain, {1 - value, value});
}

Conditional point_mass(Expression value) {
  return make(Family::PointMass, Form::Plain, 0, {std::move(value)});
}

Conditional point_mass(Expressions values) {
  return make_vector(Family::PointMass, Form::Plain, std::move(values));
}

Conditional choose(std::vector<Handle> parents, std::vector<Conditional> cases) {
  Conditional result = make(Family::Case, Form::Plain, 0, {});
  result.given = std::move(parents);
  return with_cases(std::move(result), std::move(cases));
}

}  // namespace bayesweave
