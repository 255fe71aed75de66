#include "bayesweave/exact/engine.hpp"
#include "bayesweave/query/information.hpp"
#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

Findings state_of(NodeId node, int state) { return {{node, Finding::Kind::State, state, {}}}; }

/// Pearson's statistic of the draws of the first three nodes against their exact joint.
double misfit(const ExactEngine& engine, const Findings& drawn_under,
              const Findings& expected_under) {
  Samples samples(engine.network(), 50'000, false);
  engine.draw(drawn_under, 1, samples);
  std::vector<double> counts(27);
  for (std::size_t draw = 0; draw < samples.size(); ++draw) {
    ++counts[(9 * samples.code(0, draw)) + (3 * samples.code(1, draw)) + samples.code(2, draw)];
  }
  const Joint joint = engine.joint(std::vector{0, 1, 2}, expected_under);
  double statistic = 0;
  for (std::size_t cell = 0; cell < counts.size(); ++cell) {
    const double expected = joint.probabilities[cell] * 50'000;
    if (counts[cell] != expected) statistic += std::pow(counts[cell] - expected, 2) / expected;
  }
  return statistic;
}

}  // namespace

TEST(exact_engines_agree_with_enumeration) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Network network = random_network(seed, seed % 6, seed % 4 + (seed % 6 == 0));
    const Evidence evidence = random_evidence(network, seed);
    const Enumeration truth = enumerate(network, resolve(network, evidence));
    check_exact(*JunctionTree(network).query({}, evidence), truth);
    check_exact(*VariableElimination(network).query({}, evidence), truth);
    const NodeId last = network.size() - 1;
    check_exact(*VariableElimination(network).query({network.variable(last).name}, evidence),
                truth);
  }
}

TEST(a_mixture_has_the_moments_of_its_marginal) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Network network = random_network(seed, 4, 4);
    const auto posterior = JunctionTree(network).query({}, {{"x3", 0.3}});
    const auto scalar = std::get<UnivariatePtr>(marginal(*posterior, "x1"));
    CHECK_NEAR(scalar->mean(), posterior->mean("x1")[0], 1e-10);
    CHECK_NEAR(scalar->cdf(scalar->ppf(0.2)), 0.2, 1e-9);
    const JointPosterior joint(*posterior, {"x2", "d1", "x0"});
    CHECK_NEAR(joint.table().values()[1], posterior->probabilities("d1")[1], 1e-10);
    CHECK_NEAR(std::get<MultivariatePtr>(joint.given())->covariance()[3],
               posterior->covariance("x0")[0], 1e-10);
  }
}

TEST(vector_nodes_agree_with_the_joint_gaussian) {
  for (std::size_t size = 2; size < 12; size += 3) {
    std::vector<double> matrix(size * size, 0.4);
    for (std::size_t row = 0; row < size; ++row) matrix[row * (size + 1)] = 1.0 + row;
    Network network;
    const Handle first = network.add("u", multivariate_normal(Expressions(size, 1.0), Cov{matrix}));
    network.add("v", multivariate_normal(affine(matrix, first.components()), Precision{matrix}));
    std::vector<double> seen(size, NAN);
    seen[1] = 4;
    const auto posterior = JunctionTree(network).query({"u"}, {{"v", seen}});
    const auto expected =
        joint_gaussian(network).condition(std::vector<int>(1, size + 1), std::vector{4.0});
    CHECK_NEAR(posterior->mean("u")[size - 1], expected.mean()[size - 1], 1e-10);
    CHECK_NEAR(posterior->covariance("u")[1], expected.covariance()[1], 1e-10);
  }
}

TEST(the_most_probable_states_are_those_of_enumeration) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Network network = random_network(seed, 6, 0);
    const Findings findings = resolve(network, random_evidence(network, seed));
    const JunctionTree engine(network);
    const Findings best = engine.most_probable(network.ids({}), findings);
    CHECK_NEAR(enumerate(network, best).log_evidence, enumerate(network, findings).log_best, 1e-10);
  }
}

TEST(a_batch_agrees_with_single_queries) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Network network = random_network(seed, seed % 3 == 2 ? 0 : 5, seed % 3 == 0 ? 0 : 3);
    const Cases cases(PriorSampler(network, {.n = 67 + seed, .seed = seed}).sample(), 0.5, {0});
    const JunctionTree engine(network);
    const std::vector targets{0, network.size() - 1};
    const BatchPosterior batch = engine.query_batch(targets, cases.table());
    for (std::size_t row = 0; row < batch.rows; row += 3) {
      const auto single = engine.answer(targets, cases.table().findings(row));
      CHECK_NEAR(batch.log_evidence[row], single->log_evidence(), 1e-9);
      for (std::size_t at = 0; at < single->values().size(); ++at)
        CHECK_NEAR(batch.values[at * batch.rows + row], single->values()[at], 1e-9);
    }
  }
}

