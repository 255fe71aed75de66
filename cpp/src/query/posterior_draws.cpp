#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/distribution/seeds.hpp"
#include "bayesweave/query/inference.hpp"
#include "bayesweave/sample/forward_sampler.hpp"
#include "bayesweave/sample/gibbs_sampler.hpp"
#include "kernels/random.hpp"
#include "query/fallback.hpp"
#include "sample/completion.hpp"

namespace bayesweave {
namespace {

/// Systematic resampling, in a random order.
Samples resample(const Samples& weighted, std::size_t n, std::uint64_t seed) {
  std::vector<double> uniform(n + 1);
  kernels::Stream stream(seed, 0);
  kernels::active<kernels::Random>().uniform(stream, uniform.size(), uniform.data());
  const double largest = std::ranges::max(weighted.log_weights());
  std::vector<double> cumulative;
  double total = 0;
  for (const double log_weight : weighted.log_weights())
    cumulative.push_back(total += std::exp(log_weight - largest));

  std::vector<std::size_t> draws(n);
  std::size_t draw = 0;
  for (std::size_t at = 0; at < n; ++at) {
    while (cumulative[draw] < std::min(1.0, (at + uniform[n]) / n) * total) ++draw;
    const auto other = static_cast<std::size_t>(uniform[at] * (at + 1));
    draws[at] = draws[other];
    draws[other] = draw;
  }
  return weighted.take(draws);
}

/// Resamples from enough weighted draws to be worth `n` independent ones.
Samples draw_by_weighting(const ImportanceQuestion& question, std::uint64_t n, Seeds& seeds,
                          double timeout) {
  constexpr double kLeastEss = 2000;
  ImportanceRun run(question, seeds.next(), Deadline(timeout));
  const double most = usable_memory() / 4.0 / (sizeof(double) * (question.targets.size() + 2));
  double count =
      std::min(most, std::max<double>(1.2 * n, kLeastEss) / std::max(run.efficiency(), 1e-3));
  for (;;) {
    const Samples weighted = run.sample(static_cast<std::uint64_t>(count));
    if (weighted.ess() >= n) return resample(weighted, n, seeds.next());
    count *= 1.2 * n / weighted.ess();
    if (count <= most) continue;
    throw ConvergenceError(concat(n, " unweighted draws would take about ", std::round(count),
                                  " weighted ones, which do not fit in memory; ask for fewer, or "
                                  "use the weighted draws in result"),
                           weighted);
  }
}

/// Thins chains that agree and are worth `n` independent draws; nothing if time or memory runs out.
std::optional<Samples> draw_by_chains(const Network& network, const Evidence& evidence,
                                      std::uint64_t n, Seeds& seeds, const Deadline& deadline) {
  const double most = usable_memory() / 4.0 / (sizeof(double) * network.size());
  const double wanted = std::max<double>(n, 1000);
  for (double count = std::max<double>(GibbsOptions().n, 2.0 * n);;) {
    const Deadline watch;
    const GibbsOptions options{.n = static_cast<std::uint64_t>(count), .seed = seeds.next()};
    const Chains chains = GibbsSampler(network, options).sample(evidence);
    const double worth = chains.diagnostics.ess.value_or(0);
    if (chains.diagnostics.rhat <= kLargestRhat && worth >= wanted) {
      // The offset within each stretch keeps the picks from falling on a few chains.
      const std::size_t stretch = options.n / n;
      std::vector<std::size_t> draws(n);
      for (std::size_t at = 0; at < n; ++at)
        draws[at] = at * stretch + (at + at / chains.count) % stretch;
      return chains.samples.take(draws);
    }
    const double growth = std::clamp(1.3 * wanted / worth, 2.0, 16.0);
    count *= growth;
    if (count > most || growth * watch.spent() > deadline.left()) return {};
  }
}

}  // namespace

Samples Inference::sample(std::uint64_t n, const Evidence& evidence,
                          const QueryOptions& options) const {
  check_options(options);
  check_draws(n);
  const Findings findings = resolve(network(), evidence);
  if (findings.empty()) return PriorSampler(network(), {.n = n, .seed = options.seed}).sample();
  Seeds seeds(options.seed);
  const ExactEngine engine = engine_for({}, findings);
  std::optional<Samples> samples(std::in_place, network(), n, false);
  const auto exact = [&] { return std::optional(engine.draw(findings, seeds.next(), *samples)); };
  if (const auto drawn =
          exact_or_sampled(exact, [](const std::string&) { return std::optional<NodeMask>(); })) {
    complete(*drawn, seeds.next(), *samples);
    return *samples;
  }
  samples.reset();
  const Deadline deadline(options.timeout);
  std::exception_ptr failure;
  try {
    return draw_by_weighting({engine, findings, network().ids({}), true, true}, n, seeds,
                             options.timeout / 3);
  } catch (const ConvergenceError&) {
    failure = std::current_exception();
  } catch (const ModelError&) {
    // Draws from a vague prior overflow, which says nothing of why chains fail.
    if (auto thinned = draw_by_chains(network(), evidence, n, seeds, deadline)) return *thinned;
    throw ConvergenceError(concat(
        "Gibbs sampling with evidence on ", observed_names(network(), findings), " did not reach ",
        n, " independent draws in time; ask for fewer, or raise the timeout"));
  }
  try {
    if (auto thinned = draw_by_chains(network(), evidence, n, seeds, deadline)) return *thinned;
  } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch): the first failure stands
  }
  std::rethrow_exception(failure);
}

}  // namespace bayesweave
