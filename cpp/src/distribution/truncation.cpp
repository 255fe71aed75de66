#include "distribution/truncation.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "distribution/special.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

/// Gives each lane's portion, and makes a new one only when its numbers differ from the last's.
class Portions {
 public:
  explicit Portions(const Truncation& truncation)
      : family_(truncation.family), count_(family_.parameter_count()) {
    std::copy_n(truncation.parameters, count_, columns_.begin());
    columns_[count_] = truncation.low;
    columns_[count_ + 1] = truncation.high;
    varies_ = std::ranges::any_of(columns_, &Column::stride);
  }

  const Portion& operator[](std::size_t lane) {
    if (portion_ && !varies_) return *portion_;
    for (std::size_t at = 0; at < count_ + 2; ++at) {
      if (numbers_[at] != columns_[at][lane]) portion_.reset();
      numbers_[at] = columns_[at][lane];
    }
    if (portion_) return *portion_;
    return portion_.emplace(family_, numbers_.data(), numbers_[count_], numbers_[count_ + 1]);
  }

 private:
  const ScalarFamily& family_;
  std::size_t count_;
  std::array<Column, kMostParameters + 2> columns_{};
  std::array<double, kMostParameters + 2> numbers_{};
  bool varies_;
  std::optional<Portion> portion_;
};

}  // namespace

Portion::Portion(const ScalarFamily& family, const double* parameters, double low, double high)
    : family_(&family), log_mass_(-kInfinity) {
  std::copy_n(parameters, family.parameter_count(), parameters_.begin());
  const Support support = family.support(parameters);
  const bool counts = is_count(family.family);
  low_ = std::max(support.low, counts ? std::ceil(low) : low);
  high_ = std::min(support.high, counts ? std::floor(high) : high);
  if (low_ > high_ || low_ == kInfinity || high_ == -kInfinity) return;
  if (support.low == support.high) {
    is_narrow_ = true;
    log_mass_ = 0;
    return;
  }
  const double before = counts ? low_ - 1 : low_;
  const double upper = family.log_tail(parameters, Tail::Upper, before);
  const double lower = family.log_tail(parameters, Tail::Lower, high_);
  side_ = upper < lower ? Tail::Upper : Tail::Lower;
  log_with_ = std::min(upper, lower);
  const double log_without =
      family.log_tail(parameters, side_, side_ == Tail::Upper ? high_ : before);
  if (log_without > -kInfinity) {
    log_beyond_ = log_without - log_with_;
    log_within_ = log_complement(log_beyond_);
  }
  is_narrow_ = log_beyond_ > -1e-6;
  log_mass_ = log_with_ + log_within_;
  if (!is_narrow_) return;
  const double middle = std::midpoint(low_, high_), width = high_ - before;
  log_mass_ = width == 0 ? -kInfinity
                         : std::log(width) + log_density_at(family, parameters,
                                                            counts ? std::round(middle) : middle);
}

double Portion::quantile(Tail tail, double log_share) const {
  if (log_mass_ == -kInfinity) {
    // It is empty, or so far out that all its probability lies at the nearer end.
    const double end = side_ == Tail::Upper ? low_ : high_;
    return low_ <= high_ && std::isfinite(end) ? end : 0;
  }
  double value = 0;
  if (is_narrow_) {
    const double share = tail == Tail::Lower ? std::exp(log_share) : -std::expm1(log_share);
    value = is_count(family_->family) ? std::floor(std::lerp(low_, high_ + 1, share))
                                      : std::lerp(low_, high_, share);
  } else {
    const double part = log_share + log_within_;
    const double log_fraction = tail == side_ ? log_add(log_beyond_, part) : log_complement(part);
    value = family_->quantile_of_log(parameters_.data(), side_, log_with_ + log_fraction);
  }
  return std::clamp(value, low_, high_);
}

void Truncation::log_masses(std::size_t size, double* out) const {
  Portions portions(*this);
  for (std::size_t lane = 0; lane < size; ++lane) out[lane] = portions[lane].log_mass();
}

// A free draw that falls inside is a truncated one, and is far cheaper than a quantile. So whole
// columns are drawn for as long as they settle enough lanes.
void Truncation::draw(kernels::Stream& stream, std::size_t size, double* out,
                      double* masses) const {
  std::vector<std::uint32_t> pending(size);
  std::iota(pending.begin(), pending.end(), 0);
  std::vector<double> noise(size);
  for (std::size_t settled = size;
       !pending.empty() && 32 * std::min(settled, pending.size()) >= size;) {
    family.draw(parameters, stream, size, noise.data());
    std::size_t left = 0;
    for (const std::uint32_t lane : pending) {
      const double value = out[lane] = noise[lane];
      pending[left] = lane;
      left += (value < low[lane]) + (value > high[lane]) > 0;
    }
    settled = pending.size() - left;
    pending.resize(left);
  }
  kernels::active<kernels::Random>().uniform(stream, pending.size(), noise.data());
  kernels::active<kernels::Elementwise>().log(noise.data(), pending.size(), noise.data());
  Portions portions(*this);
  std::size_t done = 0;
  for (std::size_t at = 0; at < pending.size(); ++at) {
    for (; masses != nullptr && done <= pending[at]; ++done)
      masses[done] = portions[done].log_mass();
    const Portion& portion = portions[pending[at]];
    out[pending[at]] = portion.quantile(portion.side(), noise[at]);
  }
  for (; masses != nullptr && done < size; ++done) masses[done] = portions[done].log_mass();
}

void Truncation::from_normals(std::size_t size, double* values, double* masses) const {
  Portions portions(*this);
  for (std::size_t lane = 0; lane < size; ++lane) {
    const Portion& portion = portions[lane];
    const double z = portion.side() == Tail::Lower ? values[lane] : -values[lane];
    values[lane] = portion.quantile(portion.side(), log_normal_cdf(z));
    masses[lane] = portion.log_mass();
  }
}

}  // namespace bayesweave
