#include "bayesweave/sample/gibbs_sampler.hpp"
#include "bayesweave/sample/importance_sampler.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

using Count = std::optional<std::uint64_t>;
using Names = std::vector<std::string>;

/// From None, or a function from the orders to their replies, which must outlive the result.
Executor to_executor(py::handle spread) {
  if (spread.is_none()) return {};
  return [spread](const Names& orders, const std::function<void(std::string_view)>& take) {
    const py::gil_scoped_acquire gil;
    py::list listed;
    for (const std::string& order : orders) listed.append(py::bytes(order));
    const py::object replies = spread(listed);
    for (const py::handle reply : replies) {
      const auto bytes = reply.cast<std::string_view>();
      unlocked([&] { take(bytes); });
    }
  };
}

Samples to_python(Samples samples) { return samples; }
auto to_python(Chains chains) {
  return std::tuple(std::move(chains.samples), chains.count, chains.diagnostics);
}

template <class Sampler>
py::class_<Sampler> bind_calls(py::module_& module, const char* name) {
  return py::class_<Sampler>(module, name)
      .def("query",
           [](const Sampler& self, const Names& targets, py::handle seen, Count seed,
              py::handle spread) {
             const Evidence evidence = to_evidence(seen);
             const Executor executor = to_executor(spread);
             return unlocked([&] { return self.query(targets, evidence, seed, executor); });
           })
      .def("sample",
           [](const Sampler& self, py::handle seen, Count seed, py::handle spread) {
             const Evidence evidence = to_evidence(seen);
             const Executor executor = to_executor(spread);
             return to_python(unlocked([&] { return self.sample(evidence, seed, executor); }));
           })
      .def("work",
           [](const Sampler& self, const Names& targets, py::handle seen, const py::bytes& order) {
             const Evidence evidence = to_evidence(seen);
             const std::string_view asked = order;
             return py::bytes(unlocked([&] { return self.work(targets, evidence, asked); }));
           });
}

template <class Sampler>
void bind_forward(py::module_& module, const char* name) {
  py::class_<Sampler, ForwardSampler>(module, name)
      .def(py::init([](const Network& network, std::uint64_t n, Count max_tries) {
        return Sampler(network, {n, {}, max_tries});
      }));
}

void bind_samplers(py::module_& module) {
  bind_calls<ForwardSampler>(module, "ForwardSampler");
  bind_forward<PriorSampler>(module, "PriorSampler");
  bind_forward<RejectionSampler>(module, "RejectionSampler");
  bind_forward<LikelihoodWeighting>(module, "LikelihoodWeighting");
  bind_calls<ImportanceSampler>(module, "ImportanceSampler")
      .def(py::init([](const Network& network, std::uint64_t n, bool rao_blackwellise) {
        return ImportanceSampler(network, {n, {}, rao_blackwellise});
      }));
  bind_calls<GibbsSampler>(module, "GibbsSampler")
      .def(py::init([](const Network& network, std::uint64_t n, Count chains, Count warmup,
                       bool is_random, std::optional<std::vector<Names>> blocks,
                       std::optional<double> tolerance, double timeout) {
        return GibbsSampler(network, {n,
                                      chains,
                                      warmup,
                                      is_random ? Scan::Random : Scan::Systematic,
                                      std::move(blocks),
                                      {},
                                      tolerance,
                                      timeout});
      }));
}

const Registration kSample(Layer::sample, bind_samplers);

}  // namespace
}  // namespace bayesweave::bindings
