#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

DynamicNetwork walk() {
  DynamicNetwork network;
  const Handle x = network.add("x", normal(0, Var{1}));
  network.set_transition("x", normal(network.previous("x"), Var{1}));
  network.add("y", normal(x, Var{1}));
  return network;
}

/// Two hidden chains, one of which drives the other, and a sign of both.
DynamicNetwork coupled_chains() {
  DynamicNetwork network;
  const Handle a = network.add("a", categorical({0, 1}, {0.6, 0.4}));
  const Handle b = network.add("b", categorical({0, 1}, {0.5, 0.5}));
  network.set_transition("a", categorical({0, 1}, {0.9, 0.1, 0.2, 0.8}, {network.previous("a")}));
  network.set_transition(
      "b", categorical({0, 1}, {1, 0, 0.3, 0.7, 0.4, 0.6, 0.1, 0.9}, {a, network.previous("b")}));
  network.add("y", normal(a + 2 * b, Sd{1}));
  return network;
}

DynamicNetwork switching_walk() {
  DynamicNetwork network;
  const Handle mode = network.add("a", categorical({0, 1}, {0.7, 0.3}));
  network.set_transition("a", categorical({0, 1}, {0.9, 0.1, 0.3, 0.7}, {network.previous("a")}));
  const Handle x = network.add("x", normal(0, Var{1}));
  const Handle before = network.previous("x");
  network.set_transition("x", choose({mode}, {normal(before, Sd{0.5}), normal(before / 2, Sd{2})}));
  network.add("y", normal(x, Var{1}));
  return network;
}

DynamicNetwork moving_point() {
  DynamicNetwork network;
  const Handle x = network.add("x", multivariate_normal({0, 1}, Cov{{1, 0, 0, 1}}));
  const Handle before = network.previous("x");
  network.set_transition(
      "x", multivariate_normal({before[0] + before[1], before[1]}, Cov{{0.25, 0.5, 0.5, 1}}));
  network.add("y", normal(x[0], Var{1}));
  return network;
}

const std::vector<double> kReadings{0.3, 1.1, NAN, 2.4, 1.9};

CaseTable readings_for(const DynamicNetwork& network) {
  const Network& slice = network.initial();
  return {slice, kReadings.size(), {{.node = slice.id("y"), .values = kReadings}}};
}

/// Compares the slice's first variable, at each step, with the network unrolled.
void check_track(const Track& track, const DynamicNetwork& network, bool is_smoothed,
                 double tolerance) {
  const Variable& variable = network.initial().variable(0);
  const JunctionTree unrolled(network.unroll(kReadings.size()));
  for (std::size_t step = 0; step < kReadings.size(); ++step) {
    Evidence evidence;
    for (std::size_t seen = 0; seen < (is_smoothed ? kReadings.size() : step + 1); ++seen) {
      if (!std::isnan(kReadings[seen]))
        evidence.emplace_back("y[" + std::to_string(seen) + "]", kReadings[seen]);
    }
    const auto truth = unrolled.query({variable.name + "[" + std::to_string(step) + "]"}, evidence);
    CHECK_NEAR(track.row(step)[0], truth->values()[0], tolerance);
    if (step + 1 == kReadings.size())
      CHECK_NEAR(track.log_evidence, truth->log_evidence(), 2 * tolerance);
  }
}

}  // namespace

