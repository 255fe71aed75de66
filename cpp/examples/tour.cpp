// Builds, saves, queries, samples, fits and filters. docs/cpp.md quotes it, piece by piece.
// Exits with 1 if an answer is not the one known from its closed form.

#include <bayesweave/bayesweave.hpp>
#include <cmath>
#include <cstdio>
#include <future>
#include <stdexcept>

namespace bw = bayesweave;

namespace {

void expect(const char* what, double value, double expected, double tolerance = 1e-6) {
  std::printf("%s: %.6f\n", what, value);
  if (!(std::abs(value - expected) <= tolerance)) throw std::logic_error("that is wrong");
}

bw::Network build() {
  bw::Network net;
  const auto storm = net.add("storm", bw::categorical({"no", "yes"}, {0.9, 0.1}));
  const auto surge =
      net.add("surge", bw::choose({storm}, {bw::normal(0, bw::Sd{1}), bw::normal(2, bw::Sd{1.5})}));
  net.add("gauge", bw::normal(0.5 + 2 * surge, bw::Var{0.04}));
  net.add("loss", bw::log_normal(1 + surge / 2, 0.4));

  bw::save(net, "coast.json");
  net = bw::load_network("coast.json");
  return net;
}

constexpr double kChance = 0.267995;

void query(const bw::Network& net) {
  const bw::Inference engine(net);
  const bw::PosteriorPtr post = engine.query({"storm", "surge"}, {{"gauge", 4.1}});
  const double chance = post->probability("storm", "yes");
  const double median = std::get<bw::UnivariatePtr>(bw::marginal(*post, "surge"))->ppf(0.5);
  const bw::Probability risk = engine.probability({{"loss", bw::Interval{50, INFINITY}}});

  expect("chance of a storm", chance, kChance);
  expect("median surge", median, 1.787, 0.005);
  expect("risk", risk.value, 0.001227, 6 * risk.standard_error);
}

void sample(const bw::Network& net) {
  const bw::Samples draws = bw::Inference(net).sample(1000, {{"gauge", 4.1}}, {.seed = 0});
  const std::span<const double> surges = draws.values(net.id("surge"));

  const bw::GibbsSampler gibbs(net, {.n = 40'000, .seed = 0});
  const bw::PosteriorPtr estimate = gibbs.query({"storm"}, {{"gauge", 4.1}});
  const double error = estimate->standard_error("storm")[1];

  expect("one draw of the surge", surges[0], 1.79, 0.5);
  expect("sampled chance", estimate->probability("storm", "yes"), kChance, 5 * error);
}

void serve(const bw::Network& net) {
  const bw::JunctionTree engine(net);
  const std::vector targets{net.id("storm")};
  const auto highest_chance = [&](const std::vector<double>& readings) {
    bw::Workspace workspace;  // one for each thread
    bw::Findings findings = bw::resolve(net, {{"gauge", 0.0}});
    std::vector<double> chances(2);
    double highest = 0;
    for (const double reading : readings) {
      findings[0].numbers[0] = reading;
      engine.marginals(targets, findings, workspace, chances);
      highest = std::max(highest, chances[1]);
    }
    return highest;
  };
  auto north = std::async(std::launch::async, highest_chance, std::vector{0.2, 4.1});
  auto south = std::async(std::launch::async, highest_chance, std::vector{4.1, 1.0});

  expect("highest in the north", north.get(), kChance);
  expect("highest in the south", south.get(), kChance);
}

void fit() {
  const bw::Network outline = bw::outline_network({{"x", {}, {}}, {"y", {}, {"x"}}});
  const std::vector<double> xs{0, 0, 1, 1}, ys{0, 2, 3, 5};  // NaN would be a blank
  const bw::CaseTable cases(outline, 4, {{.node = 0, .values = xs}, {.node = 1, .values = ys}});
  const bw::Network fitted = bw::fit(outline, cases).network;
  const bw::BatchPosterior scores = bw::Inference(fitted).query_batch({}, cases);

  expect("fitted slope", fitted.node(1).gaussian.coefficients[0], 3);
  expect("log density of a row", scores.log_evidence[0], -2.144730);
}

void track() {
  bw::DynamicNetwork walk;
  const auto level = walk.add("level", bw::normal(0, bw::Var{1}));
  walk.set_transition("level", bw::normal(walk.previous("level"), bw::Var{1}));
  walk.add("reading", bw::normal(level, bw::Var{1}));

  bw::ExactFilter filter(walk);  // or bw::ParticleFilter, for any model
  filter.step({{"reading", 1.0}});
  const bw::Track now = filter.step({{"reading", 3.0}});

  expect("filtered level", now.mean("level")[0], 2);
}

}  // namespace

int main() try {
  const bw::Network net = build();
  query(net);
  sample(net);
  serve(net);
  fit();
  track();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
