#pragma once

// What an application needs to build a network and query it.

#include "bayesweave/approximate/belief_propagation.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/progress.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/exact/eliminate.hpp"
#include "bayesweave/formats/bif.hpp"
#include "bayesweave/kernels/build_info.hpp"
#include "bayesweave/learn/fit.hpp"
#include "bayesweave/model/file.hpp"
#include "bayesweave/model/marginals.hpp"
#include "bayesweave/query/inference.hpp"
#include "bayesweave/sample/forward_sampler.hpp"
#include "bayesweave/sample/gibbs_sampler.hpp"
#include "bayesweave/sample/importance_sampler.hpp"
#include "bayesweave/temporal/file.hpp"
#include "bayesweave/temporal/filter.hpp"