TEST(filters_agree_with_the_unrolled_network) {
  for (const DynamicNetwork& network :
       {walk(), coupled_chains(), switching_walk(), moving_point()}) {
    const CaseTable data = readings_for(network);
    ExactFilter exact(network, 16);
    check_track(exact.filter(data), network, false, 1e-10);
    check_track(exact.smooth(data), network, true, 1e-10);
    check_track(ExactFilter(network, 2).filter(data), network, false, 0.05);
    for (const ParticleOptions& options : std::vector<ParticleOptions>{
             {.n = 9001, .seed = 0},
             {.n = 9001, .seed = 0, .rao_blackwellise = false, .lag = 4},
             {.n = 20'001, .seed = 0, .guided = false, .rao_blackwellise = false}}) {
      ParticleFilter particles(network, options);
      check_track(particles.filter(data), network, false, 0.06);
      check_track(particles.smooth(data), network, true, 0.06);
    }
  }
}

TEST(the_most_probable_path_is_that_of_the_unrolled_network) {
  const DynamicNetwork network = coupled_chains();
  const std::vector<double> readings{0.1, 2.9, 3.2, 2.1, 0.4, -1};
  const Path path = ExactFilter(network).most_probable(
      {network.initial(), readings.size(), {{.node = 2, .values = readings}}});
  const JunctionTree unrolled(network.unroll(readings.size()));
  Evidence evidence;
  for (const double reading : readings)
    evidence.emplace_back("y[" + std::to_string(evidence.size()) + "]", reading);
  const Findings best =
      unrolled.most_probable(unrolled.network().ids({}), resolve(unrolled.network(), evidence));
  for (const Finding& finding : best) {
    if (finding.node % 3 < 2)
      CHECK(path.values.code(finding.node % 3, finding.node / 3) == finding.state);
  }
}

TEST(a_forecast_spreads_and_leaves_the_state_alone) {
  const DynamicNetwork network = walk();
  ExactFilter filter(network);
  const double variance = filter.filter(readings_for(network)).covariance("x", 4)[0];
  CHECK_NEAR(filter.forecast({network.initial(), 3, {}}).covariance("x", 2)[0], variance + 3,
             1e-12);
  CHECK(filter.time() == 5);
}

TEST(particles_follow_a_simulated_nonlinear_run_at_any_thread_count) {
  DynamicNetwork network;
  const Handle x = network.add("x", normal(0, Sd{1}));
  network.set_transition("x", student_t(5, 2 * tanh(network.previous("x")), 0.5));
  network.add("y", laplace(x, 0.3));
  const Samples run = simulate(network, {network.initial(), 12, {}}, 1);
  const CaseTable data(network.initial(), 12, {{.node = 1, .values = run.values(1)}});
  ParticleFilter filter(network, {.n = 20'000});
  const Track track = filter.filter(data, 0);
  for (std::size_t step = 0; step < 12; ++step) {
    CHECK_NEAR(track.mean("x", step)[0], run.values(0)[step],
               4 * std::sqrt(track.covariance("x", step)[0]));
    CHECK(track.covariance("x", step)[0] < 0.5);
  }
  set_threads(1);
  CHECK(filter.filter(data, 0).log_evidence == track.log_evidence);
}

TEST(a_filter_steps_and_resumes) {
  ExactFilter filter(walk());
  filter.step({});
  filter.step({});
  CHECK_THROWS(EvidenceError, "'z'", filter.step({{"z", 2.0}}));
  ExactFilter resumed(walk());
  resumed.resume(filter.state());
  const Track estimate = resumed.step({{"y", 2.0}});
  CHECK_NEAR(estimate.mean("x")[0], 1.5, 1e-14);
  CHECK_NEAR(estimate.covariance("x")[0], 0.75, 1e-14);
  CHECK_NEAR(resumed.log_evidence(), -2.1120857, 1e-7);
  CHECK_THROWS(EvidenceError, "no step 1", estimate.mean("x", 1));
}

TEST(particles_smooth_a_table) {
  const DynamicNetwork network = walk();
  const std::vector<double> readings{NAN, NAN, 2};
  const CaseTable data(network.initial(), 3, {{.node = 1, .values = readings}});
  const Track track = ParticleFilter(network, {.n = 20'000, .seed = 0}).smooth(data);
  CHECK_NEAR(track.mean("x", 0)[0], 0.5, 0.04);
  CHECK_NEAR(ExactFilter(network).smooth(data).mean("x", 0)[0], 0.5, 1e-14);
}

TEST(a_transition_keeps_the_order_of_the_nodes) {
  DynamicNetwork network = walk();
  CHECK_THROWS(ModelError, "must be added before",
               network.set_transition("x", normal(network.initial()["y"], Var{1})));
}
