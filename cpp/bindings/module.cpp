#include <map>

#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/progress.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/kernels/build_info.hpp"
#include "bayesweave/model/posterior.hpp"
#include "bayesweave/model/samples.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

auto& registered() {
  static std::multimap<Layer, void (*)(py::module_&)> parts;
  return parts;
}

py::object estimate_of(const ConvergenceError& error) {
  if (const auto* posterior = std::any_cast<PosteriorPtr>(&error.result)) {
    return py::module_::import("bayesweave.results").attr("Posterior")(*posterior);
  }
  if (const auto* samples = std::any_cast<Samples>(&error.result)) {
    return py::module_::import("bayesweave.samples").attr("Samples")(*samples);
  }
  if (const auto* value = std::any_cast<double>(&error.result)) return py::float_(*value);
  return py::none();
}

template <class... Extra>
void raise(const char* name, const Error& error, const Extra&... extra) {
  const py::object type = py::module_::import("bayesweave.errors").attr(name);
  py::set_error(type, type(error.what(), extra...));
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ModelError& error) {
    raise("ModelError", error);
  } catch (const ImpossibleEvidence& error) {
    raise("ImpossibleEvidence", error);
  } catch (const EvidenceError& error) {
    raise("EvidenceError", error);
  } catch (const TooLarge& error) {
    raise("TooLarge", error);
  } catch (const ConvergenceError& error) {
    raise("ConvergenceError", error, estimate_of(error));
  } catch (const Error& error) {
    raise("Error", error);
  }
}

void check_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  if (current_progress().is_running) py::module_::import("bayesweave.progress").attr("tick")();
}

void bind_runtime(py::module_& module) {
  py::register_local_exception_translator(translate);
  set_interrupt_check(check_signals);
  module.def("set_threads", set_threads, py::arg("count"));
  module.def("thread_count", thread_count);
  module.def("current_progress", [] {
    const Progress now = current_progress();
    return std::tuple(now.stage, now.is_running, now.done, now.total, now.unit);
  });
  py::class_<BuildInfo>(module, "BuildInfo")
      .def(py::init(&build_info))
      .def_readonly("version", &BuildInfo::version)
      .def_readonly("compiler", &BuildInfo::compiler)
      .def_readonly("isa", &BuildInfo::isa)
      .def_readonly("available", &BuildInfo::available);
}

const Registration kRuntime(Layer::base, bind_runtime);

}  // namespace

Registration::Registration(Layer layer, void (*bind)(py::module_&)) {
  registered().emplace(layer, bind);
}

}  // namespace bayesweave::bindings

PYBIND11_MODULE(_core, module) {
  for (const auto& part : bayesweave::bindings::registered()) part.second(module);
}
