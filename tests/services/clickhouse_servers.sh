# shellcheck shell=bash
# Starts ClickHouse servers in the test's folder. They are its jobs, so call these outside any $(...).

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"

# Shard N listens on 127.0.0.N, and all on the same ports, as the servers of a real cluster do.
choose_clickhouse_ports() {
  read -r clickhouse_http clickhouse_tcp < <("${python[@]}" -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(each.getsockname()[1] for each in sockets))')
  export clickhouse=http://127.0.0.1:$clickhouse_http
}

launch_shard() {
  local folder=$PWD/shard-$1
  mkdir -p "$folder"
  cat >"$folder/config.xml" <<END
<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.$1</listen_host>
  <http_port>$clickhouse_http</http_port>
  <tcp_port>$clickhouse_tcp</tcp_port>
  <path>$folder/</path>
  <mark_cache_size>67108864</mark_cache_size>
  <users_config>config.xml</users_config>
  <profiles><default><background_pool_size>2</background_pool_size></default></profiles>
  <quotas><default/></quotas>
  <users><default>
    <password/><networks><ip>127.0.0.0/8</ip></networks><profile>default</profile><quota>default</quota>
  </default></users>
  <remote_servers><pair>
    <shard><replica><host>127.0.0.1</host><port>$clickhouse_tcp</port></replica></shard>
    <shard><replica><host>127.0.0.2</host><port>$clickhouse_tcp</port></replica></shard>
  </pair></remote_servers>
</yandex>
END
  "${outside[@]}" /usr/sbin/clickhouse-server --config-file="$folder/config.xml" >>"$folder/log" 2>&1 &
  shard_pids[$1]=$!
}

# ask_shard N SQL
ask_shard() { curl -sS --fail-with-body -m 20 --noproxy '*' "http://127.0.0.$1:$clickhouse_http" --data-binary "$2"; }
await_shard() { soon ask_shard "$1" 'SELECT 1' || { cat "shard-$1/log" >&2 && return 1; }; }

kill_shard() {
  kill -KILL "${shard_pids[$1]}"
  wait "${shard_pids[$1]}" 2>/dev/null || true
}

# start_clickhouse [SHARDS]: sets $clickhouse to its URL, and prints that. Two shards are the cluster "pair".
start_clickhouse() {
  local shard
  choose_clickhouse_ports
  for shard in $(seq "${1:-1}"); do launch_shard "$shard"; done
  for shard in $(seq "${1:-1}"); do await_shard "$shard"; done
  echo "$clickhouse"
}
