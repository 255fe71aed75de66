// Network::add trusts that a Conditional and its Terms are shaped as the functions that make them
// leave them. A file promises nothing, so that much is checked here and the rest is left to add.

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "distribution/parameters.hpp"
#include "model/analysis.hpp"
#include "model/json.hpp"
#include "model/native_format.hpp"

namespace bayesweave {
namespace native {
namespace {

using Kind = Json::Kind;

constexpr double kSmallBytes = 3e7;

struct Fault : std::exception {
  Fault(int at, std::string text) : line(at), cause(std::move(text)) {}

  int line;
  std::string cause;
};

template <class... Parts>
[[noreturn]] void refuse(const Json& place, const Parts&... parts) {
  throw Fault(place.line, concat(parts...));
}

const Json& as(const Json& json, Kind kind, const char* what) {
  if (json.kind != kind) refuse(json, "expected ", what);
  return json;  // NOLINT(bugprone-return-const-ref-from-parameter): the document outlives it
}

std::string_view text_of(const Json& json) { return as(json, Kind::Text, "a string").text(); }

double number_of(const Json& json) {
  if (json.kind == Kind::Integer || json.kind == Kind::Boolean) return json.integer;
  if (json.kind == Kind::Text && json.text() == "inf") return HUGE_VAL;
  if (json.kind == Kind::Text && json.text() == "-inf") return -HUGE_VAL;
  return as(json, Kind::Real, "a number").real;
}

std::int64_t integer_of(const Json& json, const char* what, std::int64_t low, std::int64_t high) {
  if (json.kind != Kind::Integer || json.integer < low || json.integer > high)
    refuse(json, what, " must be a whole number from ", low, " to ", high);
  return json.integer;
}

Label label_of(const Json& json) {
  if (json.kind == Kind::Boolean) return json.integer != 0;
  if (json.kind == Kind::Integer) return json.integer;
  return std::string(as(json, Kind::Text, "a string, an integer or a boolean for a state").text());
}

template <class Names>
auto named(const Names& names, const Json& json, const char* what) {
  for (const auto& [value, name] : names) {
    if (name == text_of(json)) return value;
  }
  refuse(json, "there is no ", what, " '", text_of(json), "'");
}

/// An object, each of whose keys has to be taken once.
class Fields {
 public:
  explicit Fields(const Json& json) : json_(as(json, Kind::Object, "an object")) {}

  const Json* find(std::string_view key) {
    const Json* value = nullptr;
    for (std::size_t at = 0; at < json_.size; at += 2) {
      if (json_.first[at].text() != key) continue;
      if (value != nullptr) refuse(json_.first[at], "the key '", key, "' is given twice");
      value = &json_.first[at + 1];
      taken_.push_back(value);
    }
    return value;
  }

  const Json& operator[](std::string_view key) {
    if (const Json* value = find(key)) return *value;
    refuse(json_, "the key '", key, "' is missing");
  }

  /// Empty if the key is absent.
  std::span<const Json> list(std::string_view key) {
    const Json* value = find(key);
    return value != nullptr ? as(*value, Kind::Array, "a list").items() : std::span<const Json>();
  }

  std::vector<double> numbers() {
    const auto items = list("numbers");
    std::vector<double> values(items.size());
    std::ranges::transform(items, values.begin(), number_of);
    return values;
  }

  void finish() const {
    for (std::size_t at = 0; at < json_.size; at += 2) {
      if (std::ranges::count(taken_, &json_.first[at + 1]) == 0)
        refuse(json_.first[at], "the key '", json_.first[at].text(), "' does not belong here");
    }
  }

  const Json& json() const { return json_; }

 private:
  const Json& json_;
  std::vector<const Json*> taken_;
};

Handle variable_of(const Json& json, const Network& network) {
  if (!network.find(text_of(json))) refuse(json, "no earlier node is called '", json.text(), "'");
  return network[json.text()];
}

/// The expressions of one conditional.
class Terms {
 public:
  Terms(std::span<const Json> terms, const Network& network) : network_(network) {
    for (const Json& term : terms) add(term);
  }

