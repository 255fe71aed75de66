#include <numbers>
#include <numeric>

#include "bayesweave/distribution/families.hpp"
#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

void check_mean(const Posterior& posterior, const std::string& name, double expected) {
  const double error = posterior.standard_error(name)[0];
  CHECK(error < 0.02 * std::abs(expected));
  CHECK_NEAR(posterior.mean(name)[0], expected, 5 * error + 1e-9);
}

double average(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

/// From each method that takes evidence on a continuous node. No count fills its last block.
std::vector<PosteriorPtr> estimates(const Network& network, const Evidence& evidence,
                                    std::uint64_t seed) {
  return {
      LikelihoodWeighting(network, {.n = 30'001}).query({}, evidence, seed),
      ImportanceSampler(network, {.n = 10'001}).query({}, evidence, seed),
      ImportanceSampler(network, {.n = 10'001, .rao_blackwellise = false})
          .query({}, evidence, seed),
      GibbsSampler(network, {.n = 30'001, .chains = 37, .warmup = 200}).query({}, evidence, seed)};
}

}  // namespace

TEST(samplers_agree_with_enumeration) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Network network = random_network(seed, seed % 3 == 2 ? 0 : 5, seed % 3 == 0 ? 0 : 4);
    const Evidence evidence = random_evidence(network, seed);
    const Enumeration truth = enumerate(network, resolve(network, evidence));
    for (const auto& estimate : estimates(network, evidence, seed)) check_sampled(*estimate, truth);
    if (seed % 3 != 0) continue;
    check_sampled(*PriorSampler(network, {.n = 30'001}).query({}, evidence, seed), truth);
    check_sampled(*RejectionSampler(network, {.n = 5001}).query({}, evidence, seed), truth);
    const GibbsOptions blocked{.n = 40'000, .scan = Scan::Random, .blocks = {{{"d0", "d2", "d3"}}}};
    check_sampled(*GibbsSampler(network, blocked).query({}, evidence, seed), truth);
  }
}

TEST(a_planted_bias_is_noticed) {
  const Network network = random_network(0, 5, 0);
  Enumeration truth = enumerate(network, {});
  truth.values[0][0] += 0.03;
  CHECK_THROWS(std::logic_error, "not",
               check_sampled(*PriorSampler(network, {.n = 30'001}).query({}, {}, 0), truth));
}

TEST(every_family_is_drawn_with_its_mean) {
  const auto prior = PriorSampler(every_family(), {.n = 50'001}).query({}, {}, 0);
  for (const auto& [name, mean] :
       std::vector<std::pair<std::string, double>>{{"uniform", 2},
                                                   {"beta", 0.25},
                                                   {"normal", 2},
                                                   {"log_normal", 2 * std::exp(0.125)},
                                                   {"exponential", 2},
                                                   {"gamma", 0.5},
                                                   {"student_t", 2},
                                                   {"laplace", 2.25},
                                                   {"weibull", std::sqrt(std::numbers::pi)},
                                                   {"truncated_normal", 2},
                                                   {"poisson", 24.2},
                                                   {"binomial", 10},
                                                   {"mixture", 2.5},
                                                   {"choice", 1},
                                                   {"vector", 2},
                                                   {"formula", 0.25}})
    check_mean(*prior, name, mean);
  CHECK_NEAR(prior->probability("noisy_max", 0), 0.9 * 0.8 * 0.75, 0.01);
  const auto uniform = std::get<UnivariatePtr>(marginal(*prior, "uniform"));
  CHECK_NEAR(uniform->ppf(0.25), 1.5, 0.02);
  CHECK_NEAR(uniform->pdf(2), 0.5, 0.05);
}

TEST(every_family_is_weighed_by_its_density) {
  const Network network = every_family();
  const Evidence evidence{{"log_normal", 2.5},
                          {"exponential", 1.0},
                          {"gamma", 0.4},
                          {"weibull", 2.0},
                          {"poisson", 20.0}};
  // The posterior of the one parent that these share, by the midpoint rule.
  double mass = 0;
  double moment = 0;
  for (int step = 0; step < 200; ++step) {
    const double u = 1.005 + 0.01 * step;
    const double density = LogNormal(std::log(u), 0.5).pdf(2.5) * Exponential(1 / u).pdf(1) *
                           Gamma(u, 4).pdf(0.4) * Weibull(2, u).pdf(2) *
                           Poisson(std::pow(u, 4)).pdf(20);
    mass += density;
    moment += u * density;
  }
  for (const auto& estimate : estimates(network, evidence, 0))
    check_mean(*estimate, "uniform", moment / mass);

  const Evidence others{{"normal", 2.2},
                        {"student_t", 2.0},
                        {"laplace", 2.4},
                        {"mixture", 3.0},
                        {"truncated_normal", 2.1},
                        {"binomial", 12.0},
                        {"noisy_max", 1},
                        {"vector", std::vector{2.0, double{NAN}}},
                        {"choice", 0.0}};
  const auto all = estimates(network, others, 0);
  for (const auto& estimate : all)
    CHECK_NEAR(estimate->mean("beta")[0], all[1]->mean("beta")[0], 0.01);
}

TEST(intervals_and_weights_are_evidence) {
  Network network;
  const Handle x = network.add("x", normal(0, Sd{1}));
  network.add("y", normal(x, Sd{1}));
  network.add("coin", categorical({"tails", "heads"}, {0.5, 0.5}));
  const Evidence evidence{{"y", Interval{1, HUGE_VAL}},
                          {"coin", Likelihood{{{"tails", 1}, {"heads", 3}}}}};
  auto all = estimates(network, evidence, 0);
  all.push_back(RejectionSampler(network, {.n = 20'000}).query({}, evidence, 0));
  for (const auto& estimate : all) {
    check_mean(*estimate, "x", TruncatedNormal(0, std::numbers::sqrt2, 1, HUGE_VAL).mean() / 2);
    CHECK_NEAR(estimate->probability("coin", "heads"), 0.75, 0.02);
  }
}

TEST(estimates_do_not_depend_on_the_thread_count) {
  const Network network = every_family();
  const auto shared = estimates(network, {{"gamma", 0.4}}, 7);
  set_threads(1);
  const auto alone = estimates(network, {{"gamma", 0.4}}, 7);
  for (std::size_t method = 0; method < alone.size(); ++method)
    CHECK(std::ranges::equal(shared[method]->values(), alone[method]->values()));
}

TEST(an_executor_changes_no_bit) {
  Network network = random_network(1, 3, 2);
  network.add("count", poisson(exp(network["x1"] / 2)));
  const Evidence evidence{{"count", 3.0}};
  const auto check_delegated = [&](const auto& make) {
    std::size_t delegated = 0;
    const Executor executor = [&](const std::vector<std::string>& orders, const auto& take) {
      for (const std::string& order : orders) take(make().work({}, evidence, order));
      CHECK_THROWS(Error, "", make().work({}, evidence, orders[0].substr(0, orders[0].size() / 2)));
      delegated += orders.size();
    };
    CHECK(std::ranges::equal(make().query({}, evidence, 0, executor)->values(),
                             make().query({}, evidence, 0)->values()));
    CHECK(delegated > 0);
  };
  check_delegated([&] { return LikelihoodWeighting(network, {.n = 50'001}); });
  check_delegated([&] { return ImportanceSampler(network, {.n = 20'001}); });
  check_delegated([&] { return GibbsSampler(network, {.n = 10'001, .warmup = 100}); });
}

TEST(the_front_door_samples_what_is_not_exact) {
  Network network;
  const Handle rate = network.add("rate", gamma(3, 2));
  network.add("count", poisson(rate));
  const Evidence evidence{{"count", 6.0}};
  const Gamma truth(9, 3);
  const Inference engine(network);
  const QueryOptions options{.seed = 0, .tolerance = 0.02};
  CHECK(!engine.explain({"rate"}, evidence, options).exact);
  check_mean(*engine.query({"rate"}, evidence, options), "rate", 3);
  CHECK_NEAR(average(engine.sample(3001, evidence, options).values(0)), 3, 0.1);
  CHECK_NEAR(average(GibbsSampler(network, {.n = 10'001}).sample(evidence, 0).samples.values(0)), 3,
             0.1);
  CHECK(ImportanceSampler(network, {.n = 3001}).sample(evidence, 0).ess() > 1000);

  const Probability tail =
      engine.probability({{"rate", Interval{12, HUGE_VAL}}}, evidence, options);
  CHECK_NEAR(tail.value / truth.sf(12), 1, 0.1);

  const std::vector<double> counts{6, NAN, 0};
  const BatchPosterior batch =
      engine.query_batch(std::vector{0}, {network, 3, {{.node = 1, .values = counts}}}, options);
  for (const auto& [row, mean] : {std::pair{0, 3.0}, {1, 1.5}, {2, 1.0}})
    CHECK_NEAR(batch.values[row], mean, 0.1);
}

TEST(the_front_door_samples_what_does_not_fit) {
  const Network network = banded(12, 6);
  const Evidence evidence{{"n11", "a"}, {"n8", "b"}};
  const auto estimate = Inference(network, {.memory_limit = 2000})
                            .query({"n7"}, evidence, {.seed = 0, .tolerance = 0.01});
  CHECK(!estimate->diagnostics().exact);
  CHECK_NEAR(estimate->probability("n7", "c"),
             Inference(network).query({"n7"}, evidence)->probability("n7", "c"), 0.04);
}

TEST(posterior_draws_of_a_hybrid_have_its_means) {
  const Network network = random_network(4, 4, 4);
  const Evidence evidence{{"x2", 1.5}};
  const Samples samples = Inference(network).sample(20'001, evidence, {.seed = 0});
  const Enumeration truth = enumerate(network, resolve(network, evidence));
  for (NodeId node = 4; node < 8; ++node)
    CHECK_NEAR(average(samples.values(node)), truth.values[node][0], 0.05);
}
