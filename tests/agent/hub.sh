# shellcheck shell=bash disable=SC2154
# A hub with real agents.

# shellcheck source=tests/agent/fleet_helpers
source "$top/tests/agent/fleet_helpers"

down='fault.down = { start = "demand", link.2.5.state = 0 }'

test_a_fault_shows_with_its_node_history_and_past() {
  start_hub
  add_node a h100 "$down" --label rack=a1
  add_node b a100
  soon states_are a=ok b=ok
  fleet_has '.nodes[0] | .labels.rack == "a1" and .jobs == ["Slurm job 48213"] and .gpus == 8'
  holds '.verdict == "clean"' api report
  soon holds '.nodes[0].gpus[2].links[0].per_second.tx | . > 4e9 and . < 6.5e9' api 'report?node=a'
  before=$(date +%s.%N)
  sleep 1
  fault_on a down start
  soon states_are a=critical b=ok
  fleet_has '.incidents[0] | .rule == "nvlink.down" and .page and .nodes == ["a"] and (.fix.commands | length > 0)'
  soon holds '.verdict == "hardware" and .findings[0].life.jobs == ["Slurm job 48213"] and (.nodes[0].pairs | map(select(.health == "degraded")) | length == 7)' api 'report?node=a'
  holds '.verdict == "hardware" and (.nodes | map(.name)) == ["a"]' api report
  holds '.verdict == "clean"' api "report?node=a&at=$before"
  soon holds '.events | any(.node == "a" and .kind == "opened")' api events
  holds '.events | all(.node == "b")' api 'events?node=b'
  soon holds '.series[0].points | map(.[1]) | unique == [0, 1]' api 'series?node=a&scope=link&signal=state&device=2/5'
  says 'gpuvet_fleet_nodes{state="critical"} 1' curl -sS -H "$(bearer state/hub/reader-token)" "$url/metrics"
  fault_on a down stop
  soon states_are a=ok b=ok
}

test_agents_catch_up_after_the_hub_is_killed() {
  start_hub
  add_node a h100 "$down"'
    fault.xid = { start = "demand", log = ["NVRM: Xid (PCI:{gpu1.xid}): 43, stopped"] }'
  soon states_are a=ok
  first=$(date +%s)
  kill_hub
  fault_on a xid start
  fault_on a down start
  soon says 'opened nvlink.down' cat agent.log
  fault_on a down stop
  soon says 'cleared nvlink.down' cat agent.log
  # The agent's own restart loses none of it either.
  remove_node a
  add_node a h100 "$down"
  soon says 'cannot connect' link_of a
  start_hub
  fleet_has '.nodes | length <= 1'
  soon holds '.events | any(.kind == "cleared")' api 'events?node=a'
  kill_hub
  start_hub
  soon states_are a=ok
    # shellcheck disable=SC2317 # "soon" calls it
  same_entries() { is "$(api 'events?node=a' | jq -c '[.events[].id]')" "$(gpuvet history --state a --json | jq -c '[.events[].id]')"; }
  soon same_entries
  holds '.series[0].points | (map(.[1]) | index(0)) and (map(.[0]) | . == unique)' api "series?node=a&scope=link&signal=state&device=2/5&since=$first"
}

test_trays_behind_one_switch_are_one_incident() {
  start_hub
  for tray in 1 2 3; do add_node "tray-$tray" gb200 'fault.switch = { start = "demand", link.all.4-5.state = 0 }'; done
  add_node other gb200 'gpu.all.fabric_cluster = 0x77
    link.1.3.state = 0'
  soon states_are other=critical tray-1=ok tray-2=ok tray-3=ok
  for tray in 1 2 3; do fault_on "tray-$tray" switch start; done
  soon fleet_has '.incidents | map(select(.severity == "critical") | .nodes) | sort == [["other"], ["tray-1", "tray-2", "tray-3"]]'
  fleet_has '.domains | map(.gpus) | sort == [4, 12]'
  fleet_has 'any(.incidents[]; .title | startswith("On 3 nodes of one NVLink domain"))'
}

