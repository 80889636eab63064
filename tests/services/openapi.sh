# shellcheck shell=bash
# The API is as data/openapi.json describes it.

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"
spec=$top/data/openapi.json

conforms() { "${python[@]}" "$here/openapi.py" "$spec" "$@"; }

# call STATUS TARGET [CURL OPTION...]: keeps the reply for "conforms", with its body in the file $reply.
call() {
  local stem token=${token-$(<"$GPUVET_STATE/agent/token")}
  stem=$(mktemp reply.XXXXXX) reply=$stem.body
  is "$2 $(curl -sS -m 20 -D "$stem.head" -o "$reply" -w '%{http_code}' -H "Authorization: Bearer $token" \
    "${url:?}$2" "${@:3}")" "$2 $1"
  echo "$stem $1 ${2%%\?*}" >>calls
}
replied() { holds "$1" cat "$reply"; }

call_everything() {
  local target
  for target in /metrics /healthz /api/v1/{status,events,signals,openapi.json,'series?signal=temperature',report}; do
    call 200 "$target"
  done
}

test_file_is_valid_and_has_every_route() { conforms routes "$top/src/agent/routes.cpp"; }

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
  conforms replies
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
  conforms replies
}

test_paused_node() {
  machine b200
  start_agent
  gpuvet pause >/dev/null
  call_everything
  replied '.nodes[0].driver.state == "paused"'
  call 200 /healthz
  replied '.status == "paused"'
  conforms replies
}

test_node_without_a_driver() {
  machine no-driver
  start_agent
  call_everything
  replied '.nodes[0].driver.state == "no-library"'
  conforms replies
}

test_every_status() {
  machine pcie-only '
[fault.hang]
start = "demand"
call.all.all = "hang"'
  start_agent
  call_everything
  fault hang start

  local path
  head -c 65537 /dev/zero >large
  for path in $(jq -r '.paths | keys[]' "$spec"); do
    call 400 "$path" -H 'Content-Length: many'
    call 405 "$path" -X DELETE
    call 413 "$path" -X GET --data-binary @large
    call 431 "$path" -H "Padding: $(printf '%016384d' 0)"
    [[ $path == /api/* ]] || continue
    call 400 "$path?colour=red"
    token=wrong call 401 "$path"
  done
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
  conforms all-replies
  kill_agent
}
