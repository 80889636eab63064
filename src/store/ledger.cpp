#include <mutex>

#include "store/database.hpp"
#include "store/fleet.hpp"

namespace gpuvet::store {
namespace {

constexpr Schema schema{1, "CREATE TABLE texts(list BLOB, name BLOB, value BLOB, PRIMARY KEY(list, name));"};

}  // namespace

struct Ledger::Parts {
  explicit Parts(std::string file_path) : path(std::move(file_path)) {}

  std::string path;
  std::mutex mutex;
  std::optional<Database> file;

  void use(const std::function<void(Database&)>& work) {
    const std::lock_guard lock(mutex);
    try {
      if (!file) file.emplace(path, schema);
      work(*file);
    } catch (const Error& error) {
      file.reset();
      throw Error(fmt::format("cannot use {}: {}", path, error.what()));
    }
  }
};

Ledger::Ledger(const std::string& path) : parts_(std::make_unique<Parts>(path)) {
  parts_->use([](Database&) {});
}

Ledger::~Ledger() = default;

States Ledger::all(std::string_view table) const {
  States states;
  parts_->use([&](Database& file) {
    for (Rows rows = file.query("SELECT name, value FROM texts WHERE list = ?", Blob{table}); rows.next();) {
      states.emplace(rows.bytes(0), rows.bytes(1));
    }
  });
  return states;
}

void Ledger::write(std::string_view table, const States& changes, bool synced) {
  parts_->use([&](Database& file) {
    file.run_script(synced ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    file.transact([&] {
      for (const auto& [name, value] : changes) {
        if (value.empty()) {
          file.run("DELETE FROM texts WHERE list = ? AND name = ?", Blob{table}, Blob{name});
        } else {
          file.run("INSERT INTO texts VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3", Blob{table}, Blob{name},
                   Blob{value});
        }
      }
    });
  });
}

}  // namespace gpuvet::store
