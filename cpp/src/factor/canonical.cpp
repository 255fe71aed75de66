#include "bayesweave/factor/canonical.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/matrix.hpp"
#include "distribution/parameters.hpp"
#include "distribution/special.hpp"
#include "factor/scopes.hpp"

namespace bayesweave {
namespace {

std::size_t total_width(const Scope& scope) {
  return std::accumulate(scope.begin(), scope.end(), std::size_t{0},
                         [](std::size_t total, const Axis& axis) { return total + axis.size; });
}

/// The places in x of the components of some axes.
std::vector<int> components(const Scope& scope, const std::vector<int>& axes) {
  std::vector<int> places;
  places.reserve(total_width(scope));
  for (const int axis : axes) {
    int first = 0;
    for (int earlier = 0; earlier < axis; ++earlier) first += scope[earlier].size;
    for (int part = 0; part < scope[axis].size; ++part) places.push_back(first + part);
  }
  return places;
}

/// Runs `work`, and names the variables before the message of any ModelError.
template <class Work>
decltype(auto) naming_scope(const Scope& scope, const Work& work) {
  try {
    return work();
  } catch (const ModelError& error) {
    throw ModelError(concat("the factor over ", describe_scope(scope), ": ", error.what()));
  }
}

/// The Cholesky factor of the block of K over some axes. An error names the first axis at which
/// the block stops being positive definite.
Triangle factor_block(const Canonical& factor, const std::vector<int>& axes) {
  const auto leading = [&](std::size_t count) {
    const auto places = components(factor.scope(), {axes.begin(), axes.begin() + count});
    return factor_definite(submatrix(factor.K(), factor.h().size(), places, places), places.size());
  };
  if (auto triangle = leading(axes.size())) return std::move(*triangle);
  const int culprit = *std::ranges::partition_point(
      axes, [&](const int& axis) { return leading(&axis - axes.data() + 1).has_value(); });
  throw ModelError(concat("'", factor.scope()[culprit].name,
                          "' cannot be integrated out: K is not ", "positive definite over ",
                          describe_scope(pick_axes(factor.scope(), axes)),
                          ". Multiply in its prior first"));
}

/// a - b, but zero where that is within `noise` of b's size: a flat direction must stay flat, or
/// it would pass for a very wide Gaussian.
double difference(double a, double b, double noise) {
  return std::abs(a - b) <= noise * std::abs(b) ? 0 : a - b;
}

}  // namespace

Canonical::Canonical(Derived, Scope scope, std::vector<double> K, std::vector<double> h, double g)
    : scope_(std::move(scope)), K_(std::move(K)), h_(std::move(h)), g_(g) {
  naming_scope(scope_, [&] {
    check_finite("an entry of K", K_);
    check_finite("an entry of h", h_);
    if (!(g < kInfinity)) throw ModelError(concat("g is ", g, ", but must be below infinity"));
  });
}

Canonical::Canonical(Scope scope, std::vector<double> K, std::vector<double> h, double g)
    : Canonical(Derived{}, std::move(scope), std::move(K), std::move(h), g) {
  check_scope(scope_);
  naming_scope(scope_, [&] {
    if (h_.size() != total_width(scope_)) {
      throw ModelError(concat("h must have ", total_width(scope_), " entries, not ", h_.size()));
    }
    make_symmetric(K_, h_.size(), "K");
  });
}

Canonical Canonical::from_normal(Scope scope, const MultivariateNormal& normal) {
  auto K = naming_scope(scope, [&] {
    if (normal.rank() < normal.dimension()) throw ModelError("zero variance has no canonical form");
    return normal.precision();
  });
  auto h = times_transpose(K, normal.width(), normal.mean(), 1);
  return {std::move(scope), std::move(K), std::move(h),
          normal.log_pdf(std::vector<double>(normal.width()))};
}

Canonical Canonical::linear_gaussian(const Axis& child, const Scope& parents, Numbers A,
                                     Numbers intercept, Numbers covariance) {
  Scope scope{child};
  scope.insert(scope.end(), parents.begin(), parents.end());
  check_scope(scope);
  const std::size_t rows = child.size, inputs = total_width(parents), size = rows + inputs;
  const Triangle triangle = naming_node(child.name, [&] {
    if (intercept.size() != rows || A.size() != rows * inputs) {
      throw ModelError(concat("it needs an intercept of ", rows, " and a matrix of ", rows, " by ",
                              inputs, " for ", describe_scope(parents), ", but they have ",
                              intercept.size(), " and ", A.size(), " entries"));
    }
    std::vector<double> matrix(covariance.begin(), covariance.end());
    make_symmetric(matrix, rows, "the covariance");
    Triangle root = factor_semidefinite(matrix, rows);
    if (root.rank < child.size) throw ModelError("zero variance has no canonical form");
    return root;
  });
  // With B = [I, -A] and the covariance L L', everything follows from the solutions of L W = B.
  std::vector<double> columns(size * rows);
  for (std::size_t row = 0; row < rows; ++row) {
    columns[row * (rows + 1)] = 1;
    for (std::size_t input = 0; input < inputs; ++input) {
      columns[(rows + input) * rows + row] = -A[row * inputs + input];
    }
  }
  const auto solved = triangle.solve(columns), shift = triangle.solve(intercept);
  const double g = -(rows * kLogTwoPi + triangle.log_determinant + dot(shift, shift)) / 2;
  return {Derived{}, std::move(scope), gram(solved, size), times_transpose(solved, size, shift, 1),
          g};
}

Canonical Canonical::combine(const Canonical& other, double sign) const {
  Scope scope;
  scope.reserve(scope_.size() + other.scope_.size());
  scope = scope_;
  extend_scope(scope, other.scope_);
  if (sign < 0 && other.g_ == -kInfinity && g_ > -kInfinity) {
    throw ModelError(
        concat("the factor over ", describe_scope(other.scope_), " is zero, so it cannot divide"));
  }
  const std::size_t size = total_width(scope), own = h_.size();
  require_room(static_cast<double>(size) * size * sizeof(double), "the product's K");
  std::vector<double> K(size * size), h(size);
  std::ranges::copy(h_, h.begin());
  for (std::size_t row = 0; row < own; ++row) std::copy_n(&K_[row * own], own, &K[row * size]);
  std::vector<int> axes(other.scope_.size());
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i] = find_axis(scope, other.scope_[i].name);
  const auto places = components(scope, axes);
  const std::size_t width = places.size();
  for (std::size_t row = 0; row < width; ++row) h[places[row]] += sign * other.h_[row];
  // Columns that are neighbours in both factors go in one vector loop.
  for (std::size_t first = 0, last = 0; first < width; first = last) {
    last = first + 1;
    while (last < width && places[last] == places[last - 1] + 1) ++last;
    for (std::size_t row = 0; row < width; ++row) {
      double* entries = &K[places[row] * size + places[first]];
      const double* added = &other.K_[row * width + first];
      for (std::size_t at = 0; at < last - first; ++at)
        entries[at] = difference(entries[at], -sign * added[at], 4 * kEpsilon);
    }
  }
  return {Derived{}, std::move(scope), std::move(K), std::move(h),
          g_ == -kInfinity ? g_ : g_ + sign * other.g_};
}