test_drift_and_outliers_are_found_across_nodes() {
  start_hub
  for node in a b c d; do add_node $node a100; done
  add_node odd a100 'host.driver_version = "535.54.03"
    gpu.1.dram_corrected = { rate = 50 }' --disable memory.correctable-rate
  soon fleet_has 'any(.incidents[]; .rule == "fleet.drift" and .nodes == ["odd"] and (.title | test("4 of 5 agree; odd has driver 535.54.03")))'
  soon fleet_has 'any(.incidents[]; .rule == "fleet.outlier" and .severity == "warning" and .nodes == ["odd"])'
  holds 'any(.findings[]; .rule == "fleet.drift")' api 'report?node=odd'
  states_are a=ok b=ok c=ok d=ok odd=warning
}

test_a_part_is_followed_from_node_to_node() {
  start_hub --threshold repeat_failures=2
  for node in a b; do
    add_node $node a100 'gpu.2.serial = "1650000000777"
      link.2.5.state = 0'
  done
  soon fleet_has 'any(.incidents[]; .rule == "fleet.repeat" and (.title | test("GPU 2 has failed 2 times")))'
}

test_a_silent_node_is_shown_until_it_returns_or_is_removed() {
  start_hub --threshold silent_seconds=1
  add_node a a100
  add_node b a100
  soon states_are a=ok b=ok
  remove_node a
  remove_node b
  soon states_are a=silent b=silent
  soon fleet_has '[.incidents[] | select(.rule == "fleet.silent") | .nodes[]] | sort == ["a", "b"]'
  holds '.verdict == "unknown" and (.nodes[0].gpus[0].signals.temperature > 0)' api 'report?node=a'
  kill "$hub"
  wait "$hub"
  start_hub --threshold silent_seconds=1
  states_are a=silent b=silent
  add_node a a100
  gpuvet token --remove node:b
  soon states_are a=ok
  soon fleet_has '.incidents == []'
}

test_acknowledgements_and_silences_survive_a_kill() {
  start_hub
  add_node a h100 'fault.down.link.2.5.state = 0'
  add_node b h100 'link.3.5.state = 0'
  soon states_are a=critical b=critical
  incident=$(api fleet | jq -r '.incidents[] | select(.nodes == ["a"]) | .id')
  as operator ack -f -d "{\"incident\": \"$incident\", \"note\": \"ticket 7\"}"
  silence=$(as operator silence -f -d '{"nodes": ["b"], "rules": [], "seconds": 600}' | jq -r .id)
  says 'no field' as operator silence -d '{"node": ["b"]}'
  says 'needs nodes and rules' as operator silence -d '{}'
  says 'no rule' as operator silence -d '{"nodes": [], "rules": ["nvlink.dwon"]}'
  kill_hub
  start_hub
  soon states_are a=ok b=critical
  fleet_has '.incidents | any(.acknowledged.note == "ticket 7") and all(.page | not) and any(.silenced)'
  as operator silence -f -d "{\"undo\": \"$silence\"}"
  fleet_has '.incidents[0].page and .silences == []'
  # The next fault there is not hidden.
  fault_on a down stop
  soon fleet_has '.incidents | all(.nodes != ["a"])'
  fault_on a down start
  soon states_are a=critical b=critical
  soon holds '.events | any(.title | test("ended the silence"))' api events
}

test_a_link_signs_in_once() {
  start_hub
  code=$(sed -n 's/.*#signin=//p' hub.log)
  curl -fsS "$url/api/v1/signin" -d "{\"code\": \"$code\"}" | jq -r .token >state/hub/session-token
  answers 401 /api/v1/signin -d "{\"code\": \"$code\"}"
  holds '.kind == "hub" and .role == "operator"' as session session
  code=$(gpuvet link --reader --name sam | sed 's/.*#signin=//')
  curl -fsS "$url/api/v1/signin" -d "{\"code\": \"$code\"}" | jq -r .token >state/hub/sam-token
  kill_hub
  start_hub
  not grep -q signin= hub.log
  holds '.user == "sam" and .role == "reader"' as sam session
  gpuvet token --revoke sam
  answers 401 /api/v1/fleet -H "$(bearer state/hub/sam-token)"
  as session signout -f -X POST
  answers 401 /api/v1/fleet -H "$(bearer state/hub/session-token)"
  is "$(find state/hub -type f -perm /077 ! -name 's*-token')" ''
  not grep -qa "$(<state/hub/operator-token)" state/hub/hub.db*
}

