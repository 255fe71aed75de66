#include "common.hpp"

#include <cmath>

#include "bayesweave/base/errors.hpp"

namespace bayesweave::bindings {
namespace {

/// A lone surrogate, which UTF-8 cannot hold, is spelled out.
std::string text_of(py::handle value) {
  const py::str text(py::reinterpret_borrow<py::object>(value));
  if (PyUnicode_IS_ASCII(text.ptr())) return text;
  return text.attr("encode")("utf-8", "backslashreplace").cast<std::string>();
}

/// Nothing for a number that no double is near.
std::optional<Label> try_double(py::handle value) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() == nullptr) return number;
  PyErr_Clear();
  return std::nullopt;
}

/// NumPy would cast complex numbers, dates and text to doubles.
bool holds_reals(const py::array& array) {
  return array && std::string_view("biufO").find(array.dtype().kind()) != std::string_view::npos;
}

[[noreturn]] void refuse(const std::string& variable, py::handle value) {
  throw EvidenceError("'" + variable + "' cannot take " +
                      text_of(py::str("{!r:.80}").format(value)) + ", of type " +
                      text_of(py::type::handle_of(value).attr("__name__")));
}

double to_number(py::handle value, const std::string& variable) {
  const auto number = as_number(to_label(value, variable));
  if (!number) refuse(variable, value);
  return *number;
}

Observation to_observation(py::handle value, const std::string& name) {
  if (auto label = try_label(value)) return std::move(*label);
  if (PyAnySet_Check(value.ptr())) {
    AnyOf set;
    for (const py::handle state : value) set.states.push_back(to_label(state, name));
    return set;
  }
  const auto kinds = py::module_::import("bayesweave.evidence");
  if (py::isinstance(value, kinds.attr("Interval"))) {
    return Interval{to_number(value.attr("low"), name), to_number(value.attr("high"), name)};
  }
  if (py::isinstance(value, kinds.attr("Likelihood"))) {
    if (!py::hasattr(value.attr("weights"), "keys")) {
      throw EvidenceError("the Likelihood on '" + name + "' needs a dict from states to weights");
    }
    Likelihood likelihood;
    for (const auto [state, weight] : py::dict(value.attr("weights"))) {
      likelihood.weights.emplace_back(to_label(state, name), to_number(weight, name));
    }
    return likelihood;
  }
  const auto vector = try_array(value);
  if (!vector || vector->ndim() != 1) refuse(name, value);
  if (!py::hasattr(value, "filled")) return as_vector(*vector);
  // The masked parts of a NumPy masked array are missing.
  return as_vector(Array::ensure(value.attr("astype")("float64").attr("filled")(NAN)));
}

}  // namespace

std::optional<Label> try_label(py::handle value) {
  PyObject* const object = value.ptr();
  if (PyUnicode_Check(object)) {
    Py_ssize_t size = 0;
    if (const char* text = PyUnicode_AsUTF8AndSize(object, &size)) return std::string(text, size);
    PyErr_Clear();
    return std::nullopt;
  }
  if (PyBool_Check(object)) return object == Py_True;
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyLong_Check(object)) {
    int overflow = 0;
    const std::int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0 ? integer : try_double(value);
  }
  // NumPy's scalars, and its arrays without axes.
  if (py::hasattr(value, "item") && py::getattr(value, "ndim", py::none()).equal(py::int_(0))) {
    if (py::bool_(py::getattr(value, "mask", py::none()))) return std::nullopt;
    const py::object item = value.attr("item")();
    if (PyLong_Check(item.ptr()) && !holds_reals(py::array::ensure(value))) return std::nullopt;
    if (!py::hasattr(item, "item")) return try_label(item);
  }
  // Decimals, fractions and long doubles.
  if (py::hasattr(value, "as_integer_ratio")) return try_double(value);
  return std::nullopt;
}

std::optional<Array> try_array(py::handle value) {
  const auto any = py::array::ensure(value);
  if (!holds_reals(any)) return std::nullopt;
  if (Array array = Array::ensure(any)) return array;
  return std::nullopt;
}

Label to_label(py::handle value, const std::string& variable) {
  auto label = try_label(value);
  if (!label) refuse(variable, value);
  return std::move(*label);
}

Evidence to_evidence(py::handle mapping) {
  Evidence evidence;
  if (mapping.is_none()) return evidence;
  if (!PyDict_Check(mapping.ptr()) && !py::hasattr(mapping, "keys")) {
    throw EvidenceError("evidence must be a dict from names to values, not " +
                        text_of(py::type::handle_of(mapping).attr("__name__")));
  }
  const py::dict entries(py::reinterpret_borrow<py::object>(mapping));
  evidence.reserve(entries.size());
  for (const auto [key, value] : entries) {
    std::string name =
        PyUnicode_Check(key.ptr()) ? text_of(key) : text_of(py::getattr(key, "name", key));
    Observation observation = to_observation(value, name);
    evidence.emplace_back(std::move(name), std::move(observation));
  }
  return evidence;
}

}  // namespace bayesweave::bindings
