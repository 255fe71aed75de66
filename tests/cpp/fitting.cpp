#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

double log_likelihood(const Network& network, const CaseTable& cases) {
  const BatchPosterior scores = JunctionTree(network).query_batch({}, cases);
  double total = 0;
  for (std::size_t row = 0; row < scores.rows; ++row) total += scores.log_evidence[row];
  return total;
}

}  // namespace

TEST(fitting_counts_and_regresses) {
  const Network structure =
      outline_network({{"coin", {"tails", "heads"}, {}}, {"x", {}, {}}, {"y", {}, {"x"}}});
  const std::vector<StateCode> coins{0, 1, 1, 0};
  const std::vector<double> xs{0, 0, 1, 1}, ys{0, 2, 3, 5}, weights{1, 1, 3, 3};
  const CaseTable cases(
      structure, 4,
      {{.node = 0, .codes = coins}, {.node = 1, .values = xs}, {.node = 2, .values = ys}});
  const Network fitted = fit(structure, cases, {.weights = weights}).network;
  CHECK_NEAR((*fitted.node(0).table)[1], 0.5, 1e-15);
  CHECK_NEAR(fitted.node(1).gaussian.intercepts[0], 0.75, 1e-14);
  CHECK_NEAR(fitted.node(2).gaussian.coefficients[0], 3, 1e-14);
  CHECK_NEAR(fitted.node(2).gaussian.variances[0], 1, 1e-14);
}

TEST(a_fit_is_likelier_than_the_network_that_made_the_data) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Network network = random_network(seed, seed % 3 == 2 ? 0 : 3, seed % 3 == 0 ? 0 : 3);
    const Cases cases(PriorSampler(network, {.n = seed < 3 ? 5001U : 601U, .seed = seed}).sample(),
                      seed < 3 ? 0 : 0.1);
    const Fitted fitted = fit(network, cases.table(), {.tolerance = 1e-4});
    const double reached = log_likelihood(fitted.network, cases.table());
    CHECK_NEAR(fitted.report.log_likelihoods.back(), reached, 1e-6);
    CHECK(reached > log_likelihood(network, cases.table()));
  }
}

TEST(em_finds_a_hidden_cause) {
  Network network;
  const Handle kind = network.add("kind", categorical({0, 1}, {0.3, 0.7}));
  network.add("x", choose({kind}, {normal(-3, Sd{1}), normal(3, Sd{1})}));
  const Cases cases(PriorSampler(network, {.n = 301, .seed = 0}).sample(), 0, {0});
  const auto means = fit(network, cases.table(), {.tolerance = 1e-6, .starts = 3})
                         .network.node(1)
                         .gaussian.intercepts;
  CHECK_NEAR(std::ranges::min(means), -3, 0.4);
  CHECK_NEAR(std::ranges::max(means), 3, 0.4);
}
