#pragma once

// Runs a plan on one case: on doubles, and again on wide numbers if those run out of range.

#include <optional>
#include <span>

#include "exact/planner.hpp"
#include "exact/table_pass.hpp"

namespace bayesweave {

/// The largest of some weights that lie `stride` apart.
LogWeight top_weight(const LogWeight* weights, std::size_t count, std::size_t stride);

/// `weight` over `top`. Nothing if a double cannot hold that.
std::optional<double> relative_weight(LogWeight weight, LogWeight top);

/// The state of every node with a State finding, indexed by node; 0 for the others.
std::span<StateCode> observed_states(const ExactModel& model, const Findings& findings,
                                     Workspace::Memory& memory);

/// Loads the findings and collects. Returns the log of the result, or nothing if it is out of the
/// number's range. Throws ImpossibleEvidence.
template <class Number>
std::optional<double> load_and_collect(const ExactModel& model, const ExactProgram& program,
                                       const Findings& findings, Workspace::Memory& memory,
                                       TablePass<Number>& pass);

/// Collects, then calls `finish(pass)`, which returns false if it left the range of doubles.
/// Returns the log evidence of the program's nodes.
template <class Finish>
double solve(const ExactModel& model, const ExactProgram& program, const Findings& findings,
             Workspace::Memory& memory, const Finish& finish) {
  if (program.continuous) {
    program.continuous->collect(findings, memory.continuous,
                                memory.weights.take<LogWeight>(program.continuous_entries));
  }
  TablePass<double> pass(*program.tables, memory.tables);
  if (const auto log = load_and_collect(model, program, findings, memory, pass);
      log && finish(pass)) {
    return *log;
  }
  const double bytes = program.tables->run_bytes(sizeof(Wide));
  if (bytes > model.memory_limit) refuse_size(bytes, model.memory_limit);
  TablePass<Wide> wide(*program.tables, memory.tables);
  const auto log = load_and_collect(model, program, findings, memory, wide);
  finish(wide);
  return log.value();  // Wide numbers have no range to leave.
}

/// Throws ImpossibleEvidence if the part that the targets do not need is found to contradict
/// itself. Returns the log evidence of the plan's `checks`.
double check_rest(const ExactModel& model, const QueryPlan& plan, const Findings& findings,
                  Workspace::Memory& memory);

/// See ExactEngine::marginals.
std::optional<double> solve_marginals(const ExactModel& model, const QueryPlan& plan,
                                      const Findings& findings, Workspace::Memory& memory,
                                      std::span<double> values);

Joint solve_joint(const ExactModel& model, const QueryPlan& plan, const Findings& findings,
                  Workspace::Memory& memory);

}  // namespace bayesweave
