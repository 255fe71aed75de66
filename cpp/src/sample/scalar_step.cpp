#include <array>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "distribution/parameters.hpp"
#include "distribution/special.hpp"
#include "distribution/truncation.hpp"
#include "kernels/elementwise.hpp"
#include "sample/expression_columns.hpp"
#include "sample/gaussian_noise.hpp"

namespace bayesweave {
namespace {

/// The family's parameters, and then any bounds. A point mass is a normal without spread.
Expressions arguments_of(const StepSource& source) {
  Expressions arguments = source.node.conditional->parameters;
  if (source.node.conditional->family == Family::PointMass) arguments.emplace_back(0.0);
  std::ranges::copy(source.range(), std::back_inserter(arguments));
  return arguments;
}

Expressions varying(Expressions expressions) {
  std::erase_if(expressions, [](const Expression& each) { return each.constant().has_value(); });
  return expressions;
}

/// A member of a scalar family, whose parameters are any expressions.
class ScalarStep : public Step {
 public:
  explicit ScalarStep(const StepSource& source)
      : id_(source.id),
        mode_(source.mode),
        form_(source.node.conditional->form),
        family_(scalar_family(source.node.conditional->family)),
        arguments_(arguments_of(source)),
        varying_(source.network, varying(arguments_)),
        seen_(source.observed()),
        is_normal_(family_.family == Family::Normal),
        mean_varies_(source.needs_density || source.is_hidden({arguments_[0]})),
        is_option_(source.node.conditional != source.network.node(id_).conditional) {}

  void run(Block& block) const override {
    double* const values = block.values(id_);
    if (!seen_.empty() && mode_ != StepMode::Weigh) std::fill_n(values, block.size, seen_[0]);
    double* spare = varying_.evaluate(block, 2);
    if (spare == nullptr) return;
    std::array<Column, kMostParameters + 2> columns{};
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      const Term& term = arguments_[at].term();
      columns[at] = term.operation == Operation::Constant
                        ? Column{term.numbers.data(), 0}
                        : Column{std::exchange(spare, spare + block.stride()), 1};
    }
    if (is_normal_) {
      const std::span spread(columns[1].values, columns[1].stride == 0 ? 1 : block.size);
      check_spread(form_, spread);
      if (form_ == Form::Variance) {
        columns[1].values = spare + block.stride();
        kernels::active<kernels::Elementwise>().sqrt(spread.data(), spread.size(),
                                                     spare + block.stride());
      }
    }
    family_.check(columns.data(), block.size);
    if (!seen_.empty()) return weigh(block, columns.data(), spare);
    draw(block, columns.data(), spare);
    check_finite("a draw", {values, block.size});
  }

 private:
  void draw(Block& block, const Column* columns, double* log_masses) const {
    double* const values = block.values(id_);
    const std::size_t count = family_.parameter_count();
    const bool is_truncated = arguments_.size() > count;
    if (!is_truncated && mode_ == StepMode::Draw)
      return family_.draw(columns, block.stream, block.size, values);
    static constexpr double kEnds[] = {-kInfinity, kInfinity};
    const Truncation truncation{family_, columns, is_truncated ? columns[count] : Column{kEnds, 0},
                                is_truncated ? columns[count + 1] : Column{kEnds + 1, 0}};
    if (mode_ == StepMode::Quantile) {
      truncation.from_normals(block.size, values, log_masses);
    } else {
      truncation.draw(block.stream, block.size, values, log_masses);
    }
    kernels::active<kernels::Elementwise>().add_scaled(1, log_masses, block.size,
                                                       block.log_weights());
  }

  void weigh(Block& block, const Column* columns, double* densities) const {
    const auto& math = kernels::active<kernels::Elementwise>();
    const std::size_t size = block.size;
    const double* values = block.values(id_);
    family_.log_density(columns, {values, 1}, size, densities);
    for (std::size_t lane = math.find_outside(densities, size, -kLargest, kLargest); lane < size;
         ++lane) {
      if (block.log_weights()[lane] == kDead) {
        densities[lane] = 0;
      } else if (is_normal_ && columns[1][lane] == 0) {
        weigh_without_noise(block, lane, values[lane], columns[0][lane], mean_varies_);
        densities[lane] = 0;
      } else if (!(densities[lane] < kInfinity)) {
        throw ModelError(concat("its density is infinite at ", values[lane],
                                "; give an Interval around that value"));
      }
    }
    math.add_scaled(1, densities, size, block.log_weights());
    // Another option of the node may have only a density where a count has a probability.
    if (!is_option_ || !is_count(family_.family)) return;
    for (std::size_t lane = 0; lane < size; ++lane) block.add_point_mass(lane);
  }

  NodeId id_;
  StepMode mode_;
  Form form_;
  const ScalarFamily& family_;
  Expressions arguments_;
  ExpressionColumns varying_;
  std::vector<double> seen_;
  bool is_normal_;
  bool mean_varies_;
  bool is_option_;
};

}  // namespace

StepPtr make_scalar_step(const StepSource& source) { return std::make_shared<ScalarStep>(source); }

}  // namespace bayesweave
