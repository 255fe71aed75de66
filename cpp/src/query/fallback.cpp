#include "query/fallback.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/sample/gibbs_sampler.hpp"
#include "exact/supports.hpp"
#include "sample/heavy_tails.hpp"

namespace bayesweave {
namespace {

constexpr double kDefaultTolerance = 0.003;
/// Fewer effective draws than this from each one, and chains usually do better.
constexpr double kLeastEfficiency = 0.01;
/// What the first run aims to be worth.
constexpr double kFirstEss = 20'000;
/// The chains' first attempt is no longer than its warm-up, so that a large model finishes one.
constexpr std::uint64_t kFirstChains = 64, kFirstSweeps = 400;
constexpr double kMostDraws = 1e12;
/// The draws of an importance run that only checks the chains, and the least that they must be
/// worth.
constexpr double kCheckDraws = 100'000, kLeastCheckEss = 30;
/// Two answers clash if they differ by this many standard errors, and by this much more in a
/// probability, or in a mean in standard deviations.
constexpr double kClashErrors = 5, kClashGap = 0.03;

/// The largest standard error: of a probability, or of a mean in standard deviations.
double worst_error(const Posterior& posterior) {
  double worst = 0;
  for (const NodeId node : posterior.layout()->targets()) {
    const Variable& variable = posterior.layout()->network().variable(node);
    const std::vector<double> errors = posterior.standard_error(variable.name);
    for (std::size_t at = 0; at < errors.size(); ++at) {
      const double variance = variable.is_discrete()
                                  ? 1
                                  : posterior.covariance(variable.name)[at * (errors.size() + 1)];
      if (variance > 0) worst = std::max(worst, errors[at] / std::sqrt(variance));
    }
  }
  return worst;
}

/// Chains that all miss a mode agree with each other, but not with weighted draws that reach it.
void check_agreement(const PosteriorPtr& chains, const Posterior& weighted) {
  if (weighted.diagnostics().ess < kLeastCheckEss) return;
  const Layout& layout = *chains->layout();
  for (std::size_t target = 0; target < layout.targets().size(); ++target) {
    const Variable& variable = layout.network().variable(layout.targets()[target]);
    const std::size_t count = std::max(variable.state_count(), variable.width());
    for (std::size_t part = 0; part < count; ++part) {
      const std::size_t at = layout.offsets()[target] + part, variance = at + (part + 1) * count;
      const double ours = chains->values()[at], theirs = weighted.values()[at];
      // A withheld moment is NaN, and never clashes.
      const double unit =
          variable.is_discrete()
              ? 1
              : std::sqrt(std::max(chains->values()[variance], weighted.values()[variance]));
      const double error = std::hypot(chains->errors()[at], weighted.errors()[at]);
      if (std::abs(ours - theirs) >
          kClashErrors * error + kClashGap * unit + 1e-9 * std::abs(ours)) {
        throw ConvergenceError(
            concat("Gibbs sampling and importance sampling disagree about '", variable.name, "' (",
                   ours, " against ", theirs,
                   "), so one of them has missed a mode; try ImportanceSampler with more draws"),
            chains);
      }
    }
  }
}

std::unique_ptr<ImportanceRun> tuned(const ImportanceQuestion& question, std::uint64_t seed,
                                     const Deadline& deadline) {
  // No number of failed draws can show that evidence is impossible, but a family's range can.
  check_supports(ExactModel(question.engine.network(), {}), question.findings);
  return std::make_unique<ImportanceRun>(question, seed, Deadline(deadline.left() / 3));
}

}  // namespace

void check_options(const QueryOptions& options) {
  if (!(options.tolerance.value_or(1) > 0)) throw ModelError("the tolerance must be positive");
  if (!(options.timeout > 0)) throw ModelError("the timeout must be a positive number of seconds");
}

ImportanceRun::Estimate run_to_precision(ImportanceRun& run, const Deadline& deadline,
                                         const std::function<double(const Posterior&)>& excess) {
  double n = std::min(kFirstEss / std::max(run.efficiency(), kLeastEfficiency),
                      std::max(1e4, deadline.left() / 2 / run.seconds_per_draw()));
  for (int failures = 0;;) {
    const Deadline watch;
    ImportanceRun::Estimate estimate = run.estimate(static_cast<std::uint64_t>(n));
    const double ratio = estimate.failure.empty() ? excess(*estimate.posterior) : 3;
    const double growth = std::min({std::max(1.5, 1.15 * ratio * ratio),
                                    0.9 * deadline.left() / watch.spent(), kMostDraws / n});
    failures += !estimate.failure.empty();
    if (ratio <= 1 || growth < 1.5 || failures > 1) return estimate;
    n *= growth;
  }
}

ImportanceRun::Estimate estimate_log_evidence(const ImportanceQuestion& question, double tolerance,
                                              std::uint64_t seed, const Deadline& deadline) {
  return run_to_precision(*tuned(question, seed, deadline), deadline, [&](const Posterior& found) {
    return found.diagnostics().log_evidence_error / tolerance;
  });
}

PosteriorPtr sampled_marginals(const ImportanceQuestion& question, const QueryOptions& options) {
  const Deadline deadline(options.timeout);
  const double tolerance = options.tolerance.value_or(kDefaultTolerance);
  Seeds seeds(options.seed);
  std::unique_ptr<ImportanceRun> run;
  std::optional<ImportanceRun::Estimate> estimate;
  const auto by_importance = [&] {
    return run_to_precision(*run, deadline,
                            [&](const Posterior& found) { return worst_error(found) / tolerance; });
  };
  // Draws from a vague prior overflow where the posterior, and so a chain, never goes. A search
  // for modes that runs out of time is not passed on: chains would miss the same modes.
  std::exception_ptr refusal;
  PosteriorPtr weighted, chains;
  try {
    run = tuned(question, seeds.next(), deadline);
    const double few = std::min(kCheckDraws, deadline.left() / 10 / run->seconds_per_draw());
    if (run->efficiency() >= kLeastEfficiency) {
      estimate = by_importance();
      weighted = estimate->posterior;
    } else if (few * run->efficiency() >= kLeastCheckEss) {
      weighted = run->estimate(static_cast<std::uint64_t>(few)).posterior;
    }
  } catch (const ModelError&) {
    refusal = std::current_exception();
  }
  if (estimate && estimate->failure.empty()) return with_honest_moments(estimate->posterior);

  std::string chains_failure;
  try {
    const GibbsOptions gibbs{.n = kFirstChains * kFirstSweeps,
                             .chains = kFirstChains,
                             .seed = seeds.next(),
                             .tolerance = tolerance,
                             .timeout = std::max(0.01, deadline.left() * 0.7)};
    chains =
        GibbsSampler(question.engine.network(), gibbs).answer(question.targets, question.findings);
  } catch (const ConvergenceError& error) {
    if (refusal) throw;
    chains_failure = error.what();
  } catch (const ModelError& error) {
    if (refusal) std::rethrow_exception(refusal);
    chains_failure = error.what();
  }
  if (chains && weighted) check_agreement(chains, *weighted);
  if (chains) return chains;
  if (!estimate) estimate = by_importance();
  if (!estimate->failure.empty())
    estimate->failure = concat(estimate->failure.substr(0, estimate->failure.rfind(';')),
                               ". Gibbs sampling failed too: ", chains_failure);
  return with_honest_moments(estimate->checked());
}

Explanation explain_sampling(const ImportanceQuestion& question, const QueryOptions& options) {
  std::unique_ptr<ImportanceRun> run;
  try {
    run = tuned(question, Seeds(options.seed).next(), Deadline(options.timeout));
  } catch (const ModelError& error) {
    return {"GibbsSampler", false,
            concat("A pilot run of importance sampling failed at ", error.what())};
  }
  const std::string pilot = concat("In a pilot run, 1000 importance-weighted draws were worth ",
                                   std::round(1000 * run->efficiency()), " independent ones");
  if (run->efficiency() < kLeastEfficiency)
    return {"GibbsSampler", false, pilot + ", which is too few"};
  const double draws =
      std::max(kFirstEss, std::pow(options.tolerance.value_or(kDefaultTolerance), -2)) /
      run->efficiency();
  return {"ImportanceSampler", false, pilot,
          std::min(options.timeout, draws * run->seconds_per_draw())};
}

}  // namespace bayesweave
