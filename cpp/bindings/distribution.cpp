#include <pybind11/functional.h>
#include <pybind11/native_enum.h>

#include "bayesweave/base/runtime.hpp"
#include "bayesweave/distribution/categorical.hpp"
#include "bayesweave/distribution/families.hpp"
#include "bayesweave/distribution/transform.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

using Positions = const std::vector<int>&;

/// Fills a new array with the lock released.
template <class T, class Fill>
py::array_t<T> filled(std::size_t size, const Fill& fill) {
  py::array_t<T> array(size);
  const std::span out(array.mutable_data(), size);
  const py::gil_scoped_release release;
  fill(out);
  return array;
}

template <auto kMethod, class Self>
py::array_t<double> as_array(const Self& self) {
  return copy_array(unlocked([&] { return (self.*kMethod)(); }));
}

void bind_interfaces(py::module_& module) {
  py::native_enum<Quantity>(module, "Quantity", "enum.Enum")
      .value("PDF", Quantity::Pdf)
      .value("LOG_PDF", Quantity::LogPdf)
      .value("CDF", Quantity::Cdf)
      .value("SF", Quantity::Sf)
      .value("PPF", Quantity::Ppf)
      .value("ISF", Quantity::Isf)
      .finalize();
  py::classh<Distribution>(module, "Distribution")
      .def_property_readonly("dimension", &Distribution::dimension)
      .def("evaluate",
           [](const Distribution& self, Quantity quantity, const Array& points) {
             return filled<double>(points.size() / self.width(), [&](std::span<double> out) {
               self.evaluate(quantity, as_span(points), out);
             });
           })
      .def("sample", [](const Distribution& self, std::size_t count, std::uint64_t seed) {
        require_room(static_cast<double>(count) * self.width() * sizeof(double), "the draws");
        return filled<double>(count * self.width(), [&](auto out) { self.sample(out, seed); });
      });
  py::classh<Univariate, Distribution>(module, "Univariate")
      .def("mean", &Univariate::mean, ReleaseGil())
      .def("covariance", &Univariate::variance, ReleaseGil())
      .def("support", [](const Univariate& self) {
        const auto [low, high] = self.support();
        return std::pair(low, high);
      });
  py::classh<Multivariate, Distribution>(module, "Multivariate")
      .def("mean", as_array<&Multivariate::mean, Multivariate>)
      .def("covariance", as_array<&Multivariate::covariance, Multivariate>)
      .def("box_probability", [](const Multivariate& self, const Array& low, const Array& high) {
        return unlocked([&] { return self.box_probability(as_span(low), as_span(high)); });
      });
  module.def("transform", transform);
}

void bind_families(py::module_& module) {
  py::classh<Normal, Univariate>(module, "Normal")
      .def(py::init([](double mean, double spread, bool is_variance) {
        return is_variance ? Normal(mean, Var{spread}) : Normal(mean, Sd{spread});
      }))
      .def("entropy", &Normal::entropy);
  py::classh<Parametric, Univariate>(module, "Parametric")
      .def(py::init<Family, const Parametric::Parameters&>());

  using Gaussian = MultivariateNormal;
  py::classh<Gaussian, Multivariate>(module, "MultivariateNormal")
      .def(py::init([](const Array& mean, const Array& matrix, bool is_precision) {
        return unlocked([&] {
          return is_precision ? Gaussian(as_vector(mean), Precision{as_vector(matrix)})
                              : Gaussian(as_vector(mean), Cov{as_vector(matrix)});
        });
      }))
      .def("precision", as_array<&Gaussian::precision, Gaussian>)
      .def("entropy", &Gaussian::entropy)
      .def("kl_divergence", &Gaussian::kl_divergence, ReleaseGil())
      .def(
          "marginal", [](const Gaussian& self, Positions kept) { return self.marginal(kept); },
          ReleaseGil())
      .def("condition",
           [](const Gaussian& self, Positions observed, const Array& values) {
             return unlocked([&] { return self.condition(observed, as_span(values)); });
           })
      .def("affine", [](const Gaussian& self, const Array& matrix, const Array& shift) {
        return unlocked([&] { return self.affine(as_span(matrix), as_span(shift)); });
      });
  module.def("independent_sum", independent_sum, ReleaseGil());
  module.def("independent_joint", independent_joint, ReleaseGil());
}

template <class Draws>
auto estimates_of(const Draws& self) {
  return std::tuple(copy_array(self.moments().mean), copy_array(self.moments().covariance),
                    self.name());
}