TEST(evidence_far_below_the_range_of_a_double_is_weighed) {
  Network network;
  const Handle cause = network.add("cause", categorical({"a", "b"}, {0.25, 0.75}));
  Evidence evidence;
  for (int sign = 0; sign < 80; ++sign) {
    const double one = sign < 40 ? 1e-30 : 0.5;
    const double other = sign < 40 ? 0.5 : 1e-30;
    evidence.emplace_back("s" + std::to_string(sign), "on");
    network.add(evidence.back().first,
                categorical({"on", "off"}, {one, 1 - one, other, 1 - other}, {cause}));
  }
  for (const auto& posterior :
       {JunctionTree(network).query({}, evidence), VariableElimination(network).query({}, evidence),
        BeliefPropagation(network).query({}, evidence)}) {
    CHECK_NEAR(posterior->probability("cause", "a"), 0.25, 1e-11);
    CHECK_NEAR(posterior->log_evidence(), 40 * std::log(0.5e-30), 1e-9);
  }
}

TEST(large_cliques_are_shared_among_threads) {
  const Network network = banded(14, 10);
  const Evidence evidence{{"n13", "a"}, {"n5", AnyOf{{"a", "c"}}}};
  const auto tree = JunctionTree(network).query({}, evidence);
  set_threads(1);
  const auto single = VariableElimination(network).query({"n9"}, evidence);
  CHECK_NEAR(tree->probability("n9", "c"), single->probability("n9", "c"), 1e-12);
  CHECK_NEAR(tree->log_evidence(), single->log_evidence(), 1e-12);
  CHECK_THROWS(TooLarge, "", JunctionTree(network, {.memory_limit = 1e4}).query({}, evidence));
}

TEST(eliminating_factors_gives_the_posterior) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Network network = random_network(seed, 3, 2 * (seed % 2));
    const auto kept = std::get<Table>(eliminate(network_factors(network), {"d2"})).values();
    CHECK_NEAR(kept[0], enumerate(network, {}).values[2][0], 1e-10);
  }
}

TEST(mutual_information_has_its_closed_forms) {
  Network network;
  const Handle coin = network.add("coin", categorical({"tails", "heads"}, {0.5, 0.5}));
  network.add("copy", categorical({"tails", "heads"}, {1, 0, 0, 1}, {coin}));
  network.add("apart", choose({coin}, {normal(0, Sd{1}), normal(100, Sd{2})}));
  network.add("y", normal(network.add("x", normal(0, Var{3})), Var{1}));
  const JunctionTree engine(network);
  for (const double nats : mutual_information(engine, 0, std::vector{1, 2}, {}))
    CHECK_NEAR(nats, std::log(2), 1e-8);
  CHECK_NEAR(mutual_information(engine, 3, std::vector{4}, {})[0], std::log(2), 1e-12);
}

TEST(draws_follow_the_posterior) {
  const VariableElimination engine(banded(8));
  // The 99.99% point of chi-squared with 26 degrees of freedom is 61.7.
  CHECK(misfit(engine, state_of(4, 0), state_of(4, 0)) < 62);
  CHECK(misfit(engine, state_of(4, 0), state_of(4, 2)) > 200);
  const Findings tiny{{3, Finding::Kind::Weights, 0, {1e-320, 0, 0}},
                      {4, Finding::Kind::Weights, 0, {1e-320, 0, 0}}};
  CHECK(misfit(engine, tiny, {state_of(3, 0)[0], state_of(4, 0)[0]}) < 62);
}

TEST(draws_cover_the_ancestors_of_the_evidence_at_any_thread_count) {
  const JunctionTree engine(banded(8));
  std::vector<std::vector<int>> runs;
  for (const int threads : {1, 3}) {
    set_threads(threads);
    Samples samples(engine.network(), 1000, false);
    CHECK(engine.draw(state_of(4, 2), 5, samples) == NodeMask{1, 1, 1, 1, 1, 0, 0, 0});
    auto& codes = runs.emplace_back();
    for (std::size_t draw = 0; draw < samples.size(); ++draw) {
      CHECK(samples.code(4, draw) == 2);
      codes.push_back(samples.code(2, draw));
    }
  }
  CHECK(runs[0] == runs[1]);
}

TEST(an_array_of_the_wrong_size_is_refused) {
  Workspace workspace;
  std::vector<double> values(2);
  CHECK_THROWS(EvidenceError, "3 numbers",
               JunctionTree(banded(2)).marginals(std::vector{0}, {}, workspace, values));
}
