#include "bayesweave/base/errors.hpp"
#include "bayesweave/temporal/filter.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

void bind_dynamic_network(py::module_& module) {
  py::class_<DynamicNetwork>(module, "DynamicNetwork")
      .def(py::init<>())
      .def(py::init<const Network&, const Network&>())
      .def("copy", [](const DynamicNetwork& self) { return self; })
      .def("add", &DynamicNetwork::add)
      .def("remove_last", &DynamicNetwork::remove_last)
      .def("previous", &DynamicNetwork::previous)
      .def("set_transition", &DynamicNetwork::set_transition)
      .def("initial", [](const DynamicNetwork& self) { return self.initial(); })
      .def("transition", &DynamicNetwork::transition)
      .def("unroll", &DynamicNetwork::unroll, ReleaseGil());
}

template <auto kRead>
py::array_t<double> first_step(const Track& track, std::string_view name) {
  return copy_array((track.*kRead)(name, 0));
}

void bind_track(py::module_& module) {
  py::class_<Track>(module, "Track")
      .def("layout", &Track::layout)
      .def_readonly("start", &Track::start)
      .def_readonly("log_evidence", &Track::log_evidence)
      .def_readonly("method", &Track::method)
      .def_readonly("exact", &Track::exact)
      .def("probabilities", first_step<&Track::probabilities>)
      .def("mean", first_step<&Track::mean>)
      .def("covariance", first_step<&Track::covariance>)
      .def("rows", [](py::handle owner) {
        const auto& self = owner.cast<const Track&>();
        return py::array_t<double>({self.steps(), self.width()}, self.row(0), owner);
      });
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const ConvergenceError& error) {
      const auto* track = std::any_cast<Track>(&error.result);
      if (track == nullptr) throw;
      const py::object type = py::module_::import("bayesweave.errors").attr("ConvergenceError");
      const auto results = py::module_::import("bayesweave.temporal.results");
      py::set_error(type, type(error.what(), results.attr("Track")(*track)));
    }
  });
}

void bind_filters(py::module_& module) {
  using Seed = std::optional<std::uint64_t>;
  py::class_<Filter>(module, "Filter")
      .def("step",
           [](Filter& self, py::handle seen) {
             const Evidence evidence = to_evidence(seen);
             const py::gil_scoped_release released;
             return self.step(evidence);
           })
      .def("extend", &Filter::extend, ReleaseGil())
      .def("filter", &Filter::filter, ReleaseGil())
      .def("forecast", &Filter::forecast, ReleaseGil())
      .def("smooth", &Filter::smooth, ReleaseGil())
      .def("time", &Filter::time)
      .def("log_evidence", &Filter::log_evidence)
      .def("slice", [](const Filter& self) { return self.slice(); })
      .def("state",
           [](const Filter& self) {
             const FilterState state = self.state();
             return std::tuple(state.time, state.log_evidence, state.exact, state.seed, state.ess,
                               state.log_scale, state.doubt, copy_array(state.log_weights),
                               copy_array(state.ranks), copy_array(state.values),
                               copy_array(state.beliefs), copy_array(state.families));
           })
      .def("resume", [](Filter& self, std::size_t time, double log_evidence, bool exact,
                        std::uint64_t seed, double ess, double log_scale, double doubt,
                        const Array& log_weights, const Array& ranks, const Array& values,
                        const Array& beliefs, const Array& families) {
        self.resume({time, log_evidence, exact, seed, ess, log_scale, doubt, as_vector(log_weights),
                     as_vector(ranks), as_vector(values), as_vector(beliefs), as_vector(families)});
      });
  py::class_<ExactFilter, Filter>(module, "ExactFilter")
      .def(py::init<const DynamicNetwork&, std::size_t>(), ReleaseGil())
      .def_readonly_static("COMPONENTS", &ExactFilter::kComponents)
      .def(
          "most_probable",
          [](ExactFilter& self, const CaseTable& data) {
            Path path = self.most_probable(data);
            return std::pair(std::move(path.values), path.exact);
          },
          ReleaseGil());
  py::class_<ParticleFilter, Filter>(module, "ParticleFilter")
      .def(py::init([](const DynamicNetwork& network, std::size_t n, Seed seed,
                       double resample_below, std::optional<double> min_ess, bool guided,
                       bool rao_blackwellise, std::optional<std::size_t> lag) {
        return ParticleFilter(network,
                              {n, seed, resample_below, min_ess, guided, rao_blackwellise, lag});
      }));
  module.def("simulate", simulate, ReleaseGil());
}

const Registration kTemporal(Layer::query, [](py::module_& module) {
  bind_dynamic_network(module);
  bind_track(module);
  bind_filters(module);
});

}  // namespace
}  // namespace bayesweave::bindings