test_each_role_has_its_own_rights() {
  start_hub
  add_node a a100
  soon states_are a=ok
  cp a/agent/hub-token-* state/hub/agent-token
  echo 0123456789abcdef >state/hub/wrong-token
  rights() {
    for role in wrong join agent reader operator; do status_of "$1" -H "$(bearer "state/hub/$role-token")" "${@:2}" && printf ' '; done
  }
  for path in fleet report events signals session openapi.json; do is "$(rights "/api/v1/$path")" '401 403 403 200 200 '; done
  is "$(rights /metrics)" '401 403 403 200 200 '
  is "$(rights /api/v1/ack -d '{"incident": "none"}')" '401 403 403 403 404 '
  is "$(rights /api/v1/join -d '{}')" '401 400 403 403 403 '
  is "$(rights /api/v1/push -d '{"digest": {"node": {"name": "b"}}}')" '401 403 403 403 403 '
  says 'for the node a alone' as agent push -d '{"digest": {"node": {"name": "b"}}}'
  is "$(rights /local/tokens)" '401 404 404 404 404 '
  answers 200 /healthz
  answers 200 /
  gpuvet token --create grafana >state/hub/grafana-token
  holds '.role == "reader"' as grafana session
  says 'already has a token' gpuvet token --create grafana
}

test_a_name_cannot_be_taken_and_a_revoked_node_stays_out() {
  start_hub
  add_node a a100
  soon states_are a=ok
  says 'already has a token' as join join -d "{\"node\": \"a\", \"token\": \"$(printf '%064d' 7)\"}"
  gpuvet token --revoke node:a
  soon says 'was revoked' link_of a
  says 'node:a  revoked' gpuvet token
  gpuvet token --remove node:a
  soon says null link_of a
  soon states_are a=ok
}

test_a_node_without_a_disk_can_join_again_if_allowed() {
  start_hub --rejoin-after 2s
  add_node a a100
  soon states_are a=ok
  remove_node a
  rm -r a
  add_node a a100 'link.2.5.state = 0'
  soon states_are a=critical
}

test_bad_reports_are_refused_and_harm_nobody() {
  start_hub
  add_node good a100
  printf '%064d' 7 >state/hub/bad-token
  as join join -f -d "{\"node\": \"bad\", \"token\": \"$(<state/hub/bad-token)\"}"
  push() { answers "$1" /api/v1/push -H "$(bearer state/hub/bad-token)" --data-binary "$2"; }
  push 400 'not JSON'
  push 400 '{"protocol": 2}'
  push 400 '{"digest": {"node": {"name": "bad"}, "findings": [{}]}}'
  push 422 $'{"stream": "s", "first": 1, "count": 1, "oldest": 1}\nnot a batch'
  head -c 3000000 /dev/zero >large
  push 413 @large
  says 'too often' curl -sS -H "$(bearer state/hub/bad-token)" -d '{}' "$url/api/v1/push#[1-200]"
  exec 7<>"/dev/tcp/${hub_address/://}"
  printf 'POST /api/v1/push HTTP/1.1\r\n' >&7
  soon states_are good=ok
}

test_other_sites_pages_are_refused() {
  start_hub
  token=$(bearer state/hub/operator-token)
  answers 403 /api/v1/fleet -H "$token" -H 'Host: rebound.example:80'
  answers 403 / -H 'Host: rebound.example'
  answers 200 /api/v1/fleet -H "$token" -H 'Host: localhost:8080' -H 'Origin: http://localhost:8080'
  answers 403 /api/v1/silence -H "$token" -H 'Origin: https://other.example' -d '{"nodes": [], "rules": []}'
  answers 403 /api/v1/signin -H 'Origin: null' -d '{}'
  says "default-src 'none'" curl -sSI "$url/"
  kill_hub
  start_hub --url https://gpus.example --behind-proxy
  answers 200 /api/v1/fleet -H "$token" -H 'Host: gpus.example' -H 'Origin: https://gpus.example'
  says 'https://gpus.example/#signin=' gpuvet link
}

