// The host's /sys, /proc and /dev: described in memory, then kept in step on disk.
#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <string>

#include "host/disk_file.hpp"

namespace sim {

struct Entry {
  enum class Kind { file, log, link, folder };
  Kind kind = Kind::file;
  std::string content;  // A link's target.
  int mode = 0644;
  std::function<std::string(double seconds)> content_at;  // Only for a file that moves.
};

// Paths are relative to the root. Folders that hold something are implied.
struct Tree {
  std::map<std::string, Entry> entries;

  Entry& file(const std::string& path, std::string content);
  void line(const std::string& path, std::string_view text);
  void changing(const std::string& path, bool moves, std::function<std::string(double)> content_at);
  void folder(const std::string& path);
  void link(const std::string& path, const std::string& target_in_tree);
  void remove(const std::string& path);

  // Follows links in all but the last component. Empty if the path leaves the tree.
  std::string resolve(const std::string& path) const;
};

class TreeWriter {
 public:
  // `scratch` and `log` are file names outside the tree, on the same file system. A log entry is a hard link to `log`.
  TreeWriter(std::filesystem::path root, std::filesystem::path scratch, std::filesystem::path log);

  // Changes on disk only what differs from the previous tree. As in sysfs, a file keeps its inode, and a
  // descriptor of a removed one gives nothing.
  void write(Tree tree, double seconds);
  void refresh(double seconds);

 private:
  struct MovingFile {
    MovingFile(Entry& entry, const std::filesystem::path& path) : entry(entry), file(path) {}
    Entry& entry;
    DiskFile file;
  };

  void make(const std::filesystem::path& path, const Entry& entry) const;
  bool update_in_place(const std::string& path, const Entry& old, const Entry& entry) const;
  void remove_missing(const Tree& next) const;
  void replace(const std::string& path, const Entry& entry) const;
  void erase(const std::string& path, const Tree& next) const;

  std::filesystem::path root_;
  std::filesystem::path scratch_;
  std::filesystem::path log_;
  Tree written_;
  std::list<MovingFile> moving_;
};

}  // namespace sim