Canonical Canonical::integrate(const std::vector<int>& axes) const {
  if (axes.empty()) return *this;
  const auto gone = components(scope_, axes), kept = complement(gone, h_.size());
  Scope scope = pick_axes(scope_, complement(axes, scope_.size()));
  auto K = submatrix(K_, h_.size(), kept, kept);
  auto h = pick(h_, kept);
  if (g_ == -kInfinity) return {Derived{}, std::move(scope), std::move(K), std::move(h), g_};

  // With Kyy = L L', solve for each row of Kxy and then for hy.
  const Triangle triangle = factor_block(*this, axes);
  auto rows = submatrix(K_, h_.size(), kept, gone);
  for (const int place : gone) rows.push_back(h_[place]);
  const std::size_t size = kept.size();
  const auto products = gram(triangle.solve(rows), size + 1);
  const double noise = 8 * kEpsilon * h_.size() / std::max(triangle.least_share, 1e-4);
  for (std::size_t row = 0; row < size; ++row) {
    h[row] -= products[row * (size + 1) + size];
    for (std::size_t column = 0; column < size; ++column) {
      double& entry = K[row * size + column];
      entry = difference(entry, products[row * (size + 1) + column], noise);
    }
  }
  const double g = g_ + (gone.size() * kLogTwoPi - triangle.log_determinant + products.back()) / 2;
  return {Derived{}, std::move(scope), std::move(K), std::move(h), g};
}