  Expression operator()(const Json& json) const { return argument(json).expression; }

 private:
  struct Step {
    Expression expression;
    /// The most it can be, if it is always a whole number from 0; else NaN. Only such a step may
    /// choose among options.
    double most;
  };

  static double as_index(double value) {
    return value >= 0 && value == std::floor(value) ? value : std::nan("");
  }

  Step argument(const Json& json) const {
    if (json.kind != Kind::Object) {
      Term term;
      term.numbers = {number_of(json)};
      term.is_boolean = json.kind == Kind::Boolean;
      return {Expression(std::move(term)), as_index(number_of(json))};
    }
    Fields fields(json);
    const Json& index = fields["term"];
    fields.finish();
    if (index.kind != Kind::Integer || index.integer < 0 || index.integer >= std::ssize(steps_))
      refuse(json, "'term' must be the position of an earlier term");
    return steps_[index.integer];
  }

  void add(const Json& json) {
    Fields fields(json);
    Term term;
    term.operation = named(kOperations, fields["operation"], "operation");
    const bool is_leaf =
        term.operation == Operation::Component || term.operation == Operation::Lookup;
    const double most = is_leaf ? read_leaf(fields, term) : read_branch(fields, term);
    fields.finish();
    const bool is_boolean = term.is_boolean;
    steps_.push_back({Expression(std::move(term)), is_boolean ? 1 : most});
  }

  double read_leaf(Fields& fields, Term& term) const {
    term.variable = variable_of(fields["variable"], network_).variable();
    const Variable& variable = *term.variable;
    if (term.operation == Operation::Component) {
      if (variable.is_discrete())
        refuse(fields.json(), "'", variable.name, "' is discrete: it needs a lookup");
      if (variable.dimension > 0)
        term.component = integer_of(fields["component"], "a component", 0, variable.dimension - 1);
      return std::nan("");
    }
    term.numbers = fields.numbers();
    if (!variable.is_discrete() || term.numbers.size() != variable.states.size())
      refuse(fields.json(), "a lookup needs a number for each state of '", variable.name, "'");
    term.is_boolean = std::ranges::all_of(
        fields.list("numbers"), [](const Json& each) { return each.kind == Kind::Boolean; });
    const bool is_index =
        std::ranges::all_of(term.numbers, [](double x) { return as_index(x) == x; });
    return is_index ? std::ranges::max(term.numbers) : std::nan("");
  }

  double read_branch(Fields& fields, Term& term) const {
    std::vector<double> mosts;
    for (const Json& operand : fields.list("operands")) {
      Step step = argument(operand);
      term.operands.push_back(std::move(step.expression));
      mosts.push_back(step.most);
    }
    const std::size_t count = mosts.size();
    if (term.operation == Operation::Sum) {
      term.numbers = fields.numbers();
      if (count == 0 || term.numbers.size() != count + 1)
        refuse(fields.json(), "a sum needs operands, a constant, and a weight for each operand");
      double most = as_index(term.numbers[0]);
      for (std::size_t at = 0; at < count; ++at) most += as_index(term.numbers[at + 1]) * mosts[at];
      return most;
    }
    if (term.operation == Operation::Select) {
      if (count < 2 || !(mosts[0] <= count - 2.0))
        refuse(fields.json(), "the first operand of a select must be the position of an option");
      term.is_boolean = std::ranges::all_of(std::span(term.operands).subspan(1), &Term::is_boolean,
                                            &Expression::term);
    } else {
      const std::size_t wanted = term.operation < Operation::Exp ? 2 : 1;
      if (count != wanted) refuse(fields.json(), "expected ", wanted, " operands, found ", count);
      term.is_boolean = term.operation >= Operation::Less && term.operation <= Operation::NotEqual;
    }
    return std::nan("");
  }

