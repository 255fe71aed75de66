#include "bayesweave/base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <random>
#include <system_error>

#include "base/text.hpp"
#include "bayesweave/base/replacement.hpp"

namespace bayesweave {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const fs::path& path, int code = errno) {
  throw fs::filesystem_error("cannot use the file", path, {code, std::generic_category()});
}

}  // namespace

/// An open file, whose errors name `shown`.
class File {
 public:
  File(const fs::path& path, int flags, mode_t mode, const fs::path& shown)
      : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, mode)), shown_(shown) {
    if (descriptor_ < 0) fail(shown_);
  }
  File(const File&) = delete;
  ~File() { ::close(descriptor_); }

  template <class Call, class... Arguments>
  std::size_t call(Call system_call, Arguments... arguments) const {
    while (true) {
      const auto result = system_call(descriptor_, arguments...);
      if (result >= 0) return result;
      if (errno != EINTR) fail(shown_);
    }
  }

  void write(std::string_view content) const {
    while (!content.empty()) content.remove_prefix(call(::write, content.data(), content.size()));
  }

 private:
  int descriptor_;
  const fs::path& shown_;
};

std::string read_file(const fs::path& path, std::size_t limit) {
  if (path.native().find('\0') != std::string::npos) fail(path, EINVAL);
  const File file(path, O_RDONLY, 0, path);
  std::string content;
  std::array<char, 1 << 16> block;
  while (const std::size_t size = file.call(::read, block.data(), block.size())) {
    if (content.size() + size > limit)
      throw FormatError(concat("more than the limit of ", limit >> 20, " MiB of text"));
    content.append(block.data(), size);
  }
  return content;
}

struct Replacement::Draft {
  fs::path path;
  /// Both are empty where `path` is written to directly, and `draft` once it has been renamed.
  fs::path target{}, draft{};
  std::optional<File> file{};

  ~Draft() {
    if (file && !draft.empty()) ::unlink(draft.c_str());
  }
};

Replacement::Replacement(fs::path path) : draft_(std::make_unique<Draft>()) {
  auto& [shown, target, draft, file] = *draft_;
  shown = std::move(path);
  if (shown.native().find('\0') != std::string::npos) fail(shown, EINVAL);
  const fs::file_status old = fs::status(shown);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    file.emplace(shown, O_WRONLY, 0, shown);
    return;
  }
  if (fs::exists(old) && ::access(shown.c_str(), W_OK) != 0) fail(shown);

  target = shown;
  while (fs::is_symlink(target)) target = target.parent_path() / fs::read_symlink(target);
  std::random_device random;
  draft = target.parent_path() / concat(".bayesweave-", random(), "-", random());
  file.emplace(draft, O_WRONLY | O_CREAT | O_EXCL, fs::exists(old) ? 0600 : 0666, shown);
  std::error_code unsupported;
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), unsupported);
}

Replacement::~Replacement() = default;

void Replacement::write(std::string_view content) {
  if (!draft_) fail({}, EBADF);
  draft_->file->write(content);
}

void Replacement::commit() {
  if (!draft_) fail({}, EBADF);
  if (!draft_->draft.empty()) {
    draft_->file->call(::fsync);
    if (::rename(draft_->draft.c_str(), draft_->target.c_str()) != 0) fail(draft_->path);
    draft_->draft.clear();
  }
  discard();
}

void Replacement::discard() { draft_.reset(); }

void replace_file(const fs::path& path, std::string_view content) {
  Replacement replacement(path);
  replacement.write(content);
  replacement.commit();
}

}  // namespace bayesweave
