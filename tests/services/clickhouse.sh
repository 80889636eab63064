# shellcheck shell=bash
# The hub's store on real ClickHouse engines. The checks are in tests/unit/fleet_store_test.cpp.

# shellcheck source=tests/services/clickhouse_servers.sh
source "${top:?}/tests/services/clickhouse_servers.sh"

# passes FILTER
passes() {
  TEST_CLICKHOUSE=$clickhouse "$(dirname "$(command -v gpuvet)")/tests/gpuvet_tests" --gtest_filter="$1" | tee results
  grep -q 'PASSED.* [1-9]' results
}

test_contract_on_two_shards() {
  start_clickhouse 2
  TEST_CLUSTER=pair passes '*/ClickHouse'
  local nodes="SELECT DISTINCT node FROM contract.records WHERE node LIKE 'node-%'"
  ask_shard 1 "$nodes" >first
  ask_shard 2 "$nodes" >second
  test -s first
  test -s second
  is "$(cat first second | wc -l)" 20
}

test_outage_and_move() {
  start_clickhouse 2
  TEST_CLUSTER=pair TEST_OUTAGE=yes passes 'Fleet.OutlastsAnOutage*' &
  local checks=$!
  soon test -e stop
  kill_shard 2
  rm stop
  soon test -e start
  launch_shard 2
  await_shard 2
  rm start
  wait "$checks"
}

test_contract_on_a_current_engine() {
  serve chdb env NODE_PATH="$top/build/chdb/node_modules" node "$here/chdb/front.js" "$PWD/chdb"
  clickhouse=http://$address
  passes '*/ClickHouse'
}
