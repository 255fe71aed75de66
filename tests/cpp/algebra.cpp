#include <array>

#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/empirical.hpp"
#include "bayesweave/distribution/families.hpp"
#include "bayesweave/distribution/transform.hpp"
#include "bayesweave/eigen.hpp"
#include "bayesweave/model/factors.hpp"
#include "check.hpp"

using namespace bayesweave;

TEST(gaussian_algebra_takes_eigen_matrices) {
  Eigen::MatrixXd map(2, 2);
  map << 2, 0, 1.5, std::sqrt(6.75);
  const MultivariateNormal unit({0, 0}, Precision{{1, 0, 0, 1}});
  const MultivariateNormal pair = unit.affine(flatten(map), std::array{1.0, 2.0});
  const MultivariateNormal given = pair.condition(std::array{1}, std::array{5.0});
  CHECK_NEAR(given.mean()[0], 2, 1e-14);
  CHECK_NEAR(given.covariance()[0], 3, 1e-14);
  const auto draws = pair.sample(40'001, 0);
  CHECK_NEAR(as_matrix(draws, 2).col(1).mean(), 2, 0.06);
}

TEST(draws_and_densities_agree_at_every_size) {
  for (std::size_t size = 1; size < 12; ++size) {
    std::vector<double> matrix(size * size, 0.5);
    for (std::size_t row = 0; row < size; ++row) matrix[row * (size + 1)] = 1.0 + row;
    const std::vector<double> mean(size, 3);
    for (const MultivariateNormal& normal :
         {MultivariateNormal(mean, Cov{matrix}), MultivariateNormal(mean, Precision{matrix})}) {
      const auto logs = normal.evaluate(Quantity::LogPdf, normal.sample(20'003, size));
      CHECK_NEAR(-as_matrix(logs).mean(), normal.entropy(), 0.02 * std::sqrt(size));
    }
  }
}

TEST(a_scalar_changes_variables) {
  const auto z = std::make_shared<Normal>(0, Sd{1});
  CHECK_NEAR(transform(z, [](const Expression& x) { return -2 * x; })->pdf(1), 0.176032663382,
             1e-12);
  CHECK_THROWS(ModelError, "not monotone", transform(z, [](const Expression& x) { return x * x; }));
}

TEST(a_fused_contraction_takes_any_number_of_tables) {
  const Table prior({{"c", 2}}, {0.3, 0.7}), on({{"c", 2}}, {0.1, 0.9}),
      off({{"c", 2}}, {0.9, 0.1});
  std::vector<const Table*> tables(1000, &on);
  tables.resize(2000, &off);
  tables.push_back(&prior);
  CHECK_NEAR(Table::contract(tables, {"c"}).log_mass(), -2407.94560865, 1e-8);
  CHECK_NEAR(Table::contract(std::span(tables).last(6), {"c"}, Combine::Maximum).values()[0],
             0.3 * std::pow(0.9, 5), 1e-15);
}

TEST(canonical_factors_agree_with_the_joint_gaussian) {
  const Canonical prior = Canonical::from_normal({{"x", 1}}, MultivariateNormal({1}, Cov{{4}}));
  const Canonical sensor = Canonical::linear_gaussian({"y", 1}, {{"x", 1}}, std::array{2.0},
                                                      std::array{3.0}, std::array{1.0});
  const MultivariateNormal x = (prior * sensor).reduce({{"y", 7.0}}).to_normal();
  Network network;
  network.add("y", normal(3 + 2 * network.add("x", normal(1, Var{4})), Var{1}));
  const auto expected = joint_gaussian(network).condition(std::array{1}, std::array{7.0});
  CHECK_NEAR(x.mean()[0], expected.mean()[0], 1e-13);
  const auto factors = network_factors(network);
  CHECK_NEAR(log_mass(multiply(factors[0], factors[1])), 0, 1e-13);
}

TEST(every_scalar_distribution_is_consistent_with_itself) {
  const auto make = []<class Kind>(Kind kind) { return std::make_shared<Kind>(std::move(kind)); };
  const std::vector<UnivariatePtr> all{
      make(Normal(1, Sd{2})),
      make(Uniform(-1, 3)),
      make(LogNormal(0, 0.5)),
      make(Exponential(2)),
      make(Gamma(0.4, 2)),
      make(Gamma(300, 2)),
      make(Beta(0.7, 3)),
      make(StudentT(9, 1, 2)),
      make(Laplace(1, 2)),
      make(Weibull(1.5, 2)),
      make(TruncatedNormal(0, 1, 6, 9)),
      make(Mixture({1, {0.2, 0.3}, {-4, 1}, {1, 2}}, {{0.5, make(Gamma(2, 1))}})),
      transform(make(Beta(2, 2)), [](const Expression& x) { return exp(-x); })};
  for (const UnivariatePtr& one : all) {
    for (const double chance : {1e-6, 0.3, 0.9}) {
      CHECK_NEAR(one->cdf(one->ppf(chance)) / chance, 1, 1e-6);
      CHECK_NEAR(one->sf(one->isf(chance)) / chance, 1, 1e-6);
    }
    const double middle = one->ppf(0.5);
    const double step = 1e-5 * one->sd();
    CHECK_NEAR((one->cdf(middle + step) - one->cdf(middle - step)) / (2 * step * one->pdf(middle)),
               1, 1e-5);
    CHECK_NEAR(one->expectation([](std::span<double>) {}), one->mean(), 1e-6 * one->sd());
    const Empirical drawn(one->sample(4001, 0));
    CHECK_NEAR(drawn.mean(), one->mean(), 0.08 * one->sd());
    CHECK_NEAR(drawn.cdf(middle), 0.5, 0.04);
  }
  for (const UnivariatePtr& count :
       std::vector<UnivariatePtr>{make(Poisson(3)), make(Poisson(4000)), make(Binomial(12, 0.3)),
                                  make(Binomial(900, 0.8))}) {
    const double middle = count->ppf(0.5);
    CHECK_NEAR(count->cdf(middle) - count->cdf(middle - 1), count->pdf(middle), 1e-11);
    CHECK_NEAR(as_matrix(count->sample(4001, 0)).mean(), count->mean(), 0.08 * count->sd());
  }
}

TEST(a_gaussian_orthant_has_its_closed_form) {
  for (std::size_t size = 2; size < 5; ++size) {
    std::vector<double> matrix(size * size, 0.5);
    for (std::size_t row = 0; row < size; ++row) matrix[row * (size + 1)] = 1;
    const std::vector<double> origin(size);
    CHECK_NEAR(MultivariateNormal(origin, Cov{matrix}).cdf(origin), 1.0 / (size + 1), 1e-4);
  }
}

TEST(collapsing_a_mixture_keeps_its_moments) {
  const MultivariateMixture mixture(
      {2, {0.2, 0.3, 0.5}, {0, 0, 1, 2, -3, 1}, {1, 0, 0, 1, 2, 1, 1, 2, 1, -0.5, -0.5, 3}});
  CHECK_NEAR(mixture.collapse(2).covariance()[1], mixture.covariance()[1], 1e-14);
  const MultivariateEmpirical drawn(2, mixture.sample(4001, 0));
  CHECK_NEAR(drawn.cdf(std::array{0.0, 1.0}), mixture.cdf(std::array{0.0, 1.0}), 0.04);
}
