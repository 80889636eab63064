#pragma once

// SQLite, with its failures as exceptions.

#include <cstdint>
#include <optional>

#include "store/store.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuvet::store {

struct Damaged : Error {
  using Error::Error;
};

struct Full : Error {
  using Error::Error;
};

struct LaterFormat : Error {
  using Error::Error;
};

struct Blob {
  std::string_view bytes;
};

// What a kind of file holds.
struct Schema {
  int format = 0;
  const char* tables = "";
};

// Renames a database and its log to PATH.WHY-TIME, and gives that name. No connection may write to it afterwards.
std::string set_aside(const std::string& path, std::string_view why);
// 0 if there is no such file.
int64_t file_size(const std::string& path);

// The result of a statement. Text and blobs that it was given must outlive it.
class Rows {
 public:
  bool next();
  int64_t integer(int column) const;
  // Good until the next row.
  std::string_view bytes(int column) const;

 private:
  friend class Database;
  explicit Rows(sqlite3_stmt* statement);
  void bind(int place, int64_t value);
  void bind(int place, double value);
  void bind(int place, std::string_view text);
  void bind(int place, Blob blob);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

// One connection, for one thread. Closing it changes no file.
class Database {
 public:
  enum class Mode { read, write };

  // The file must exist. Throws LaterFormat.
  Database(const std::string& path, Mode mode, int format = format_version);
  // For writing. Creates the file, for its owner alone, and the tables if there are none. Throws LaterFormat.
  Database(const std::string& path, const Schema& schema);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }
  // Whether it had no tables when it was opened.
  bool is_blank() const { return blank_; }
  bool was_moved();
  int64_t free_bytes();
  int64_t used_bytes();

  // `sql` must be a literal: its statement is kept, by address, for the next use.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepared(sql));
    [[maybe_unused]] int place = 0;
    (rows.bind(++place, values), ...);
    return rows;
  }

  // Gives the number of rows that it changed.
  template <class... Values>
  int run(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  // The first value of the first row, or 0.
  template <class... Values>
  int64_t integer(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  void run_script(const std::string& sql);
  // Keeps all of the work or none, and only if the file has room for it and for `spare` bytes more.
  void transact(const std::function<void()>& work, int64_t spare = 0);

 private:
  void open(int flags, const char* file_system);
  void close();
  void read_version();
  sqlite3_stmt* prepared(const char* sql);
  int changes() const;

  std::string path_;
  int format_;
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
  bool blank_ = false;
};

inline constexpr int64_t page_bytes = 4096;

}  // namespace gpuvet::store
