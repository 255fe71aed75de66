// One engine under many threads, and the pool. Each engine is new, so its threads race to plan.

#include <atomic>
#include <functional>
#include <future>
#include <thread>

#include "base/parallel.hpp"
#include "bayesweave/distribution/families.hpp"
#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

/// Four threads make the same calls at once, two in each order; one thread then repeats them.
void check_concurrent(unsigned calls, const std::function<std::vector<double>(unsigned)>& call) {
  std::vector<std::future<std::vector<std::vector<double>>>> threads;
  threads.reserve(4);
  for (unsigned thread = 0; thread < 4; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      std::vector<std::vector<double>> answers(calls);
      for (unsigned turn = 0; turn < calls; ++turn) {
        const unsigned index = thread % 2 == 0 ? turn : calls - 1 - turn;
        answers[index] = call(index);
      }
      return answers;
    }));
  }
  for (const auto& thread : threads) thread.wait();
  std::vector<std::vector<double>> expected(calls);
  for (unsigned index = 0; index < calls; ++index) expected[index] = call(index);
  for (auto& thread : threads) CHECK(thread.get() == expected);
}

std::vector<double> numbers_of(const PosteriorPtr& posterior) {
  return {posterior->values().begin(), posterior->values().end()};
}

}  // namespace

TEST(threads_share_an_exact_engine) {
  for (const Network& network : {banded(60), random_network(0, 0, 20), random_network(1, 6, 6)}) {
    const Cases cases(PriorSampler(network, {.n = 70, .seed = 0}).sample(), 0.4);
    for (const ExactEngine& engine :
         std::vector<ExactEngine>{JunctionTree(network), VariableElimination(network)}) {
      check_concurrent(8, [&](unsigned row) {
        const auto targets = row % 2 == 0 ? network.ids({}) : std::vector<NodeId>(1, row);
        const auto posterior = engine.answer(targets, cases.table().findings(row));
        auto numbers = numbers_of(posterior);
        numbers.push_back(posterior->log_evidence());
        if (row == 3) numbers.push_back(engine.query_batch(targets, cases.table()).values[69]);
        return numbers;
      });
    }
  }
}

TEST(threads_share_propagation) {
  for (const Network& network : {banded(20), random_network(1, 4, 4)}) {
    const BeliefPropagation engine(network);
    check_concurrent(3, [&](unsigned seed) {
      return numbers_of(engine.query({}, random_evidence(network, seed)));
    });
  }
}

TEST(threads_share_the_samplers_and_the_front_door) {
  Network network = random_network(1, 4, 3);
  network.add("count", poisson(exp(network["x2"] / 2)));
  const Evidence evidence{{"count", 3.0}};
  const LikelihoodWeighting weighting(network, {.n = 50'000});
  const RejectionSampler rejection(network, {.n = 2000});
  const ImportanceSampler importance(network, {.n = 5000});
  const GibbsSampler gibbs(network, {.n = 20'000, .warmup = 100});
  const Inference inference(network);
  check_concurrent(6, [&](unsigned method) {
    switch (method) {
      case 0:
        return numbers_of(weighting.query({}, evidence, 0));
      case 1:
        return numbers_of(rejection.query({}, evidence, 0));
      case 2:
        return numbers_of(importance.query({}, evidence, 0));
      case 3:
        return std::vector{gibbs.sample(evidence, 0).samples.values(4).back()};
      case 4:
        return numbers_of(inference.query({"x1"}, {{"x2", 1.0}}));
      default:
        return numbers_of(inference.query({}, evidence, {.seed = 0, .tolerance = 0.02}));
    }
  });
}

TEST(threads_without_a_seed_take_different_streams) {
  const PriorSampler sampler(random_network(0, 0, 1), {.n = 10, .seed = 0});
  const auto draw = [&] { return sampler.sample().values(0)[0]; };
  auto other = std::async(std::launch::async, draw);
  const double own = draw();
  CHECK(own != other.get());
}

TEST(threads_share_a_posterior_and_a_distribution) {
  const Network network = random_network(1, 4, 4);
  const Evidence evidence{{"x3", 0.5}};
  const std::vector posteriors{
      JunctionTree(network).query({"x1"}, evidence),
      BeliefPropagation(network).query({"x1"}, evidence),
      LikelihoodWeighting(network, {.n = 2000}).query({"x1"}, evidence, 0)};
  check_concurrent(3, [&](unsigned which) {
    return std::vector{posteriors[which]->log_evidence(),
                       std::get<UnivariatePtr>(marginal(*posteriors[which], "x1"))->ppf(0.3)};
  });
  const Gamma skewed(0.3, 1);
  const Weibull wearing(2, 1);
  check_concurrent(2, [&](unsigned) { return std::vector{skewed.ppf(0.01), wearing.variance()}; });
}

TEST(threads_run_their_own_filters_and_fits) {
  DynamicNetwork network;
  const Handle x = network.add("x", normal(0, Sd{1}));
  network.set_transition("x", normal(sin(network.previous("x")), Sd{1}));
  network.add("y", laplace(x, 1));
  const std::vector readings{0.5, 1.5, -1.0};
  const CaseTable data(network.initial(), 3, {{.node = 1, .values = readings}});
  const Network structure = random_network(1, 2, 1);
  const Cases cases(PriorSampler(structure, {.n = 3000, .seed = 0}).sample(), 0.1);
  check_concurrent(2, [&](unsigned job) {
    if (job == 0) return fit(structure, cases.table(), {.tolerance = 1e-3}).report.log_likelihoods;
    return std::vector{ParticleFilter(network, {.n = 20'000}).smooth(data, 0).mean("x")[0]};
  });
}

TEST(threads_grow_their_own_copies_of_a_network) {
  const Network network = random_network(1, 3, 3);
  check_concurrent(4, [&](unsigned shift) {
    Network copy = network;
    copy.add("more", normal(network["x2"] + shift, Sd{1}));
    return numbers_of(JunctionTree(copy).query({"more"}));
  });
}

TEST(threads_share_the_pool_while_it_grows) {
  check_concurrent(20, [](unsigned call) {
    const int workers = 2 + static_cast<int>(call % 5);
    std::vector<double> visits(100);
    std::vector<int> scratch(workers);
    parallel_for(10, workers, [&](std::size_t outer, int worker) {
      ++scratch.at(worker);
      parallel_for(10, workers, [&](std::size_t inner, int) { ++visits[10 * outer + inner]; });
    });
    CHECK(visits == std::vector(100, 1.0));
    return visits;
  });
}

TEST(threads_hand_an_error_or_an_interrupt_to_the_caller) {
  CHECK_THROWS(ModelError, "task 5", parallel_for(1000, 3, [](std::size_t index, int) {
                 if (index == 5) throw ModelError("task 5");
               }));
  const PriorSampler sampler(banded(10), {.n = std::uint64_t{1} << 40});
  set_interrupt_check([] {
    if (current_progress().done > 0) throw std::runtime_error("stop");
  });
  const bool stopped = check::throws<std::runtime_error>([&] { sampler.query(); }, "stop");
  set_interrupt_check(nullptr);
  CHECK(stopped);
  CHECK(PriorSampler(banded(10), {.n = 500'000}).query()->diagnostics().draws == 500'000);
}
