#include "store/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <system_error>

#include "model/text.hpp"
#include "os/file.hpp"

namespace gpuvet::store {
namespace {

constexpr mode_t private_mode = 0600;
constexpr int lock_patience_ms = 250;
constexpr const char* no_room = "the disk is full, or refuses writes";

void check(sqlite3* connection, int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  // A quota or a limit on file size shows as a failed write.
  if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_SHMSIZE) throw Full(no_room);
  const std::string message = printable(sqlite3_errmsg(connection));
  switch (code & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: throw Damaged(message);  // the statements are fixed, so it is the tables that are wrong
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      throw Error(fmt::format("{} ({})", message, std::generic_category().message(sqlite3_system_errno(connection))));
    default: throw Error(message);
  }
}

[[noreturn]] void fail(std::string_view action) {
  throw Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

// SQLite would make it readable by all. Its log and index take the mode that it has.
std::string created(const std::string& path) {
  // O_EXCL matters: closing a file that this process has open elsewhere would release SQLite's locks on it.
  if (os::Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_mode))) {
    for (const char* stale : {"-wal", "-shm"}) ::unlink((path + stale).c_str());
  } else if (errno != EEXIST) {
    fail("create it");
  }
  return path;
}

}  // namespace

std::string set_aside(const std::string& path, std::string_view why) {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%Y%m%dT%H%M%SZ", ::gmtime_r(&now, &utc));
  std::string name = fmt::format("{}.{}-{}", path, why, time.data());
  for (int copy = 2; exists(name) || exists(name + "-wal"); ++copy) {
    name = fmt::format("{}.{}-{}.{}", path, why, time.data(), copy);
  }
  // The log goes first: left alone by a kill, it would be taken for stale.
  for (const char* suffix : {"-wal", ""}) {
    if (::rename((path + suffix).c_str(), (name + suffix).c_str()) != 0 && errno != ENOENT) {
      fail("set the file aside");
    }
    ::chmod((name + suffix).c_str(), private_mode);
  }
  return name;
}

int64_t file_size(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, sqlite3_reset) {}

bool Rows::next() {
  const int code = sqlite3_step(statement_.get());
  check(sqlite3_db_handle(statement_.get()), code);
  return code == SQLITE_ROW;
}

int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string_view Rows::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return start ? std::string_view(start, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))) : "";
}

void Rows::bind(int place, int64_t value) { sqlite3_bind_int64(statement_.get(), place, value); }
void Rows::bind(int place, double value) { sqlite3_bind_double(statement_.get(), place, value); }

void Rows::bind(int place, std::string_view text) {
  sqlite3_bind_text64(statement_.get(), place, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

void Rows::bind(int place, Blob blob) {
  sqlite3_bind_blob64(statement_.get(), place, blob.bytes.data(), blob.bytes.size(), SQLITE_STATIC);
}

Database::Database(const std::string& path, Mode mode, int format) : path_(path), format_(format) {
  // SQLite would delete the log, which is all that is left.
  if (file_size(path) == 0 && file_size(path + "-wal") > 0) throw Damaged("the file is empty, but it has a log");
  try {
    open(mode == Mode::write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, nullptr);
    try {
      read_version();
    } catch (const Full&) {
      if (mode == Mode::write) throw;
      // There is no room for the index that connections share. So nobody is writing, and one in memory will do.
      close();
      open(SQLITE_OPEN_READONLY, "unix-none");
      run_script("PRAGMA locking_mode = EXCLUSIVE");
      read_version();
    }
    run_script("PRAGMA cache_size = 24");
  } catch (...) {
    close();
    throw;
  }
}

Database::Database(const std::string& path, const Schema& schema)
    : Database(created(path), Mode::write, schema.format) {
  for (const char* suffix : {"", "-wal", "-shm"}) ::chmod((path + suffix).c_str(), private_mode);
  // Debian's SQLite would write zeros over every page that is freed.
  run_script("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY");
  if (!blank_) return;
  run_script(
      fmt::format("PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL", page_bytes));
  transact([&] { run_script(fmt::format("{} PRAGMA user_version = {}", schema.tables, schema.format)); });
}

Database::~Database() { close(); }

void Database::open(int flags, const char* file_system) {
  // A name that starts with "file:" would be taken for a URI.
  const std::string name = path_.starts_with('/') ? path_ : "./" + path_;
  const int code = sqlite3_open_v2(name.c_str(), &connection_, flags | SQLITE_OPEN_NOMUTEX, file_system);
  check(connection_, code);
  sqlite3_extended_result_codes(connection_, 1);
  sqlite3_busy_timeout(connection_, lock_patience_ms);
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // Without a chunk size, SQLite ignores the size hint that `transact` gives.
  int chunk = 4 * page_bytes;
  sqlite3_file_control(connection_, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
}

void Database::close() {
  for (const auto& [sql, statement] : std::exchange(statements_, {})) sqlite3_finalize(statement);
  sqlite3_close(std::exchange(connection_, nullptr));
}

void Database::read_version() {
  const int64_t version = integer("PRAGMA user_version");
  if (version > format_) {
    throw LaterFormat(fmt::format("it has format {}, and this gpuvet reads format {}", version, format_));
  }
  blank_ = version < 1;
  if (blank_ && integer("SELECT count(*) FROM sqlite_schema") > 0) throw Damaged("it is not a history");
}

bool Database::was_moved() {
  int moved = 0;
  sqlite3_file_control(connection_, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

int64_t Database::free_bytes() { return integer("PRAGMA freelist_count") * page_bytes; }
int64_t Database::used_bytes() { return integer("PRAGMA page_count") * page_bytes - free_bytes(); }

sqlite3_stmt* Database::prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (!statement) check(connection_, sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr));
  return statement;
}

int Database::changes() const { return sqlite3_changes(connection_); }

void Database::run_script(const std::string& sql) {
  check(connection_, sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::transact(const std::function<void()>& work, int64_t spare) {
  run("BEGIN IMMEDIATE");
  try {
    work();
    // With its pages' room taken now, the log can always be emptied into the file, however full the disk gets.
    sqlite3_int64 size = integer("PRAGMA page_count") * page_bytes + spare;
    if (sqlite3_file_control(connection_, "main", SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK) throw Full(no_room);
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace gpuvet::store
