#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace bayesweave {

/// New content for a file, written piece by piece. The file stays as it was until `commit`, but a
/// pipe or a device is written to at once. Every call may throw std::system_error.
class Replacement {
 public:
  explicit Replacement(std::filesystem::path path);
  /// Discards what was not committed.
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void write(std::string_view content);
  void commit();
  void discard();

 private:
  struct Draft;
  std::unique_ptr<Draft> draft_;
};

}  // namespace bayesweave