test_off_loopback_it_takes_tls_which_agents_verify() {
  says 'tokens would travel in clear' gpuvet hub --listen :0
  says 'needs --url' gpuvet hub --listen :0 --behind-proxy
  says 'must be https' gpuvet agent --hub http://hub.invalid:9748
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=hub \
    -addext subjectAltName=IP:127.0.0.1 2>/dev/null
  start_hub --tls-cert cert --tls-key key
  add_node trusting a100 '' --ca-file cert
  add_node wary a100
  authority=cert soon states_are trusting=ok
  soon says certificate link_of wary
}

test_uploads_are_explained() {
  start_hub
  printf 'NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus.\n' >dmesg.txt
  tar -czf upload.tgz dmesg.txt
  holds '.findings[0] | .rule == "gpu.lost" and (.evidence[0] | test("upload/dmesg.txt:1"))' as reader explain --data-binary @upload.tgz
  holds '.verdict == "unknown"' as reader explain --data-binary 'nothing of use'
  head -c 34000000 /dev/zero >large
  answers 413 /api/v1/explain -H "$(bearer state/hub/reader-token)" --data-binary @large
}

test_an_agent_serves_the_page_and_signs_a_browser_in() {
  machine a100
  start_agent
  answers 401 /
  says '<title>' curl -sS "$url/"
  answers 403 /metrics -H 'Host: rebound.example'
  code=$(gpuvet link | sed 's/.*#signin=//')
  curl -fsS "$url/api/v1/signin" -d "{\"code\": \"$code\"}" | jq -r .token >session
  holds '.kind == "agent" and .name == "sim-node"' curl -sS -H "$(bearer session)" "$url/api/v1/session"
}

test_a_fault_that_is_acknowledged_or_repaired_leaves_no_drift() {
  start_hub --clear-after 1h
  for node in a b c; do add_node $node a100 "$down"; done
  soon states_are a=ok b=ok c=ok
  fault_on a down start
  soon states_are a=critical b=ok c=ok
  gpuvet ack --state a nvlink.down
  soon states_are a=ok b=ok c=ok
  sleep 4
  fault_on a down stop
  soon fleet_has '.incidents == []'
}

test_booting_nodes_and_a_rollout_are_no_drift() {
  start_hub
  for node in a b c d e f; do add_node $node a100; done
  add_node booting a100 'host.uptime = 30
    link.all.all.state = 0'
  soon fleet_has '.nodes | length == 7'
  sleep 2
  remove_node a
  remove_node b
  for node in a b; do add_node $node a100 'host.driver_version = "535.999.01"'; done
  soon fleet_has 'any(.incidents[]; .rule == "fleet.drift" and .nodes == ["a", "b"])'
  sleep 4
  soon fleet_has 'all(.incidents[]; .severity == "info")'
  fleet_has 'all(.incidents[]; .nodes != ["booting"])'
}

test_a_nodes_own_silence_ends_even_if_it_never_returns() {
  start_hub --threshold silent_seconds=1
  add_node a a100
  soon states_are a=ok
  gpuvet silence --state a --for 15s
  soon fleet_has '.nodes[0].silenced'
  remove_node a
  soon fleet_has '.incidents[0] | .rule == "fleet.silent" and (.silenced | not)'
}

test_two_switches_of_one_domain_are_two_incidents() {
  start_hub
  add_node one gb200 'link.all.4-5.state = 0'
  add_node two gb200 'link.all.10-11.state = 0'
  soon states_are one=critical two=critical
  fleet_has '.incidents | map(.nodes) | sort == [["one"], ["two"]]'
}

test_no_report_keeps_the_hub_from_starting_again() {
  start_hub
  printf '%064d' 7 >state/hub/odd-token
  as join join -f -d "{\"node\": \"odd\", \"token\": \"$(<state/hub/odd-token)\"}"
  as odd push -f -d '{"time": -9.999999999999998e19, "stream": "s", "digest": {"node": {"name": "odd", "profile": {}}}}'
  soon states_are odd=unknown
  kill_hub
  start_hub
  states_are odd=unknown
  gpuvet token --remove node:odd
  kill_hub
  start_hub
  states_are
}
