// A file that the launcher changes while readers keep it open.
#pragma once

#include <filesystem>
#include <string_view>

namespace sim {

class DiskFile {
 public:
  // Opens an existing file for writing, whatever its mode. False afterwards if it is gone.
  explicit DiskFile(std::filesystem::path path, int flags = 0);
  DiskFile(const DiskFile&) = delete;
  DiskFile& operator=(const DiskFile&) = delete;
  ~DiskFile();

  static void create(const std::filesystem::path& path, std::string_view content, int mode);

  explicit operator bool() const { return descriptor_ >= 0; }

  // A reader sees the old or the new content, at worst followed by spare newlines.
  void rewrite(std::string_view content) const;
  void append(std::string_view text) const;
  void clear() const;

 private:
  void write_at(std::size_t offset, std::string_view text) const;
  void check(bool succeeded) const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace sim