  const Network& network_;
  std::vector<Step> steps_;
};

bool has_form(Family family, Form form) {
  if (family == Family::Normal) return form == Form::Sd || form == Form::Variance;
  if (family == Family::MultivariateNormal)
    return form == Form::Covariance || form == Form::Precision;
  return form == Form::Plain ||
         (family == Family::Categorical && (form == Form::Table || form == Form::Logits));
}

/// Takes only the keys that the family has. JSON's limit on nesting bounds the recursion.
Conditional read_conditional(Fields& fields, const Network& network) {
  check_interrupt();
  Conditional result;
  const Json& name = fields["family"];
  const std::optional<Family> known = find_family(text_of(name));
  if (!known) refuse(name, "there is no family '", name.text(), "'");
  const Family family = result.family = *known;
  if (const Json* form = fields.find("form")) result.form = named(kForms, *form, "form");
  if (!has_form(family, result.form)) refuse(name, "the form does not suit a ", name.text());

  const bool is_table = result.form == Form::Table || family == Family::NoisyMax;
  if (family == Family::Categorical || family == Family::NoisyMax) {
    for (const Json& state : fields.list("states")) result.states.push_back(label_of(state));
  }
  if (is_table || family == Family::Case) {
    for (const Json& parent : fields.list("given"))
      result.given.push_back(variable_of(parent, network));
  } else {
    const Terms terms(fields.list("terms"), network);
    for (const Json& parameter : fields.list("parameters"))
      result.parameters.push_back(terms(parameter));
  }
  if (is_table || family == Family::MultivariateNormal) result.numbers = fields.numbers();
  if (family == Family::MultivariateNormal ||
      (family == Family::PointMass && fields.find("dimension") != nullptr))
    result.dimension = integer_of(fields["dimension"], "the dimension", 1, kMaxDimension);
  if (family == Family::MultivariateNormal) {
    const std::size_t size = result.dimension;
    if (result.parameters.size() != size + (result.numbers.empty() ? size * size : 0))
      refuse(name, "its parameters must be the mean, and the matrix unless 'numbers' holds that");
  }
  if (family == Family::Case || family == Family::Mixture) {
    for (const Json& json : fields.list("cases")) {
      Fields option(json);
      result.cases.push_back(
          std::make_shared<const Conditional>(read_conditional(option, network)));
    }
    if (result.cases.empty()) refuse(name, "it has no cases");
    result.states = result.cases[0]->states;
    result.dimension = result.cases[0]->dimension;
  }
  fields.finish();
  return result;
}

/// Calls `use(name, conditional)` for a node, and gives its faults the line and the name.
template <class Use>
void read_node(const Json& json, const Network& network, const Use& use) {
  Fields fields(json);
  const std::string name(text_of(fields["name"]));
  try {
    use(name, read_conditional(fields, network));
  } catch (const Fault& fault) {
    throw FormatError(fault.line, concat("node '", name, "': ", fault.cause));
  } catch (const ModelError& error) {
    throw FormatError(json.line, error.what());
  }
}

/// A few terms can imply a large table. This adds those up, to refuse a file before they are made.
class Footprint {
 public:
  void add(const Node& node) {
    const LinearGaussian& gaussian = node.gaussian;
    numbers_ += (node.table ? node.table->size() : 0) + gaussian.intercepts.size() +
                gaussian.variances.size() + gaussian.coefficients.size();
    for (const auto& spread : gaussian.spreads)
      numbers_ += 2.0 + (spreads_.insert(spread.get()).second ? spread->mixing.size() : 0);
  }

  double bytes() const { return numbers_ * sizeof(double); }

  void check(const Json& node) const {
    if (bytes() < kSmallBytes || bytes() <= usable_memory() / 2.0) return;
    refuse(node, "with '", Fields(node)["name"].text(),
           "', the network takes more than half of the memory");
  }

