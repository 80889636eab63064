# shellcheck shell=bash disable=SC2154
# A hub with a real ClickHouse, a receiver of alerts, and a browser.

# shellcheck source=tests/services/clickhouse_servers.sh
source "${top:?}/tests/services/clickhouse_servers.sh"
# shellcheck source=tests/agent/fleet_helpers
source "$top/tests/agent/fleet_helpers"

test_one_alert_for_a_switch_across_a_restart() {
  start_receiver json
  start_hub --webhook "$receiver"
  for tray in 1 2 3; do add_node "tray-$tray" gb200 'fault.switch = { start = "demand", link.all.4-5.state = 0 }'; done
  soon states_are tray-1=ok tray-2=ok tray-3=ok
  for tray in 1 2 3; do fault_on "tray-$tray" switch start; done
  soon received 'length == 1 and (.[0].title | startswith("On 3 nodes"))'
  sleep 1
  kill_hub
  start_hub --webhook "$receiver"
  fault_on tray-1 switch stop
  soon states_are tray-1=ok tray-2=critical tray-3=critical
  for tray in 2 3; do fault_on "tray-$tray" switch stop; done
  soon received 'map(.status) == ["firing", "resolved"]'
}

test_history_moves_to_clickhouse_and_outlasts_its_outage() {
  start_hub
  add_node a a100 'fault.down = { start = "demand", link.2.5.state = 0 }'
  soon holds '.events | any(.title | test("agent started"))' api 'events?node=a'
  kill_hub
  start_clickhouse 2
  start_hub --store "$clickhouse/site?cluster=pair"
  soon compgen -G 'state/hub/history.db.moved-*'
  holds '.events | any(.title | test("agent started"))' api 'events?node=a'
  kill_shard 2
  fault_on a down start
  soon states_are a=critical
  holds '.findings[0].rule == "nvlink.down"' api 'report?node=a'
  kill_hub
  launch_shard 2
  await_shard 2
  start_hub --store "$clickhouse/site?cluster=pair"
  soon holds '.events | map(select(.kind == "opened")) | length == 1' api 'events?node=a'
  soon holds '.nodes[0].gpus[2].links[5].signals.state == 0' api 'report?node=a'
}

test_the_web_application_in_chromium() { npm --prefix "$top/web" test; }