void bind_mixtures(py::module_& module) {
  py::class_<Gaussians>(module, "Gaussians")
      .def(py::init([](std::size_t width, const Array& weights, const Array& means,
                       const Array& covariances) {
        return Gaussians{width, as_vector(weights), as_vector(means), as_vector(covariances)};
      }))
      .def("arrays", [](const Gaussians& self) {
        return std::tuple(copy_array(self.weights), copy_array(self.means),
                          copy_array(self.covariances));
      });
  py::classh<Mixture, Univariate>(module, "Mixture")
      .def(py::init<Gaussians, Mixture::Others>())
      .def("gaussians", &Mixture::gaussians, py::return_value_policy::reference_internal)
      .def("collapse", &Mixture::collapse, ReleaseGil());
  using Vectors = MultivariateMixture;
  py::classh<Vectors, Multivariate>(module, "MultivariateMixture")
      .def(py::init<Gaussians>())
      .def("gaussians", &Vectors::gaussians, py::return_value_policy::reference_internal)
      .def("collapse", &Vectors::collapse, ReleaseGil())
      .def(
          "marginal", [](const Vectors& self, Positions kept) { return self.marginal(kept); },
          ReleaseGil())
      .def("condition", [](const Vectors& self, Positions observed, const Array& values) {
        return unlocked([&] { return self.condition(observed, as_span(values)); });
      });

  py::classh<Empirical, Univariate>(module, "Empirical")
      .def(py::init([](const Array& draws, const Array& weights) {
        return unlocked([&] { return Empirical(as_span(draws), as_span(weights)); });
      }))
      .def(py::init([](const Array& draws, const Array& weights, const Array& mean,
                       const Array& variance, const std::string& name) {
        return Empirical(as_span(draws), as_span(weights),
                         Moments{as_vector(mean), as_vector(variance)}, name);
      }))
      .def("estimates", estimates_of<Empirical>)
      .def("draws", as_array<&Empirical::draws, Empirical>)
      .def("weights", as_array<&Empirical::weights, Empirical>);
  using Cloud = MultivariateEmpirical;
  py::classh<Cloud, Multivariate>(module, "MultivariateEmpirical")
      .def(py::init([](std::size_t dimension, const Array& draws, const Array& weights) {
        return unlocked([&] { return Cloud(dimension, as_span(draws), as_span(weights)); });
      }))
      .def(py::init([](const Array& draws, const Array& weights, const Array& mean,
                       const Array& covariance, const std::string& name) {
        return Cloud(mean.size(), as_span(draws), as_span(weights),
                     Moments{as_vector(mean), as_vector(covariance)}, name);
      }))
      .def("estimates", estimates_of<Cloud>)
      .def("draws", as_array<&Cloud::draws, Cloud>)
      .def("weights", as_array<&Cloud::weights, Cloud>)
      .def(
          "marginal", [](const Cloud& self, Positions kept) { return self.marginal(kept); },
          ReleaseGil());
}

template <auto kMethod>
py::array_t<double> for_labels(const Categorical& self, const py::list& values) {
  std::vector<double> results;
  for (const py::handle value : values) {
    results.push_back((self.*kMethod)(to_label(value, self.variable().name)));
  }
  return copy_array(results);
}

void bind_categorical(py::module_& module) {
  module.def("softmax", [](const Array& logits) { return copy_array(softmax(as_vector(logits))); });
  py::class_<Categorical>(module, "Categorical")
      .def(py::init(
          [](const py::tuple& states, const Array& probabilities, const std::string& name) {
            std::vector<Label> labels;
            for (const py::handle state : states) labels.push_back(to_label(state, name));
            return Categorical(std::move(labels), as_vector(probabilities), name);
          }))
      .def("probability",
           [](const Categorical& self, py::handle state) {
             return self.probability(to_label(state, self.variable().name));
           })
      .def("pmf", for_labels<&Categorical::pmf>)
      .def("cdf", for_labels<&Categorical::cdf>)
      .def("sf", for_labels<&Categorical::sf>)
      .def("ppf",
           [](const Categorical& self, const Array& chances) {
             return filled<int>(chances.size(), [&](std::span<int> out) {
               std::ranges::transform(as_span(chances), out.begin(),
                                      [&](double p) { return self.ppf(p); });
             });
           })
      .def("mean", &Categorical::mean)
      .def("variance", &Categorical::variance)
      .def("entropy", &Categorical::entropy)
      .def("sample", [](const Categorical& self, std::size_t count, std::uint64_t seed) {
        require_room(static_cast<double>(count) * sizeof(double), "the draws");
        return filled<StateCode>(count, [&](auto out) { self.sample(out, seed); });
      });
}

const Registration kDistributions(Layer::distribution, [](py::module_& module) {
  bind_interfaces(module);
  bind_families(module);
  bind_mixtures(module);
  bind_categorical(module);
});

}  // namespace
}  // namespace bayesweave::bindings