  /// Checks what the remaining nodes would add, with cheap stand-ins for their variables.
  void foresee(std::span<const Json> nodes, Network network) const {
    Footprint future{};
    future.numbers_ = numbers_;
    std::set<int> widths;
    for (const Json& json : nodes) {
      read_node(json, network, [&](const std::string& name, const Conditional& conditional) {
        const double numbers =
            naming_node(name, [&] { return tabulated_numbers(network, conditional); });
        const int width = conditional.dimension;
        const bool has_new_spread = numbers > 0 && conditional.family == Family::PointMass &&
                                    widths.insert(width).second && widths.size() > 1;
        future.numbers_ += numbers + (has_new_spread ? 1.0 * width * width : 0);
        network.add(name, stand_in(conditional));
      });
      future.check(json);
    }
  }

 private:
  static Conditional stand_in(const Conditional& conditional) {
    if (const std::size_t count = conditional.states.size())
      return categorical(conditional.states, std::vector(count, 1.0 / count));
    if (conditional.dimension == 0) return point_mass(0.0);
    return mixture({1.0}, {point_mass(Expressions(conditional.dimension, 0.0))});
  }

  double numbers_ = 0;
  std::unordered_set<const Spread*> spreads_;
};

Network read_nodes(const Json& list, std::span<const Handle> handles = {}) {
  const auto nodes = as(list, Kind::Array, "a list of nodes").items();
  Network network;
  Footprint footprint;
  for (const Json& json : nodes) {
    read_node(json, network, [&](const std::string& name, Conditional conditional) {
      if (network.size() >= std::ssize(handles)) {
        network.add(name, std::move(conditional));
      } else if (network.add(handles[network.size()], std::move(conditional)).name() != name) {
        refuse(json, "its handle has another name");
      }
    });
    const bool was_small = footprint.bytes() < kSmallBytes;
    footprint.add(network.node(network.size() - 1));
    footprint.check(json);
    if (was_small && footprint.bytes() >= kSmallBytes)
      footprint.foresee(nodes.subspan(network.size()), network);
  }
  return network;
}

Networks read_document(const Json& root, std::span<const Handle> handles) {
  Fields fields(root);
  if (text_of(fields["format"]) != kFormat) refuse(root, "the format is not '", kFormat, "'");
  const Json& version = fields["version"];
  if (version.kind == Kind::Integer && version.integer > kVersion) {
    refuse(version, "the file is in version ", version.integer, " of the format, and this release ",
           "reads up to version ", kVersion, "; a newer bayesweave is needed");
  }
  integer_of(version, "the version", 1, kVersion);
  Networks networks;
  if (fields.find("transition") != nullptr) {
    for (const std::string_view key : {"initial", "transition"})
      networks[key] = read_nodes(fields[key]);
  } else {
    networks["nodes"] = read_nodes(fields["nodes"], handles);
  }
  fields.finish();
  return networks;
}

}  // namespace

Networks read(std::string_view text, std::span<const Handle> handles) {
  try {
    return read_document(JsonDocument(text).root(), handles);
  } catch (const Fault& fault) {
    throw FormatError(fault.line, fault.cause);
  }
}

void load_text(const std::filesystem::path& path,
               const std::function<void(std::string_view)>& parse) {
  try {
    parse(read_file(path, kMaxNativeBytes));
  } catch (const FormatError& error) {
    throw FormatError(concat(path.string(), ", ", error.what()));
  }
}

}  // namespace native

Network network_from_json(std::string_view text, std::span<const Handle> handles) {
  native::Networks networks = native::read(text, handles);
  if (!networks.contains("nodes")) throw FormatError(1, "the file holds a dynamic network");
  return networks["nodes"];
}

Network load_network(const std::filesystem::path& path) {
  Network network;
  native::load_text(path, [&](std::string_view text) { network = network_from_json(text); });
  return network;
}

}  // namespace bayesweave
