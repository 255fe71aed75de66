#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "exact/query_plan.hpp"
#include "exact/scratch.hpp"

namespace bayesweave {

struct Workspace::Memory {
  Scratch tables;
  Scratch continuous;
  Scratch weights;
  Scratch beliefs;
  Scratch states;
  std::vector<std::int32_t> key;
};

/// An engine's shared state: it makes plans, and keeps them and idle workspaces. Which plan serves
/// a query depends on the query alone, so that a repeated query gives the same bits.
class Planner {
 public:
  using Plan = std::shared_ptr<const QueryPlan>;

  /// A workspace that returns to the planner afterwards.
  class Loan {
   public:
    explicit Loan(const Planner& planner);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Workspace::Memory& memory() { return workspace_.memory(); }

   private:
    const Planner& planner_;
    Workspace workspace_;
  };

  Planner(Network network, const ExactOptions& options, bool share_tree);

  const ExactModel& model() const { return model_; }
  const char* method() const { return share_tree_ ? "JunctionTree" : "VariableElimination"; }

  Plan plan(const Question& question, Workspace::Memory& memory) const;

 private:
  using Key = std::vector<std::int32_t>;

  template <class Make>
  Plan cached(const Key& key, const Make& make) const;
  template <class Value, class Make>
  Value once(std::optional<Value>& place, const Make& make) const;

  QueryPlan plan_on_whole_tree(const Question& question) const;
  bool slicing_pays(const QueryPlan& whole, const Findings& findings, Scratch& scratch) const;
  double whole_cost() const;
  std::shared_ptr<const ExactProgram> compile_whole_tree() const;

  ExactModel model_;
  bool share_tree_;

  mutable std::mutex mutex_;
  mutable std::map<Key, Plan> plans_;
  mutable std::list<std::pair<std::map<Key, Plan>::iterator, double>> ages_;  // with their bytes
  mutable double cached_bytes_ = 0;
  mutable std::optional<double> whole_cost_;
  mutable std::optional<std::shared_ptr<const ExactProgram>> whole_tree_;
  mutable std::vector<Workspace> idle_;
};

}  // namespace bayesweave
