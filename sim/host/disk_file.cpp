#include "host/disk_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <system_error>

namespace sim {

DiskFile::DiskFile(std::filesystem::path path, int flags) : path_(std::move(path)) {
  // The command may have put a link or a pipe in the file's place.
  flags |= O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  descriptor_ = open(path_.c_str(), flags, S_IRUSR | S_IWUSR);
  if (struct stat status{}; descriptor_ < 0 && errno == EACCES && stat(path_.c_str(), &status) == 0) {
    chmod(path_.c_str(), status.st_mode | S_IWUSR);
    descriptor_ = open(path_.c_str(), flags, S_IRUSR | S_IWUSR);
    chmod(path_.c_str(), status.st_mode);
  }
}

DiskFile::~DiskFile() {
  if (*this) close(descriptor_);
}

void DiskFile::create(const std::filesystem::path& path, std::string_view content, int mode) {
  const DiskFile file(path, O_CREAT | O_TRUNC);
  file.check(file && fchmod(file.descriptor_, mode) == 0);
  file.append(content);
}

// A read takes the length and the bytes at two moments, so only padding may ever change the length.
void DiskFile::rewrite(std::string_view content) const {
  const off_t end = lseek(descriptor_, 0, SEEK_END);
  check(end >= 0);
  const auto old_size = static_cast<std::size_t>(end);
  if (content.size() < old_size) {
    write_at(0, std::string(content).append(old_size - content.size(), '\n'));
    check(ftruncate(descriptor_, std::ssize(content)) == 0);
    return;
  }
  if (old_size > 0 && content.size() > old_size) write_at(old_size, std::string(content.size() - old_size, '\n'));
  write_at(0, content);
}

void DiskFile::append(std::string_view text) const {
  check(write(descriptor_, text.data(), text.size()) == std::ssize(text));
}

void DiskFile::clear() const { check(ftruncate(descriptor_, 0) == 0); }

void DiskFile::write_at(std::size_t offset, std::string_view text) const {
  check(pwrite(descriptor_, text.data(), text.size(), static_cast<off_t>(offset)) == std::ssize(text));
}

void DiskFile::check(bool succeeded) const {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), path_.string());
}

}  // namespace sim
