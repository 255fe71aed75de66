#include "bayesweave/exact/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "exact/solve.hpp"

namespace bayesweave {
namespace {

class ExactPosterior : public Posterior {
 public:
  ExactPosterior(ExactEngine engine, const Planner& planner, std::span<const NodeId> targets,
                 Findings findings)
      : engine_(std::move(engine)), findings_(std::move(findings)) {
    Planner::Loan loan(planner);
    const auto plan = planner.plan({Goal::Marginals, targets, findings_}, loan.memory());
    layout_ = plan->layout;
    mixtures_ = plan->mixtures;
    values_.resize(layout_->offsets().back());
    log_evidence_ = solve_marginals(planner.model(), *plan, findings_, loan.memory(), values_);
    diagnostics_.method = planner.method();
    diagnostics_.exact = true;
  }

  const Findings& findings() const override { return findings_; }

  double log_evidence() const override {
    return log_evidence_ ? *log_evidence_ : engine_.log_evidence(findings_);
  }

  Joint joint(std::span<const NodeId> nodes) const override {
    return engine_.joint(nodes, findings_);
  }

  Shape shape(NodeId target) const override {
    return std::ranges::binary_search(mixtures_, target) ? Shape::Mixture : Shape::Gaussian;
  }

 private:
  ExactEngine engine_;
  Findings findings_;
  std::vector<NodeId> mixtures_;
  std::optional<double> log_evidence_;
};

}  // namespace

ExactEngine::ExactEngine(Network network, const ExactOptions& options, bool share_tree)
    : planner_(std::make_shared<const Planner>(std::move(network), options, share_tree)) {}

const Network& ExactEngine::network() const { return planner_->model().network; }
const Dag& ExactEngine::dag() const {
  const ExactModel& model = planner_->model();
  return model.stated_dag ? *model.stated_dag : model.dag;
}

PosteriorPtr ExactEngine::query(const std::vector<std::string>& targets,
                                const Evidence& evidence) const {
  return answer(network().ids(targets), resolve(network(), evidence));
}

PosteriorPtr ExactEngine::answer(std::span<const NodeId> targets, Findings findings) const {
  return std::make_shared<const ExactPosterior>(*this, *planner_, targets, std::move(findings));
}

std::optional<double> ExactEngine::marginals(std::span<const NodeId> targets,
                                             const Findings& findings, Workspace& workspace,
                                             std::span<double> values) const {
  const auto plan = planner_->plan({Goal::Marginals, targets, findings}, workspace.memory());
  if (const std::size_t size = plan->layout->offsets().back(); values.size() != size) {
    throw EvidenceError(concat("these targets have ", size, " numbers, not ", values.size()));
  }
  return solve_marginals(planner_->model(), *plan, findings, workspace.memory(), values);
}

double ExactEngine::log_evidence(const Findings& findings) const {
  Planner::Loan loan(*planner_);
  const auto plan = planner_->plan({Goal::Marginals, {}, findings}, loan.memory());
  // With no target a plan is always complete.
  return solve_marginals(planner_->model(), *plan, findings, loan.memory(), {}).value();
}

Joint ExactEngine::joint(std::span<const NodeId> nodes, const Findings& findings) const {
  Planner::Loan loan(*planner_);
  const auto plan = planner_->plan({Goal::Joint, nodes, findings}, loan.memory());
  return solve_joint(planner_->model(), *plan, findings, loan.memory());
}

ExactCost ExactEngine::cost(std::span<const NodeId> targets, const Findings& findings) const {
  Workspace::Memory memory;
  return planner_->plan({Goal::Marginals, targets, findings}, memory)->cost();
}

}  // namespace bayesweave
