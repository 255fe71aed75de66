#include "approximate/propagation.hpp"

#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

TEST(lambdas_hold_the_evidence_below_each_node) {
  Network network;
  const Handle a = network.add("a", categorical({"no", "yes"}, {0.9, 0.1}));
  const Handle b = network.add("b", categorical({"no", "yes"}, {1, 0, 0.5, 0.5}, {a}));
  network.add("seen", categorical({"no", "yes"}, {0.8, 0.2, 0.2, 0.8}, {b}));
  network.add("barren", categorical({"no", "yes"}, {0.3, 0.7, 0.6, 0.4}, {a}));
  const ExactModel model(network, {});

  const Lambdas soft = propagate_lambdas(model, {{2, Finding::Kind::State, 1, {}}}, 1);
  CHECK_NEAR(soft[0][0], 0.4, 1e-15);
  CHECK_NEAR(soft[1][0], 0.25, 1e-15);
  CHECK(soft[0][1] == 1 && soft[1][1] == 1);
  CHECK(soft[2][0] == 0 && soft[2][1] == 1);
  CHECK(soft[3][0] == 1 && soft[3][1] == 1);

  const Lambdas hard = propagate_lambdas(model, {{1, Finding::Kind::State, 1, {}}}, 1);
  CHECK(hard[0][0] == 0 && hard[0][1] == 1);
}

TEST(propagation_is_exact_where_it_says_so) {
  int exact = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Network network = random_network(seed, seed % 5, seed % 3 + (seed % 5 == 0));
    const Evidence evidence = random_evidence(network, seed);
    const auto posterior = BeliefPropagation(network).query({}, evidence);
    if (!posterior->diagnostics().exact) continue;
    check_exact(*posterior, enumerate(network, resolve(network, evidence)));
    ++exact;
  }
  CHECK(exact >= 10);
}

TEST(loopy_propagation_finds_gaussian_means) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Network network = random_network(seed, 0, 8);
    const Evidence evidence{{"x7", 1.0}, {"x6", -1.0}};
    const auto posterior = BeliefPropagation(network).query({}, evidence);
    CHECK_NEAR(posterior->mean("x1")[0],
               enumerate(network, resolve(network, evidence)).values[1][0], 1e-6);
  }
}

TEST(loopy_propagation_comes_near_on_tables_and_hybrids) {
  Network network = banded(30);
  const Handle x = network.add(
      "x", choose({network["n7"]}, {normal(0, Sd{1}), normal(1, Sd{1}), normal(2, Sd{3})}));
  network.add("y",
              choose({network["n9"]}, {normal(x, Sd{1}), normal(-x, Sd{1}), normal(0, Sd{2})}));
  const Evidence evidence{{"n29", "a"}, {"n12", "b"}, {"y", 0.5}};
  const auto truth = JunctionTree(network).query({}, evidence);
  for (const PropagationOptions& options : std::vector<PropagationOptions>{
           {}, {.damping = 0.3, .components = 2}, {.largest_cluster = 30}}) {
    const auto posterior = BeliefPropagation(network, options).query({}, evidence);
    CHECK(!posterior->diagnostics().exact && convergence(*posterior).residual <= 1e-8);
    CHECK_NEAR(posterior->probability("n28", "a"), truth->probability("n28", "a"), 0.05);
    CHECK_NEAR(posterior->mean("x")[0], truth->mean("x")[0], 0.1);
  }
  CHECK_THROWS(ConvergenceError, "",
               BeliefPropagation(network, {.max_iterations = 1}).query({}, evidence));
}
