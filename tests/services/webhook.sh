# shellcheck shell=bash
# What a webhook's receiver gets.

# shellcheck source=tests/services/common.sh
source "${top:?}/tests/services/common.sh"

# told STATUS...: all that has come, which was of one incident.
told() { received "(map(.status) | join(\" \") == \"$*\") and (unique_by(.id) | length == 1)"; }

# A message whose reply the agent has not yet seen may rightly come again.
kill_and_restart() {
  after_seconds 1
  kill_agent
  start_agent --webhook "$receiver/hook"
}

fire() {
  machine h100 "$faults"
  start_receiver "$1"
  start_agent --webhook "$receiver/hook"
  fault link start
  soon told firing
}

test_firing_and_resolved_once() {
  fire json
  holds '.path == "/hook" and .headers["content-type"] == "application/json"' cat received
  received '.[0] | .schema == 1 and .rule == "nvlink.down" and .node == "sim-node" and .jobs == ["Slurm job 48213"] and
    .fix.steps != [] and (.text | contains("GPU 2"))'
  fault link stop
  soon told firing resolved
  after_seconds 1
  stop_agent
  told firing resolved
}

test_firing_once_across_a_kill() {
  fire json
  kill_and_restart
  after_seconds 3
  told firing
  fault link stop
  soon told firing resolved
}

test_resolved_once_across_kills() {
  fire json
  after_seconds 1
  kill_agent
  fault link stop
  start_agent --webhook "$receiver/hook"
  soon told firing resolved
  kill_and_restart
  after_seconds 1
  stop_agent
  told firing resolved
}

# An agent that waited for the reply would have timed out, and then posted again.
test_mute_receiver_delays_nothing() {
  fire mute
  fault xid start
  soon report_has '.findings | any(.rule == "gpu.xid")'
  received 'map(select(.rule == "nvlink.down")) | length == 1'
  stop_agent
  not grep 'timed out' agent.log
}
