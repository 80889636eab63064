#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuvet::os {

class FileTree;

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

struct Contents {
  std::string text;
  int error = 0;  // errno

  explicit operator bool() const { return error == 0; }
  bool absent() const;
  bool denied() const;
};

// An open directory, so that its files are found without walking the whole path again.
// One that does not exist behaves as if empty.
class Directory {
 public:
  explicit Directory(const std::string& path);
  Directory(const Directory& parent, const std::string& path);
  // The files must outlive it.
  explicit Directory(const FileTree& files) : copy_(&files) {}

  // From now on `read_at` and `line` leave their files open, which makes reading sysfs again five times cheaper.
  // Then only one thread may use it.
  void keep_files_open() { keeps_ = true; }

  explicit operator bool() const { return static_cast<bool>(descriptor_); }
  // The same for two paths to one directory.
  std::string identity() const;
  bool is_copy() const { return copy_ != nullptr; }
  // Stops at `most` bytes, or where a device has no more to give.
  Contents read(const std::string& path, size_t most = size_t{1} << 20) const;
  Contents read_tail(const std::string& path, size_t most) const;
  // One read, of up to 16 KiB.
  Contents read_at(std::string_view path, size_t offset, size_t length) const;
  // The first line of a file that holds one value, or nothing.
  std::string line(std::string_view path) const;
  std::string link(const std::string& path) const;
  bool has(const std::string& path) const;
  bool forbids(const std::string& path) const;
  // The size of the file system there, and its free part, in bytes.
  std::optional<std::pair<double, double>> space(const std::string& path) const;
  std::vector<std::string> list(const std::string& path = ".") const;  // sorted

 private:
  struct Opened {
    std::string path;
    Descriptor file;
    int error = 0;
  };

  Descriptor open(const std::string& path, int flags = 0) const;
  Opened opened(std::string_view path) const;
  const Opened& kept(std::string_view path) const;
  std::string in_copy(std::string_view path) const { return (place_ + "/").append(path); }

  Descriptor descriptor_;
  const FileTree* copy_ = nullptr;
  std::string place_;  // in the copy
  bool keeps_ = false;
  mutable std::vector<Opened> kept_;
  mutable size_t next_kept_ = 0;
};

Contents read_file(const std::string& path, size_t most);
bool write_all(int descriptor, std::string_view text);
// Leaves the old file or the new one, never a part. Throws std::system_error.
void replace_file(const std::string& path, std::string_view text, unsigned mode);
// The same for contents that `write` sends to a descriptor. It gives false, with errno set, if that fails.
void replace_file(const std::string& path, const std::function<bool(int)>& write, unsigned mode);
// Holds off other processes that lock the same directory until the result is destroyed.
Descriptor lock_directory(const std::string& path);

}  // namespace gpuvet::os
