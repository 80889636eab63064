// A hub's records in ClickHouse, over HTTP, in SQL that version 18.16 and current ones both take.

#include <bit>
#include <cstring>
#include <set>

#include "http/http.hpp"
#include "os/time.hpp"
#include "store/depot.hpp"

namespace gpuvet::store {
namespace {

static_assert(std::endian::native == std::endian::little, "RowBinary is");

constexpr int64_t format = 1;
constexpr double brief_seconds = 5, long_seconds = 30;
// Whole partitions are dropped, so records stay for up to this part of their lifetime longer.
constexpr Millis periods_in_lifetime = 24, shortest_period = 1000;

// `period` is when the span of time ends in which the hub received the record.
constexpr const char* record_columns = R"(
    (site Int64, keep Int64, period Int64, version UInt64, node String,
     kind Int64, block Int64, stretch Int64, place Int64, time Int64, reach Int64, packed String))";
constexpr const char* record_engine = R"(
    ReplacingMergeTree(version) PARTITION BY (site, keep, period) ORDER BY (node, kind, block, stretch, place)
    SETTINGS index_granularity = 256)";
constexpr const char* marks_table = R"(
    (site Int64, name String, value UInt64) ENGINE = ReplacingMergeTree(value) PARTITION BY tuple() ORDER BY (site, name))";

// RowBinary has texts as Cursor does.
void put_integer(std::string& bytes, int64_t number) {
  const auto raw = std::bit_cast<std::array<char, sizeof number>>(number);
  bytes.append(raw.data(), raw.size());
}

int64_t read_integer(Cursor& bytes) {
  int64_t number = 0;
  const std::string_view rest = bytes.rest();
  if (rest.size() < sizeof number) throw Error("ClickHouse's reply is cut short");
  std::memcpy(&number, rest.data(), sizeof number);
  bytes = Cursor(rest.substr(sizeof number));
  return number;
}

Record read_record(Cursor& bytes, RecordKind kind) {
  Record record{kind};
  for (int64_t* number : {&record.block, &record.stretch, &record.place, &record.time, &record.reach}) {
    *number = read_integer(bytes);
  }
  record.packed = bytes.text();
  return record;
}

std::string literal(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  return quoted + "'";
}

// FNV-1a, less its last bit.
int64_t number_of_site(std::string_view site) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : site) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return static_cast<int64_t>(hash >> 1);
}

bool is_plain_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; });
}

// A server may repeat what it was sent.
std::string without_credentials(std::string text, std::string_view credentials) {
  const size_t colon = credentials.find(':');
  for (const std::string_view secret : {credentials.substr(colon + 1), credentials.substr(0, colon)}) {
    for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; at += 3) {
      text.replace(at, secret.size(), "***");
    }
  }
  return text;
}

struct Address {
  http::Url server;
  std::string database = "gpuvet", cluster;

  static Address parse(const std::string& url) try {
    Address address{http::Url::parse(url)};
    const std::string target = address.server.target;
    const size_t mark = std::min(target.find('?'), target.size());
    if (mark > 1) address.database = target.substr(1, mark - (target[mark - 1] == '/' ? 2 : 1));
    if (!is_plain_name(address.database)) {
      throw http::Error("the database's name may have only letters, digits, _ and -");
    }
    if (mark == target.size()) return address;
    constexpr std::string_view key = "?cluster=";
    if (target.substr(mark).starts_with(key)) address.cluster = target.substr(mark + key.size());
    if (!is_plain_name(address.cluster)) throw http::Error("only ?cluster=NAME may follow the database");
    return address;
  } catch (const http::Error& error) {
    throw Error(fmt::format("bad ClickHouse URL: {}", error.what()));
  }
};

class ClickHouseDepot : public Depot {
 public:
  explicit ClickHouseDepot(const FleetOptions& options)
      : address_(Address::parse(options.clickhouse)),
        authorities_(options.authorities),
        retention_(options.retention),
        site_(number_of_site(options.site)),
        marks_(table("marks")),
        local_(table("records")),
        all_(address_.cluster.empty() ? local_ : table("records_on_" + address_.cluster)) {}

  Millis open() override {
    find_hosts();
    for (const std::string& host : hosts_) prepare(host);
    for (const std::string& host : hosts_) clock_ = std::max(clock_, mark(host, site_, "clock"));
    return clock_;
  }

  void insert(const std::vector<NodeRecord>& records, bool older) override {
    std::string rows;
    version_ = std::max(version_, to_millis(os::wall_time()) * 1000);
    for (const auto& [node, record, received] : records) {
      const Keep keep = keep_of(record.kind);
      for (const int64_t number :
           {site_, static_cast<int64_t>(keep), period_of(keep, received), older ? 0 : ++version_}) {
        put_integer(rows, number);
      }
      put_text(rows, node);
      for (const int64_t number :
           {static_cast<int64_t>(record.kind), record.block, record.stretch, record.place, record.time, record.reach}) {
        put_integer(rows, number);
      }
      put_text(rows, record.packed);
    }
    // By default a Distributed table answers before the shards have the rows.
    const std::string sql = fmt::format("INSERT INTO {} FORMAT RowBinary", all_);
    post(address_.server.host, "&insert_distributed_sync=1&query=" + http::percent_encoded(sql), std::move(rows),
         long_seconds);
  }

