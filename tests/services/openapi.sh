# shellcheck shell=bash
# The agent's API and the hub's are as data/openapi.json describes them.

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"
spec=$top/data/openapi.json

conforms() { "${python[@]}" "$here/openapi.py" "$spec" "$@"; }

# call STATUS TARGET [CURL OPTION...]: keeps the reply for "conforms", with its body in the file $reply.
call() {
  local stem=reply.$((++calls_made)) token=${token-$(<"$GPUVET_STATE/agent/token")}
  reply=$stem.body
  : >"$reply"
  is "$2 $(curl -sS -m 20 -D "$stem.head" -o "$reply" -w '%{http_code}' -H "Authorization: Bearer $token" \
    "${url:?}$2" "${@:3}")" "$2 $1"
  echo "$stem $1 $2" >>calls
}
calls_made=0
replied() { holds "$1" cat "$reply"; }

# post STATUS ROUTE BODY
post() {
  call "$1" "/api/v1/$2" --data-binary "$3"
  echo "$3" >"${reply%.body}.sent"
}

# call_wrongly SERVER: the refusals that its routes share. At a hub, each role's token is in its state folder.
call_wrongly() {
  local method path role given=${token-$(<"$GPUVET_STATE/agent/token")} token padding
  printf -v padding '%016384d' 0
  jq -r --arg server "$1" '.paths | to_entries[] | .key as $path | .value | to_entries[]
    | select(.value."x-roles"[$server]) | "\(.key | ascii_upcase) \($path) \(.value."x-roles"[$server])"' "$spec" >routes
  while read -r method path role; do
    token=$given
    if [[ $1 == hub && $role != anyone ]]; then token=$(<"state/hub/$role-token"); fi
    call 400 "$path" -X "$method" -H 'Content-Length: many'
    call 405 "$path" -X DELETE
    call 413 "$path" -X "$method" -H 'Content-Length: 40000000'
    call 431 "$path" -X "$method" -H "Padding: $padding"
    [[ "$1 $path" == 'hub /healthz' ]] || call 403 "$path" -X "$method" -H 'Origin: null'
    [[ $role == anyone ]] || token=wrong call 401 "$path" -X "$method"
    [[ $path != /api/* ]] || call 400 "$path?colour=red" -X "$method"
  done <routes
}

# What a browser does, at either server.
sign_in_explain_and_sign_out() {
  local code token=''
  code=$(gpuvet link | sed 's/.*#signin=//')
  post 200 signin "{\"code\": \"$code\"}"
  token=$(jq -r .token "$reply")
  post 401 signin "{\"code\": \"$code\"}"
  call 200 /
  call 200 /api/v1/session
  echo 'NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus.' >dmesg.txt
  echo 'nothing of use' >notes.txt
  tar -czf upload.tgz dmesg.txt notes.txt
  post 200 explain @upload.tgz
  replied '.findings[0].rule == "gpu.lost" and .inputs != []'
  post 200 signout ''
  call 401 /api/v1/session
}

call_everything() {
  local target
  for target in /metrics /healthz /api/v1/{session,status,events,signals,openapi.json,'series?signal=temperature',report}; do
    call 200 "$target"
  done
}

test_file_is_valid_and_has_every_route() {
  conforms valid
  conforms routes agent "$top/src/agent/routes.cpp"
  conforms routes hub "$top/src/hub/routes.cpp"
}

test_served_copy_is_the_file() {
  machine no-gpu
  start_agent
  api openapi.json | cmp - "$spec"
}

test_healthy_node() {
  machine h100
  start_agent
  soon report_has '.nodes[0] | .gpus[0].links[0].per_second and (.processes | length == 8)'
  call_everything
  replied '.verdict == "clean"'

  # The schema leaves the names of signals to /api/v1/signals.
  api signals >signals.json
  jq -e --slurpfile all signals.json '
    .nodes[0] | {gpu: .gpus, link: [.gpus[].links[]], pci: .pci, port: .ports}
    | [to_entries[] | {scope: .key, signal: (.value[] | .signals + .per_second | keys[])}]
    | unique - [$all[0].signals[] | {scope, signal}] == []' "$reply" >/dev/null

  call 200 '/api/v1/series?scope=link&signal=tx&device=2&since=5m&until=now&step=1'
  replied '.series | length == 18'
  call 200 '/api/v1/series?scope=link&signal=tx&device=2/17'
  replied '[.series[].device] == ["2/17"]'
  call 200 '/api/v1/series?scope=pci&signal=width&device=0000:19:00.0'
  replied '.series[0].points[0][1] == 16'
  call 200 '/api/v1/series?scope=port&signal=rate&device=mlx5_0'
  replied '.series[0].points[0][1] == 400'
  conforms replies agent
}

test_faulty_node() {
  machine h100 "$faults"'
[fault.lost]
start = "demand"
gpu.5.lost = true'
  start_agent --clear-after 1h
  fault link start
  fault xid start
  fault lost start
  soon report_has '[.findings[].rule] | contains(["nvlink.down", "gpu.xid", "gpu.lost"])'
  gpuvet ack gpu.xid --note 'ticket 4711' >/dev/null
  gpuvet silence gpu.lost --note reseating >/dev/null
  fault link stop
  soon report_has '.findings | any(.acknowledged) and any(.life.silenced) and any(.life.clearing)'
  call_everything
  replied '.findings | any(.acknowledged) and any(.life.silenced) and any(.life.clearing) and any(.life.jobs != [])'
  call 200 /api/v1/status
  replied '.silence and .xids[0].code == 119'
  call 200 /api/v1/events
  replied '[.events[].kind] | contains(["event", "opened", "acknowledged", "agent"])'
  call 200 '/api/v1/events?since=1h&until=now&limit=1'
  replied '.events | length == 1'
  call 200 '/api/v1/report?at=now'
  replied '.verdict == "hardware"'
  conforms replies agent
}

test_paused_node() {
  machine b200
  start_agent
  gpuvet pause >/dev/null
  call_everything
  replied '.nodes[0].driver.state == "paused"'
  call 200 /healthz
  replied '.status == "paused"'
  conforms replies agent
}

test_node_without_a_driver() {
  machine no-driver
  start_agent
  call_everything
  replied '.nodes[0].driver.state == "no-library"'
  conforms replies agent
}

test_every_status() {
  machine pcie-only '
[fault.hang]
start = "demand"
call.all.all = "hang"'
  start_agent
  call_everything
  sign_in_explain_and_sign_out
  fault hang start

  local path
  call_wrongly agent
  token='' call 401 /
  for path in 'report?at=soon' events?limit={0,100001} series 'series?signal=power&'{scope=rack,step=-1,since=x}; do
    call 400 "/api/v1/$path"
  done
  call 404 '/api/v1/report?at=30d'

  soon answers 503 /healthz
  call 503 /healthz
  # A history that is only deleted is begun again.
  token=$(<"$GPUVET_STATE/agent/token")
  mv "$GPUVET_STATE/agent" moved
  touch "$GPUVET_STATE/agent"
  for path in 'report?at=now' events 'series?signal=power'; do call 503 "/api/v1/$path"; done
  conforms all-replies agent
  kill_agent
}

# One test, so that the rest is done in the time that a node takes to turn silent.
test_hub() {
  # Not at the top, since its "api" replaces the agent's.
  # shellcheck source=tests/agent/fleet_helpers
  source "$top/tests/agent/fleet_helpers"
  start_hub --threshold silent_seconds=1
  local token target
  token=$(<state/hub/reader-token)
  call 200 /api/v1/fleet
  call 200 /api/v1/report
  replied '.verdict == "unknown" and .nodes == []'
  call 304 /api/v1/fleet -H "If-None-Match: $(sed -n 's/^etag: \(.*\)\r/\1/Ip' reply.1.head)"

  add_node gone a100
  soon states_are gone=ok
  remove_node gone
  add_node bare no-driver
  add_node faulty h100 'link.2.5.state = 0
    fault.xid = { start = "demand", log = ["NVRM: Xid (PCI:{gpu1.xid}): 43, stopped"] }' --label rack=a1
  add_node tray gb200
  call_as_an_agent
  sign_in_explain_and_sign_out

  soon fleet_has '(.nodes | length == 4) and any(.incidents[]; .rule == "nvlink.down")'
  fault_on faulty xid start
  call 200 /api/v1/fleet
  replied '.domains[0].nodes == ["tray"] and (.nodes[1] | .labels.rack == "a1" and .bad_gpus == [2] and .jobs != [])'
  call_as_an_operator "$(jq -r '.incidents[] | select(.rule == "nvlink.down") | .id' "$reply")"

  for target in 'report?at=now' 'report?node=' 'series?signal=power'; do call 400 "/api/v1/$target"; done
  for target in node=nobody 'node=faulty&at=30d'; do call 404 "/api/v1/report?$target"; done
  for target in /metrics /healthz /api/v1/{signals,openapi.json,report?node={bare,tray}}; do call 200 "$target"; done
  soon holds '.events | any(.code == 43)' api 'events?node=faulty'
  call 200 '/api/v1/report?node=faulty'
  replied '.nodes[0].labels.rack == "a1" and (.findings | any(.acknowledged) and any(.life.silenced))'
  call 200 '/api/v1/report?node=faulty&at=now'
  call 200 '/api/v1/series?node=faulty&scope=link&signal=state&device=2/5&since=5m&until=now&step=1'
  replied '.series[0].points[0][1] == 0'
  call 200 '/api/v1/events?node=faulty&since=1h&until=now&limit=1'
  replied '[.events[].node] == ["faulty"]'

  gpuvet pause --state tray >/dev/null
  soon fleet_has 'any(.nodes[]; .paused) and any(.incidents[]; .rule == "fleet.silent")'
  call 200 /api/v1/fleet
  replied '.silences != [] and any(.incidents[]; .acknowledged and .silenced) and any(.nodes[]; .last_seen)'
  for target in report 'report?node=gone' events; do call 200 "/api/v1/$target"; done
  replied '.events | any(.node == "faulty") and any(.kind == "acknowledged")'

  as operator 'silence#[1-500]' -d '{"nodes": ["tray"], "rules": []}' >/dev/null
  token=$(<state/hub/operator-token) post 409 silence '{"nodes": [], "rules": []}'
  conforms all-replies hub
}

call_as_an_agent() {
  local token own
  printf -v own '%064d' 7
  echo "$own" >state/hub/agent-token
  token=$(<state/hub/join-token)
  post 200 join "{\"node\": \"new\", \"token\": \"$own\"}"
  post 409 join "{\"node\": \"gone\", \"token\": \"${own/7/8}\"}"
  post 400 join '{}'
  call_wrongly hub
  token=$own
  post 200 push '{}'
  post 400 push '{"protocol": 2}'
  post 403 push '{"digest": {"node": {"name": "gone"}}}'
  post 422 push $'{"stream": "s", "first": 1, "count": 1, "oldest": 1}\nnot a batch'
  head -c 262145 /dev/zero >long-line
  post 413 push @long-line
  soon is_told_to_wait
}

# The allowance grows back, so a call after the rush may get through.
is_told_to_wait() {
  as agent 'push#[1-40]' -d '{}' >/dev/null
  post 429 push '{}'
}

# call_as_an_operator INCIDENT: leaves it acknowledged and silenced.
call_as_an_operator() {
  local token
  token=$(<state/hub/reader-token)
  post 403 ack "{\"incident\": \"$1\"}"
  post 403 silence '{"nodes": [], "rules": []}'
  token=$(<state/hub/operator-token)
  post 404 ack '{"incident": "none"}'
  post 409 ack "{\"incident\": \"$1\", \"undo\": true}"
  post 200 ack "{\"incident\": \"$1\", \"note\": \"ticket 4711\", \"seconds\": 600}"
  post 400 silence '{"nodes": []}'
  post 404 silence '{"undo": "none"}'
  post 200 silence '{"nodes": [], "rules": ["gpu.lost"]}'
  post 200 silence "$(jq -c '{undo: .id}' "$reply")"
  post 200 silence '{"nodes": ["faulty"], "rules": [], "seconds": 600, "note": "reseating"}'
}
