"""Asks every static algorithm about one case, and measures its distance from the reference."""

import math
from collections import Counter, defaultdict

import numpy as np

import bayesweave as bw
import reference
from hybrid.checks import moments
from support import to_evidence, to_network

EXACT_ERROR = 1e-7  # in units of the variable; the reference is itself only so good
# Student's t on 31 batches, the widest of the samplers' laws, passes this once in 100 million.
STANDARD_ERRORS = 7.7
DRAWS = 4096
SAMPLERS = {
    "PriorSampler": lambda net: bw.PriorSampler(net, DRAWS),
    "RejectionSampler": lambda net: bw.RejectionSampler(net, DRAWS, max_tries=100 * DRAWS),
    "LikelihoodWeighting": lambda net: bw.LikelihoodWeighting(net, DRAWS),
    "ImportanceSampler": lambda net: bw.ImportanceSampler(net, DRAWS),
    "ImportanceSampler, plain": lambda net: bw.ImportanceSampler(
        net, DRAWS, rao_blackwellise=False
    ),
    "GibbsSampler": lambda net: bw.GibbsSampler(net, DRAWS),
    "GibbsSampler, single": lambda net: bw.GibbsSampler(net, DRAWS, blocks=False),
}


class Tally:
    """The errors of each algorithm, what it declined to answer, and its faults."""

    def __init__(self):
        self.errors, self.outcomes, self.faults = defaultdict(list), defaultdict(Counter), []

    def __str__(self):
        lines = []
        for method, outcomes in self.outcomes.items():
            errors = np.array(self.errors[method] or [0])
            lines.append(
                f"{method:26}{len(errors):8} numbers, worst {errors.max():<8.2g} "
                f"rms {np.sqrt(np.mean(errors**2)):<8.2g} {dict(outcomes)}"
            )
        return "\n".join(lines + self.faults)


