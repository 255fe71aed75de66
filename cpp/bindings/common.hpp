#pragma once

// What the binding files share: registration, arrays, and conversions of labels and evidence.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>
#include <vector>

#include "bayesweave/model/evidence.hpp"

namespace py = pybind11;

namespace bayesweave::bindings {

/// The order of registration: a signature may name the types of earlier layers.
enum class Layer { base, expression, distribution, factor, model, exact, sample, query };

/// A file defines one of these at namespace scope to add its part of the module.
struct Registration {
  Registration(Layer layer, void (*bind)(py::module_&));
};

using ReleaseGil = py::call_guard<py::gil_scoped_release>;

/// Runs `work` with the interpreter's lock released. It may read arrays, but not copy their
/// handles.
template <class Work>
auto unlocked(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

/// Takes any array-like, converting it if it is not contiguous doubles.
using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;

inline std::span<const double> as_span(const Array& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

inline std::vector<double> as_vector(const Array& array) {
  return {array.data(), array.data() + array.size()};
}

/// A one-dimensional copy.
template <class Range>
auto copy_array(const Range& values) {
  return py::array_t<typename Range::value_type>(values.size(), values.data());
}

/// A read-only view that keeps `owner` alive.
template <class T>
py::array_t<T> view_array(std::span<const T> values, py::handle owner) {
  py::array_t<T> array(values.size(), values.data(), owner);
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

/// From a string, boolean or number of Python's or NumPy's; nothing for any other type.
std::optional<Label> try_label(py::handle value);
/// From any array-like of real numbers; nothing for anything else.
std::optional<Array> try_array(py::handle value);
/// Throws EvidenceError, naming `variable`, for any other type.
Label to_label(py::handle value, const std::string& variable);
/// From None, or a mapping of names (or handles) to the kinds of evidence that Python users give.
Evidence to_evidence(py::handle mapping);

}  // namespace bayesweave::bindings
