# shellcheck shell=bash disable=SC2154
# Who may see and do what, and how commands find the agent.

own_calls() {
  gpuvet-sim calls | awk '$1 == "nvmlInit_v2" { print $2 }'
}

as_user() {
  [[ -x ./gpuvet ]] || cp "$(command -v gpuvet)" .
  LD_PRELOAD='' setpriv --reuid "$1" --regid "$1" --clear-groups ./gpuvet "${@:2}"
}

test_check_answers_from_the_agent_unless_given_a_root() {
  machine h100 'link.2.5.state = 0'
  start_agent
  exits 2 gpuvet check
  grep -q 'from the agent' output
  exits 2 gpuvet topo
  is "$(own_calls)" 1
  exits 2 gpuvet check --window 0 --root "$GPUVET_ROOT"
  not grep -q 'from the agent' output
  is "$(own_calls)" 2
  mkdir other
  GPUVET_ROOT=other exits 2 gpuvet check --window 0
  not grep -q 'from the agent' output
  exits 0 gpuvet check --disable nvlink.down
}

test_check_does_without_an_agent_that_is_stuck_or_gone() {
  machine h100
  start_agent
  kill -STOP "$agent"
  exits 0 gpuvet check --window 0
  kill_agent
  exits 0 gpuvet check --window 0
  is "$(own_calls)" 3
  exits 0 gpuvet pause
  exits 0 gpuvet resume
  exits 3 gpuvet silence
}

test_without_the_token_only_metrics_and_health_answer() {
  machine b300-degraded
  start_agent --dcgm-metrics Hostname
  soon report_has 'any(.findings[]; .rule == "numa.cpu")'
  for path in report events status 'series?signal=power' signals openapi.json; do
    answers 401 "/api/v1/$path"
    answers 401 "/api/v1/$path" -H 'Authorization: Bearer 0123456789abcdef'
    answers 200 "/api/v1/$path" -H "Authorization: Bearer $(<state/agent/token)"
  done
  answers 401 /
  answers 401 /local/status
  answers 404 /local/pause?seconds=9 -X POST -H "Authorization: Bearer $(<state/agent/token)"
  answers 401 /metrics/../api/v1/report --path-as-is
  answers 405 /metrics -X POST
  answers 431 /metrics -H "X: $(printf '%020000d' 0)"
  curl -sS "$url/metrics" "$url/healthz" >open
  not grep -Eq 'python|pretrain|PID' open
}

test_bad_parameters_are_named() {
  machine h100
  start_agent
  says 'since must be' api 'events?since=yesterdy'
  says 'there are: since until limit' api 'events?snce=1h'
  says 'signal must be' api 'series?signal=../../etc'
  says 'not recording' api 'report?at=3d'
  holds '.series | length == 18' api 'series?scope=link&signal=tx&device=2'
}

test_an_ordinary_user_gets_root_evidence_and_nothing_of_others() {
  ((EUID == 0)) || skip 'it takes root to be another user'
  machine h100 'process.all.uid = 1000
    process.rank0.cpus = "60-63"
    pci.gpu2-port.acs = 0x1d
    fault.xids = { start = "demand", gpu.4.recovery_action = 1, log = [
      "NVRM: Xid (PCI:{gpu1.xid}): 31, pid={rank1.pid}, name=secretname, MMU Fault",
      "NVRM: Xid (PCI:{gpu4.xid}): 119, pid={rank4.pid}, name=secretname, Timeout waiting for RPC from GSP" ] }'
  start_agent
  fault xids start
  soon recorded job 1
  soon history_has 'any(.rule == "numa.cpu")'
  gpuvet ack numa.cpu
  holds '.findings | map(.rule) | contains(["gpu.xid", "pcie.acs", "numa.cpu", "workload.fault"])' as_user 1000 check --json
  holds '.findings | map(.rule) | contains(["gpu.xid", "pcie.acs"])' as_user 2000 check --json
  for command in 'check --json' 'check -v' 'check --at now --json' 'history -v' 'history --json' baseline status ack; do
    # shellcheck disable=SC2086
    as_user 2000 $command >>seen 2>&1 || true
  done
  grep -q 'Xid 119 on GPU 4' seen
  not grep -E 'secretname|train\.py|python|48213|PID [0-9]' seen
  for command in pause resume silence 'ack gpu.xid' 'baseline --forget'; do
    # shellcheck disable=SC2086
    exits 3 as_user 1000 $command
    grep -q 'only root and' output
  done
  stop_agent
  says 'is private' as_user 2000 history
}

test_an_agent_without_root_hears_of_xids_from_nvml() {
  machine no-root 'fault.xid = { start = "demand", gpu.1.xid = 79, gpu.1.lost = true }'
  start_agent
  fault xid start
  soon metric_is 'gpuvet_xid_events_total.*xid="79"' 1
  metric_is 'gpuvet_source_success{source="kernel-log"' 0
}

test_state_is_private_and_has_one_agent() {
  machine h100
  umask 0
  start_agent
  is "$(find state/agent -perm /077)" ''
  is "$(stat -c %a state)" 755
  exits 3 gpuvet agent --listen none
  grep -q 'another agent is using it' output
  exits 3 gpuvet agent --state second --listen "${url#http://}"
  grep -q 'cannot listen' output
  says 'from the agent' gpuvet check
}

test_tls_and_a_token_of_ones_own() {
  machine h100
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=node \
    -addext subjectAltName=IP:127.0.0.1 2>/dev/null
  printf '\xef\xbb\xbfa-token-of-our-own\r\n' >token
  start_agent --tls-cert cert --tls-key key --token-file token
  [[ $url == https:* ]]
  answers 200 /api/v1/report --cacert cert -H 'Authorization: Bearer a-token-of-our-own'
  not curl -fs -m 5 "http:${url#https:}/metrics"
}

test_settings_come_from_the_file_variables_and_flags() {
  machine h100
  printf '[agent]\ndcgm_metrics = "Hostname"\nbudget = 50\nwebhook = []\n' >empty.toml
  start_agent
  metrics >scrape
  grep -q 'Hostname=' scrape
  stop_agent
  GPUVET_DCGM_METRICS=hostname start_agent
  metrics >scrape
  grep -q 'hostname=' scrape
  GPUVET_DCGM_METRICS=hostname says '--dcgm-metrics: it must be' gpuvet agent --dcgm-metrics host
}

test_bad_settings_are_refused_with_their_place() {
  printf '[agent]\nlisen = ":1"\n' >a.toml
  says 'a.toml:2: there is no setting of the agent "lisen"; the nearest is "listen"' gpuvet agent --config a.toml
  printf '\n[agent]\nclear_after = 300\n' >a.toml
  says 'a.toml:3: clear_after: "300" is not a time with a unit' gpuvet agent --config a.toml
  printf 'listen = ":1"\n' >a.toml
  says 'belongs under a line [agent]' gpuvet agent --config a.toml
  GPUVET_WEBHOOK=hooks/secret says 'GPUVET_WEBHOOK: ' gpuvet agent
  says 'go together' gpuvet agent --tls-key key
  echo short >token
  says 'at least 16' gpuvet agent --token-file token
  says 'is not a time like 03:12' gpuvet history --since 5
  says 'there is no history' gpuvet history
  says 'in the future' gpuvet check --at 2999-01-01
  says 'at most 7d' gpuvet pause --for 8d
}
