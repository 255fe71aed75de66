#include <numeric>
#include <optional>

#include "distribution/parameters.hpp"
#include "sample/expression_columns.hpp"
#include "sample/gaussian_noise.hpp"
#include "sample/step.hpp"

namespace bayesweave {
namespace {

GaussianNoise noise_of(const StepSource& source) {
  const LinearGaussian& gaussian = source.node.gaussian;
  auto spreads = gaussian.spreads;
  for (const double variance : gaussian.variances) spreads.push_back(scalar_spread(variance));
  const std::vector<double> observed = source.observed();
  std::vector<bool> mean_varies(spreads.size(), source.needs_density);
  auto coefficient = gaussian.coefficients.begin();
  for (auto&& varies : mean_varies) {
    for (const double seen : observed) {
      for (const Input& input : gaussian.inputs) {
        if (*coefficient++ != 0 && !std::isnan(seen) &&
            source.is_hidden(input.node, input.component))
          varies = true;
      }
    }
  }
  return {std::move(spreads), observed, mean_varies, source.mode};
}

LinearSums slopes_of(const Node& node) {
  const LinearGaussian& gaussian = node.gaussian;
  std::vector<int> parts(node.variable->width());
  std::iota(parts.begin(), parts.end(), 0);
  const auto slope = [&](std::size_t at, int part, int input) {
    return gaussian.coefficients[(at * parts.size() + part) * gaussian.inputs.size() + input];
  };
  return {node.configurations, parts, static_cast<int>(gaussian.inputs.size()), std::ref(slope)};
}

/// A linear Gaussian node, with each lane's numbers looked up by its configuration.
class GaussianStep : public Step {
 public:
  explicit GaussianStep(const StepSource& source)
      : id_(source.id),
        reads_columns_(source.mode != StepMode::Draw),
        selectors_(source.network, source.node.selectors),
        inputs_(source.node.gaussian.inputs),
        slopes_(slopes_of(source.node)),
        noise_(noise_of(source)) {
    const std::size_t width = source.node.variable->width();
    for (std::size_t part = 0; part < width; ++part) {
      intercepts_.emplace_back(source.node.configurations, [&](std::size_t at) {
        return source.node.gaussian.intercepts[at * width + part];
      });
    }
  }

  void run(Block& block) const override {
    const std::uint32_t* rows = block.rows(selectors_);
    const auto width = static_cast<int>(intercepts_.size());
    double* const held = reads_columns_ ? block.scratch(width + 1) + block.stride() : nullptr;
    for (int part = 0; part < width; ++part) {
      double* const out = block.values(id_, part);
      if (held != nullptr) std::copy_n(out, block.size, held + part * block.stride());
      kernels::active<kernels::Columns>().fill(intercepts_[part].at(rows), block.size, out);
    }
    slopes_.add(block, id_, rows,
                [&](int at) { return block.values(inputs_[at].node, inputs_[at].component); });
    for (int part = 0; part < width && !inputs_.empty(); ++part)
      check_finite("the mean", {block.values(id_, part), block.size});
    noise_.apply(block, id_, rows, held);
  }

 private:
  NodeId id_;
  bool reads_columns_;
  Selectors selectors_;
  std::vector<Coefficient> intercepts_;
  std::vector<Input> inputs_;
  LinearSums slopes_;
  GaussianNoise noise_;
};

/// A Gaussian vector, or a point mass, whose parameters are any expressions.
class VectorStep : public Step {
 public:
  explicit VectorStep(const StepSource& source)
      : id_(source.id),
        mode_(source.mode),
        conditional_(source.node.conditional),
        parameters_(source.network, conditional_->parameters),
        width_(source.node.variable->width()),
        seen_(source.observed()) {
    const Expressions& parameters = conditional_->parameters;
    mean_varies_ =
        source.needs_density || source.is_hidden({parameters.begin(), parameters.begin() + width_});
    if (std::ssize(parameters) > width_) return;
    std::vector<double> matrix = conditional_->numbers;
    matrix.resize(width_ * width_);
    constant_noise_.emplace(std::vector{spread(matrix)}, seen_, std::vector{mean_varies_}, mode_);
  }

  void run(Block& block) const override {
    double* const parameters = parameters_.evaluate(block, width_);
    if (parameters == nullptr) return;
    double* const held = parameters + conditional_->parameters.size() * block.stride();
    for (int part = 0; part < width_; ++part) {
      const std::span mean(parameters + part * block.stride(), block.size);
      check_finite(conditional_->family == Family::PointMass ? "the value" : "the mean", mean);
      if (mode_ != StepMode::Draw)
        std::copy_n(block.values(id_, part), block.size, held + part * block.stride());
      std::ranges::copy(mean, block.values(id_, part));
    }
    if (constant_noise_) return constant_noise_->apply(block, id_, nullptr, held);

    // Each lane has a matrix of its own, and so is a configuration of its own.
    std::vector<std::shared_ptr<const Spread>> spreads;
    std::vector<double> matrix(width_ * width_);
    for (std::size_t lane = 0; lane < block.size; ++lane) {
      for (std::size_t at = 0; at < matrix.size(); ++at)
        matrix[at] = parameters[(width_ + at) * block.stride() + lane];
      spreads.push_back(spread(matrix));
    }
    std::vector<std::uint32_t> rows(block.size);
    std::iota(rows.begin(), rows.end(), 0);
    GaussianNoise(std::move(spreads), seen_, std::vector(block.size, mean_varies_), mode_)
        .apply(block, id_, rows.data(), held);
  }

 private:
  std::shared_ptr<const Spread> spread(std::span<const double> matrix) const {
    return std::make_shared<const Spread>(factor_spread(conditional_->form, matrix, width_));
  }

  NodeId id_;
  StepMode mode_;
  std::shared_ptr<const Conditional> conditional_;
  ExpressionColumns parameters_;
  int width_;
  std::vector<double> seen_;
  bool mean_varies_ = false;
  std::optional<GaussianNoise> constant_noise_;
};

}  // namespace

StepPtr make_vector_step(const StepSource& source) { return std::make_shared<VectorStep>(source); }

StepPtr make_gaussian_step(const StepSource& source) {
  return std::make_shared<GaussianStep>(source);
}

}  // namespace bayesweave
