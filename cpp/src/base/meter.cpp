#include "base/meter.hpp"

namespace bayesweave {
namespace {

thread_local const Meter* running_meter = nullptr;
thread_local Progress latest_progress;

}  // namespace

Meter::Meter(std::uint64_t total, std::string_view unit) {
  if (running_meter != nullptr) return;
  running_meter = this;
  latest_progress = {0, total, unit, latest_progress.stage + 1, true};
}

Meter::~Meter() {
  if (running_meter != this) return;
  latest_progress.done = done();
  latest_progress.is_running = false;
  running_meter = nullptr;
}

Progress current_progress() {
  if (running_meter != nullptr) latest_progress.done = running_meter->done();
  return latest_progress;
}

}  // namespace bayesweave