  void save_clock(Millis clock) override {
    clock_ = clock;
    for (const std::string& host : hosts_) set_mark(host, site_, "clock", clock);
  }

  bool drop_oldest(Keep keep, Millis before) override {
    const std::string prefix = fmt::format("{}-{}-", site_, static_cast<int>(keep));
    std::map<Millis, std::vector<std::string>> hosts_by_period;
    for (const std::string& host : hosts_) {
      const std::string periods = ask(host, fmt::format("SELECT DISTINCT toInt64OrZero(substring(partition_id, {})) {}",
                                                        prefix.size() + 1, parts_starting(prefix)));
      for (Cursor rows(periods); !rows.at_end();) hosts_by_period[read_integer(rows)].push_back(host);
    }
    if (hosts_by_period.empty() || hosts_by_period.begin()->first > before) return false;
    const auto& [period, hosts] = *hosts_by_period.begin();
    for (const std::string& host : hosts) {
      run(host, fmt::format("ALTER TABLE {} DROP PARTITION ID '{}{}'", local_, prefix, period));
    }
    return true;
  }

  int64_t bytes() override {
    int64_t total = 0;
    for (const std::string& host : hosts_) {
      total += integer(host, "SELECT toInt64(sum(bytes_on_disk)) " + parts_starting(fmt::format("{}-", site_)));
    }
    return total;
  }