Canonical Canonical::marginalize(const Names& names) const {
  return integrate(require_axes(scope_, names));
}

double Canonical::log_mass() const { return integrate(complement({}, scope_.size())).g_; }

Canonical Canonical::normalized() const {
  if (g_ == -kInfinity) {
    throw ImpossibleEvidence(
        concat("the factor over ", describe_scope(scope_), " is zero throughout"));
  }
  return with_g(-with_g(0).log_mass());
}

MultivariateNormal Canonical::to_normal() const {
  if (scope_.empty()) throw ModelError("a factor over no variable is a number, not a distribution");
  if (g_ == -kInfinity) {
    throw ImpossibleEvidence(
        concat("the factor over ", describe_scope(scope_), " is zero throughout"));
  }
  return {factor_block(*this, complement({}, scope_.size())).solve_both(h_), Precision{K_}};
}

Canonical Canonical::reduce(const Assignment& assignment) const {
  const auto axes = require_axes(scope_, names_of(assignment));
  const auto places = components(scope_, axes);
  Scope scope = scope_;
  std::vector<int> seen;
  std::vector<double> values;
  const int* place = places.data();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto& [name, given] = assignment[i];
    const auto* label = std::get_if<Label>(&given);
    double number = label ? as_number(*label).value_or(NAN) : 0;
    if (std::get_if<bool>(label) != nullptr) number = NAN;
    const Numbers numbers = label ? Numbers(&number, 1) : std::get<std::vector<double>>(given);
    if (std::ssize(numbers) != scope[axes[i]].size || std::isnan(number) ||
        std::ranges::any_of(numbers, [](double value) { return std::isinf(value); })) {
      throw EvidenceError(concat("'", name, "' takes ", scope[axes[i]].size, " finite number(s)"));
    }
    for (const double value : numbers) {
      if (!std::isnan(value)) {
        seen.push_back(*place);
        values.push_back(value);
        --scope[axes[i]].size;
      }
      ++place;
    }
  }
  std::erase_if(scope, [](const Axis& axis) { return axis.size == 0; });
  const auto pull = [&](int row) {
    double total = 0;
    for (std::size_t i = 0; i < seen.size(); ++i)
      total += K_[row * h_.size() + seen[i]] * values[i];
    return total;
  };
  const auto kept = complement(seen, h_.size());
  std::vector<double> h(kept.size());
  std::ranges::transform(kept, h.begin(), [&](int row) { return h_[row] - pull(row); });
  double g = g_;
  for (std::size_t i = 0; i < seen.size(); ++i) g += values[i] * (h_[seen[i]] - pull(seen[i]) / 2);
  return {Derived{}, std::move(scope), submatrix(K_, h_.size(), kept, kept), std::move(h), g};
}

Canonical Canonical::reorder(const Names& names) const {
  const auto axes = require_all_axes(scope_, names), places = components(scope_, axes);
  return {Derived{}, pick_axes(scope_, axes), submatrix(K_, h_.size(), places, places),
          pick(h_, places), g_};
}

}  // namespace bayesweave