class Comparison:
    """`net` stands in for the case's own network, to plant a fault."""

    def __init__(self, case, tally, net=None):
        self.case, self.tally, self.model = case, tally, case.model
        self.net, self.evidence = net or to_network(case.model), to_evidence(case.evidence)
        self.rng = np.random.default_rng([case.seed, 3])
        self.expected = _posterior(case.model, case.evidence)

    def run(self):
        net, evidence = self.net, self.evidence
        some = [str(name) for name in self.rng.choice(net.names, 2, replace=False)]
        self.check("net.query", lambda: self.exact(net.query(None, evidence)))
        self.check("net.query", lambda: self.exact(net.query(some[0], evidence)))
        for engine in bw.VariableElimination, bw.JunctionTree:
            self.check(engine.__name__, lambda e=engine: self.exact(e(net).query(some, evidence)))
        self.check("most_probable", self.most_probable)
        self.check("probability", self.probability)
        self.check("net.sample", self.draws, STANDARD_ERRORS)
        self.batch()
        for method in SAMPLERS:
            self.sample(method)
        if self.model.continuous and not self.case.degenerate:
            self.check("net.query, general", self.disguised, STANDARD_ERRORS, bw.ConvergenceError)

    def disguised(self):
        """A mixture of one component is a general node, so the default has to sample."""
        names = [node.name for node in self.model.continuous]
        name = names[self.case.seed // 4 % len(names)]
        net = self.net.do({name: bw.Mixture([1], [self.net.distribution(name)])})
        return self.sampled(net.query(None, self.evidence, seed=self.case.seed, tolerance=0.02))

    def sample(self, method):
        if self.is_blind(method):
            self.tally.outcomes[method]["not judged"] += 1
            return

        def errors():
            sampler = SAMPLERS[method](self.net)
            return self.sampled(sampler.query(None, self.evidence, seed=self.case.seed))

        # Observed values rule out the first two; an observed exact node may defeat weighting.
        is_observed = any(node.name in self.evidence for node in self.model.continuous)
        may_refuse = is_observed and (self.case.degenerate or method.startswith(("Prior", "Rej")))
        declined = (bw.ConvergenceError, bw.ModelError) if may_refuse else bw.ConvergenceError
        self.check(method, errors, STANDARD_ERRORS, declined)

    def is_blind(self, method):
        """Whether the case is of a kind that the manual says this sampler cannot see."""
        if method == "GibbsSampler, single":
            has_zero = any((node.table == 0).any() for node in self.model.discrete)
            return has_zero or self.case.rare or self.case.degenerate
        if method != "LikelihoodWeighting" or not (self.expected and self.model.discrete):
            return False
        names = [node.name for node in self.model.discrete]
        posterior = self.expected.joint(names)
        prior = self.weighting_proposal(names)
        return posterior[prior * DRAWS < 3].sum() > 0.01

    def weighting_proposal(self, names):
        """The chance that weighting draws each configuration of the discrete nodes."""
        operands = []
        for node in self.model.discrete:
            seen = self.case.evidence.get(node.name)
            table = node.table * (1 if seen is None else node.evidence_weights(seen))
            total = table.sum(axis=-1, keepdims=True)
            axes = [names.index(name) for name in (*node.parents, node.name)]
            operands += [table / np.where(total > 0, total, 1), axes]
        return np.einsum(*operands, range(len(names)))

    def check(self, method, measure, limit=EXACT_ERROR, may_raise=()):
        """`measure` gives pairs of a description and errors."""
        outcome, fault = "answered", None
        try:
            for what, errors in measure():
                errors = np.abs(np.ravel(errors))
                self.tally.errors[method] += errors.tolist()
                if not np.all(errors <= limit):
                    fault = f"{what} is off by {errors.max():.3g}"
        except _Undetected:
            fault = "it answered impossible evidence"
        except bw.Error as error:
            outcome = type(error).__name__
            if isinstance(error, bw.ImpossibleEvidence):
                fault = self.expected and f"it called possible evidence impossible: {error}"
            elif not isinstance(error, may_raise):
                fault = repr(error)
        self.tally.outcomes[method]["FAULT" if fault else outcome] += 1
        if fault:
            self.tally.faults.append(f"seed {self.case.seed}, {method}: {fault}")

    def truth(self):
        if self.expected is None:
            raise _Undetected
        return self.expected

    def mean_error(self, name, mean, truth):
        return (mean - truth.moments(name)[0]) / self.yardstick(name, truth)

    def yardstick(self, name, truth):
        """One unit, or the posterior's own size where the evidence makes that larger."""
        mean, cov = truth.moments(name)
        shift = self.case.plain[2][name]
        return self.case.units[name] + abs(mean - shift) + np.sqrt(np.diag(cov))

    def exact(self, post):
        truth = self.truth()
        assert post.exact
        yield "log evidence", _relative(post.log_evidence, truth.log_evidence)
        for name in post:
            if isinstance(node := self.model[name], reference.Discrete):
                yield name, _probability_error(post[name].probs, truth.probs(name))
            else:
                (mean, cov), size = moments(post, node), self.yardstick(name, truth)
                yield f"{name}'s mean", self.mean_error(name, mean, truth)
                yield f"{name}'s covariance", (cov - truth.cov(name)) / np.outer(size, size)

    def most_probable(self):
        best, truth = self.net.most_probable(self.evidence), self.truth()
        names = [node.name for node in self.model.discrete]
        chosen = {name: best[name] for name in names}
        given = _posterior(self.model, self.case.evidence | chosen)
        yield "the states' possibility", given is None
        for node in self.model.continuous if given else []:
            yield node.name, self.mean_error(node.name, best[node.name], given)
        # Singular Gaussians have no density that the two implementations must agree on.
        if not self.case.degenerate:
            peak = reference.posterior(*self.case.plain[:2]).most_probable()
            ours, theirs = (
                truth.joint(names)[tuple(self.model[n].states.index(states[n]) for n in names)]
                for states in (best, peak)
            )
            yield "the states", _probability_error(ours, theirs)

    def probability(self):
        event = {n.name: n.states[-1] for n in self.model.discrete if self.rng.random() < 0.4}
        free = [n for n in self.model.continuous if not n.vector and n.name not in self.evidence]
        interval = {}
        for node in free[-1:]:
            centre = self.expected.mean(node.name) if self.expected else 0
            bound = centre + self.case.units[node.name].item() * self.rng.normal()
            interval[node.name] = bw.Interval(-np.inf, bound)
        if not event | interval:
            return
        answer, truth = self.net.probability(event | interval, self.evidence), self.truth()
        assert answer.exact
        states = tuple(-1 for _ in event)
        expected = truth.joint(list(event))[states]
        if interval and expected > 0:
            given = reference.posterior(self.model, self.case.evidence | event)
            expected *= given.cdf(free[-1].name, bound)
        yield "the value", answer.value - expected

    def batch(self):
        """The case's own values, then two rows with more blanks."""
        cells = {
            n: v for n, v in self.case.evidence.items() if isinstance(v, str | float | np.ndarray)
        }
        if not cells:
            return
        rows = [cells] + [{n: v for n, v in cells.items() if self.rng.random() < 0.5} for _ in "ab"]
        blank = {n: None if isinstance(v, str) else v * np.nan for n, v in cells.items()}
        table = {name: [row.get(name, blank[name]) for row in rows] for name in cells}
        truths = [_posterior(self.model, row) for row in rows]

        def log_errors(logs):
            for log, truth in zip(logs, truths, strict=True):
                yield (
                    "log evidence",
                    _relative(log, truth.log_evidence) if truth else log != -np.inf,
                )

        def errors():
            answers = self.net.query_batch(table, self.model.names)
            yield from log_errors(answers.log_evidence)
            for at, truth in enumerate(truths):
                for name in self.model.names if truth else []:
                    if isinstance(self.model[name], reference.Discrete):
                        yield name, _probability_error(answers[name][at], truth.probs(name))
                    else:
                        size = self.yardstick(name, truth)
                        yield name, self.mean_error(name, answers.mean(name)[at], truth)
                        yield name, (answers.var(name)[at] - truth.var(name)) / size**2

        self.check("query_batch", errors)
        self.check("log_likelihood", lambda: log_errors(self.net.log_likelihood(table)))

    def draws(self):
        draws, truth = self.net.sample(DRAWS, self.evidence, seed=self.case.seed), self.truth()
        for node in self.model.discrete:
            counts = np.bincount(draws.codes(node.name), minlength=len(node.states))
            probs = truth.probs(node.name)
            yield f"an impossible state of {node.name}", np.where(counts[probs == 0], np.inf, 0)
            # The 1 keeps a count of a rare state, which is far from Gaussian, within the limit.
            yield node.name, (counts - DRAWS * probs) / np.sqrt(DRAWS * probs * (1 - probs) + 1)
        for node in self.model.continuous:
            values, size = draws[node.name].reshape(DRAWS, -1), self.yardstick(node.name, truth)
            errors = self.mean_error(node.name, values, truth)
            # The larger of the two spreads, since a rare component is either absent or too heavy.
            spread = np.maximum(np.sqrt(truth.var(node.name)) / size, errors.std(axis=0))
            yield node.name, errors.mean(axis=0) / (spread / math.sqrt(DRAWS) + EXACT_ERROR)

    def sampled(self, post):
        truth = self.truth()
        if post.method != "GibbsSampler" and not post.exact:
            slack = post.log_evidence_stderr + EXACT_ERROR * (1 + abs(truth.log_evidence))
            yield "log evidence", (post.log_evidence - truth.log_evidence) / slack
        for node in self.model.nodes:
            name, stderr = node.name, post.stderr(node.name)
            if isinstance(node, reference.Discrete):
                yield name, (post[name].probs - truth.probs(name)) / (stderr + EXACT_ERROR)
            else:
                # A component too rare to be drawn moves the mean by less than a draw's own error.
                unseen = np.sqrt(truth.var(name) / DRAWS) / 10
                slack = np.maximum(stderr, unseen) / self.yardstick(name, truth) + EXACT_ERROR
                yield name, self.mean_error(name, post[name].mean(), truth) / slack


class _Undetected(Exception):
    """There is an answer, and the reference has none to compare it with."""


def _posterior(model, evidence):
    try:
        return reference.posterior(model, evidence)
    except reference.ImpossibleEvidence:
        return None


def _relative(value, expected):
    return (value - expected) / (1 + abs(expected))


def _probability_error(values, expected):
    """Relative in the log, so that it counts for the rarest states too."""
    logs, expected_logs = (np.log(np.maximum(probs, 1e-290)) for probs in (values, expected))
    return _relative(logs, expected_logs)