  std::vector<Record> select(const Selection& selection) override {
    const std::string reply =
        ask(address_.server.host,
            fmt::format(R"(
        SELECT block, stretch, place, time, reach, {} FROM {} WHERE {} AND block >= {} AND block <= {}
        ORDER BY block, stretch, place LIMIT {})",
                        selection.with_bytes ? "packed" : "'' AS nothing", all_,
                        matching(selection.node, selection.kind), selection.from, selection.to, most_selected_records),
            long_seconds);
    std::vector<Record> records;
    for (Cursor rows(reply); !rows.at_end();) records.push_back(read_record(rows, selection.kind));
    return records;
  }

  std::optional<Millis> scene_block(std::string_view node, Millis time) override {
    const std::string reply =
        ask(address_.server.host,
            fmt::format("SELECT block FROM {} WHERE {} AND block <= {} ORDER BY block DESC LIMIT 1", all_,
                        matching(node, RecordKind::scene), time),
            long_seconds);
    Cursor row(reply);
    return row.at_end() ? std::nullopt : std::optional(read_integer(row));
  }

  // An entry's earlier versions may lie in other partitions, and have other times. From the inside out, this finds
  // the entries with any version in the span, the newest of those whose last version is, and then their bytes.
  std::vector<NodeRecord> entries(std::string_view node, Millis from, Millis to, size_t most) override {
    const std::string reply = ask(address_.server.host,
                                  fmt::format(R"(
        SELECT node, block, max(stretch), max(place), argMax(time, version) AS latest, max(reach), argMax(packed, version)
        FROM {all} WHERE {entries} AND (node, block) IN (
          SELECT node, block FROM {local} WHERE {entries} AND (node, block) IN (
            SELECT node, block FROM {local} WHERE {entries} AND time >= {from} AND time <= {to})
          GROUP BY node, block HAVING argMax(time, version) >= {from} AND argMax(time, version) <= {to}
          ORDER BY argMax(time, version) DESC, block DESC LIMIT {most})
        GROUP BY node, block ORDER BY latest DESC, block DESC LIMIT {most})",
                                              fmt::arg("all", all_), fmt::arg("local", local_),
                                              fmt::arg("entries", matching(node, RecordKind::entry)),
                                              fmt::arg("from", from), fmt::arg("to", to), fmt::arg("most", most)),
                                  long_seconds);
    std::vector<NodeRecord> found;
    for (Cursor rows(reply); !rows.at_end();) {
      found.push_back({std::string(rows.text()), read_record(rows, RecordKind::entry)});
    }
    return found;
  }

 private:
  std::string table(std::string_view name) const { return fmt::format("`{}`.`{}`", address_.database, name); }

  // Only entries are ever asked of all nodes.
  std::string matching(std::string_view node, RecordKind kind) const {
    return fmt::format("site = {} AND keep = {} AND kind = {}{}", site_, static_cast<int>(keep_of(kind)),
                       static_cast<int>(kind),
                       node.empty() && kind == RecordKind::entry ? "" : " AND node = " + literal(node));
  }

  std::string parts_starting(std::string_view prefix) const {
    return fmt::format(
        "FROM system.parts WHERE database = '{}' AND table = 'records' AND active AND partition_id LIKE '{}%'",
        address_.database, prefix);
  }

  Millis period_of(Keep keep, Millis received) const {
    const Millis kept = lifetime(retention_, keep), length = std::max(shortest_period, kept / periods_in_lifetime);
    // What has expired on its way here shares a partition, since an insert may touch only so many.
    return (std::max({received, clock_ - kept, Millis{0}}) / length + 1) * length;
  }

  // ON CLUSTER would need ZooKeeper, so each server is told on its own.
  void find_hosts() {
    hosts_ = {address_.server.host};
    if (address_.cluster.empty()) return;
    const std::string names =
        ask(address_.server.host,
            fmt::format("SELECT host_name FROM system.clusters WHERE cluster = '{}'", address_.cluster));
    hosts_.clear();
    for (Cursor rows(names); !rows.at_end();) hosts_.emplace(rows.text());
    if (hosts_.empty()) throw Error(fmt::format("ClickHouse has no cluster named {}", address_.cluster));
  }

  // It creates only what is missing, so an administrator may make the tables instead.
  void prepare(const std::string& host) {
    const std::string names =
        ask(host, fmt::format("SELECT name FROM system.tables WHERE database = '{}'", address_.database));
    std::set<std::string> tables;
    for (Cursor rows(names); !rows.at_end();) tables.insert(table(rows.text()));
    const auto create = [&](const std::string& name, std::string_view definition) {
      if (tables.insert(name).second) run(host, fmt::format("CREATE TABLE IF NOT EXISTS {} {}", name, definition));
    };
    if (integer(host, fmt::format("SELECT count() FROM system.databases WHERE name = '{}'", address_.database)) == 0) {
      run(host, fmt::format("CREATE DATABASE IF NOT EXISTS `{}`", address_.database));
    }
    create(marks_, marks_table);
    const int64_t found = mark(host, 0, "format");
    if (found > format) {
      throw LaterFormat(
          fmt::format("ClickHouse's tables have format {}, and this gpuvet reads format {}", found, format));
    }
    if (found == 0) set_mark(host, 0, "format", format);
    create(local_, fmt::format("{} ENGINE = {}", record_columns, record_engine));
    create(all_, fmt::format("{} ENGINE = Distributed('{}', '{}', 'records', cityHash64(node))", record_columns,
                             address_.cluster, address_.database));
  }

  int64_t mark(const std::string& host, int64_t site, std::string_view name) const {
    return integer(host, fmt::format("SELECT max(value) FROM {} WHERE site = {} AND name = '{}'", marks_, site, name));
  }

  void set_mark(const std::string& host, int64_t site, std::string_view name, int64_t value) const {
    run(host, fmt::format("INSERT INTO {} VALUES ({}, '{}', {})", marks_, site, name, value));
  }

  int64_t integer(const std::string& host, const std::string& sql) const {
    const std::string reply = ask(host, sql);
    Cursor row(reply);
    return row.at_end() ? 0 : read_integer(row);
  }

  std::string ask(const std::string& host, const std::string& sql, double seconds = brief_seconds) const {
    return post(host, "", sql + " FORMAT RowBinary", seconds);
  }

  void run(const std::string& host, std::string sql) const { post(host, "", std::move(sql), long_seconds); }

  std::string post(const std::string& host, const std::string& parameters, std::string body, double seconds) const {
    http::Url url = address_.server;
    url.host = host;
    // Without this, an error can come after status 200 and half of an answer.
    url.target = "/?wait_end_of_query=1" + parameters;
    try {
      http::Response reply = http::fetch(url, {.method = "POST",
                                               .headers = {{"content-type", "application/octet-stream"}},
                                               .body = std::move(body),
                                               .seconds = seconds,
                                               .largest_reply = most_selected_bytes,
                                               .authorities = authorities_});
      if (reply.status == 200) return std::move(reply.body);
      const std::string reason = without_credentials(std::move(reply.body), url.credentials);
      throw Error(fmt::format("ClickHouse at {} answered {}: {}", url.name(), reply.status,
                              printable(before(reason, "\n").substr(0, 300))));
    } catch (const http::Error& error) {
      throw Error(fmt::format("cannot reach ClickHouse at {}", error.what()));
    }
  }

  const Address address_;
  const std::string authorities_;
  const Retention retention_;
  const int64_t site_;  // a number, so that it shows in the ids of partitions
  const std::string marks_, local_, all_;
  std::set<std::string> hosts_;
  Millis clock_ = 0;
  int64_t version_ = 0;
};

}  // namespace

std::unique_ptr<Depot> clickhouse_depot(const FleetOptions& options) {
  return std::make_unique<ClickHouseDepot>(options);
}

}  // namespace gpuvet::store
