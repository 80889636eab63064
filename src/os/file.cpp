#include "os/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "os/file_tree.hpp"

namespace gpuvet::os {
namespace {

Contents drain(const Descriptor& file, size_t most) {
  if (!file) return {.error = errno};
  Contents contents;
  std::array<char, 16384> buffer;  // /dev/kmsg refuses one that is smaller than a record
  while (contents.text.size() < most) {
    const ssize_t got = ::read(file.number(), buffer.data(), buffer.size());
    if (got > 0) {
      contents.text.append(buffer.data(), std::min(static_cast<size_t>(got), most - contents.text.size()));
    } else if (got == 0 || errno == EAGAIN) {
      break;
    } else if (errno != EINTR && errno != EPIPE) {  // EPIPE: /dev/kmsg overwrote a record
      return {.error = errno};
    }
  }
  return contents;
}

[[noreturn]] void fail(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

bool Contents::absent() const { return error == ENOENT || error == ENOTDIR || error == EBADF || error == ESRCH; }
bool Contents::denied() const { return error == EACCES || error == EPERM; }

Directory::Directory(const std::string& path) : descriptor_(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

Directory::Directory(const Directory& parent, const std::string& path)
    : descriptor_(parent.open(path, O_PATH | O_DIRECTORY)),
      copy_(parent.copy_),
      place_(copy_ ? parent.in_copy(path) : "") {}

std::string Directory::identity() const {
  struct stat facts{};
  return ::fstat(descriptor_.number(), &facts) == 0 ? std::to_string(facts.st_dev) + "." + std::to_string(facts.st_ino)
                                                    : "";
}

Descriptor Directory::open(const std::string& path, int flags) const {
  if (copy_) return Descriptor();
  return Descriptor(::openat(descriptor_.number(), path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags));
}

Contents Directory::read(const std::string& path, size_t most) const {
  return copy_ ? read_at(path, 0, most) : drain(open(path), most);
}

Contents Directory::read_tail(const std::string& path, size_t most) const {
  const Descriptor file = open(path);
  if (file) ::lseek(file.number(), -static_cast<off_t>(most), SEEK_END);  // stays at the start of a shorter file
  return drain(file, most);
}

Directory::Opened Directory::opened(std::string_view path) const {
  std::string name(path);
  Descriptor file = open(name);
  const int error = file ? 0 : errno;
  return {std::move(name), std::move(file), error};
}

// Files are read again in the same order, so the search starts after the last.
const Directory::Opened& Directory::kept(std::string_view path) const {
  for (size_t tried = 0; tried < kept_.size(); ++tried) {
    const Opened& known = kept_[next_kept_++ % kept_.size()];
    if (known.path == path) return known;
  }
  return kept_.emplace_back(opened(path));
}

Contents Directory::read_at(std::string_view path, size_t offset, size_t length) const {
  if (copy_) {
    const std::string* text = copy_->text(in_copy(path));
    return text ? Contents{text->substr(std::min(offset, text->size()), length)} : Contents{.error = ENOENT};
  }
  const auto read_from = [&](const Opened& from) -> Contents {
    if (!from.file) return {.error = from.error};
    std::array<char, 16384> bytes;
    const ssize_t got =
        ::pread(from.file.number(), bytes.data(), std::min(length, bytes.size()), static_cast<off_t>(offset));
    return got < 0 ? Contents{.error = errno} : Contents{{bytes.data(), static_cast<size_t>(got)}};
  };
  return keeps_ ? read_from(kept(path)) : read_from(opened(path));
}

std::string Directory::line(std::string_view path) const {
  const std::string text = read_at(path, 0, 4096).text;
  return text.substr(0, text.find('\n'));
}

std::string Directory::link(const std::string& path) const {
  if (copy_) return copy_->link(in_copy(path));
  std::array<char, PATH_MAX> target;
  const ssize_t length = ::readlinkat(descriptor_.number(), path.c_str(), target.data(), target.size());
  return length < 0 ? "" : std::string(target.data(), static_cast<size_t>(length));
}

bool Directory::has(const std::string& path) const {
  if (copy_) return copy_->resolve(in_copy(path)) || !link(path).empty();
  return ::faccessat(descriptor_.number(), path.c_str(), F_OK, 0) == 0;
}

bool Directory::forbids(const std::string& path) const {
  return !copy_ && ::faccessat(descriptor_.number(), path.c_str(), R_OK, 0) != 0 && Contents{.error = errno}.denied();
}

std::optional<std::pair<double, double>> Directory::space(const std::string& path) const {
  struct statvfs facts{};
  if (::fstatvfs(open(path, O_PATH).number(), &facts) != 0 || facts.f_blocks == 0) return std::nullopt;
  return std::pair(static_cast<double>(facts.f_blocks * facts.f_frsize),
                   static_cast<double>(facts.f_bavail * facts.f_frsize));
}

std::vector<std::string> Directory::list(const std::string& path) const {
  if (copy_) return copy_->list(in_copy(path));
  dirent** entries = nullptr;
  const auto visible = [](const dirent* entry) { return entry->d_name[0] == '.' ? 0 : 1; };
  const int count = ::scandirat(descriptor_.number(), path.c_str(), &entries, visible, ::versionsort);
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) {
    names.emplace_back(entries[i]->d_name);
    std::free(entries[i]);
  }
  std::free(static_cast<void*>(entries));
  return names;
}

Contents read_file(const std::string& path, size_t most) {
  return drain(Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), most);
}

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

void replace_file(const std::string& path, std::string_view text, unsigned mode) {
  replace_file(path, [&](int descriptor) { return write_all(descriptor, text); }, mode);
}

void replace_file(const std::string& path, const std::function<bool(int)>& write, unsigned mode) {
  const std::string failure = "cannot write " + path;
  struct stat existing{};
  if (::stat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {  // such as /dev/null, which must stay
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write(file.number())) fail(failure);
    return;
  }
  const std::string target = std::filesystem::weakly_canonical(path);
  std::string draft = target + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) fail(failure);
  if (::fchmod(file.number(), mode) != 0 || !write(file.number()) || ::fsync(file.number()) != 0 ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
    fail(failure);
  }
}

Descriptor lock_directory(const std::string& path) {
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || ::flock(directory.number(), LOCK_EX) != 0) fail("cannot lock " + path);
  return directory;
}

}  // namespace gpuvet::os
