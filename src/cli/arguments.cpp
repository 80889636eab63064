// The only file that includes CLI11, which is slow to compile.

#include "cli/arguments.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "cli/server_settings.hpp"

namespace gpuvet::cli {
namespace {

constexpr const char* overview = R"(Examples:
  gpuvet check                      Diagnose this node; with sudo it sees more
  gpuvet topo                       Draw the interconnect with its health
  dmesg -T | gpuvet explain -       Diagnose saved or pasted output
  sudo gpuvet bundle                Pack the evidence for a provider
  sudo gpuvet agent                 Watch this node, with history and metrics
  gpuvet hub                        Watch a fleet, in a browser
  gpuvet check --help               One command's options and examples

Settings also have variables, such as GPUVET_WINDOW for --window.
Exit status: 0 nothing to act on, 1 warning, 2 critical, 3 cannot tell.)";

constexpr const char* check_examples = R"(Examples:
  sudo gpuvet check                 Also read the kernel log and ACS
  gpuvet check --window 60          Catch errors that come only now and then
  gpuvet check --at 03:12           A past moment, from the agent's history
  gpuvet check --expect-gpus 8 --json | jq -r .summary
  gpuvet check --hosts hosts.txt    Many nodes, through your ssh
  sinfo -h -o %N | gpuvet check --hosts - --remote-program 'sudo -n gpuvet')";

constexpr const char* topo_examples = R"(Examples:
  gpuvet topo
  nvidia-smi topo -m | gpuvet topo -
  gpuvet topo node.json
  gpuvet topo --format nccl-xml host.json > topo.xml    For NCCL_TOPO_FILE)";

constexpr const char* explain_examples =
    R"(It recognises these by content, in any mix, also compressed or in an archive:
  GPUs  nvidia-smi (table, -q, -x, -L, --query-gpu, topo, nvlink, dmon, errors),
        nvidia-bug-report, Fabric Manager, dcgmi diag, dcgm-exporter, snapshots
  Host  kernel logs, lspci, lscpu, numactl -H, hwloc XML, a copy of /sys,
        /proc/cmdline, lsmod, ulimit, df, env, nccl.conf, ibstat and its kin
  Jobs  NCCL's log, topology and graph, nccl-tests, nvbandwidth,
        p2pBandwidthLatencyTest, PyTorch's watchdog, CUDA's errors

Examples:
  gpuvet explain nvidia-bug-report.log.gz job.log topo.txt
  journalctl -k | gpuvet explain -
  pdsh -w 'gpu-[01-18]' cat /proc/cmdline | gpuvet explain -
  gpuvet explain --baseline last-week.json today.json)";

constexpr const char* snapshot_examples = R"(Examples:
  sudo gpuvet snapshot -o node.json
  gpuvet snapshot --redact -o node.json
  ssh gpu-07 gpuvet snapshot | gpuvet explain -)";

constexpr const char* bundle_examples =
    R"(It packs a snapshot, the report, logs, the output of NVIDIA's tools and your
own files, with a summary in plain text. Passwords, tokens and keys are removed.

Examples:
  sudo gpuvet bundle
  sudo gpuvet bundle --redact -o ticket-4711.tar.gz slurm-812.out nccl-logs/
  sudo gpuvet bundle --dcgm-diag 3 --ibdiagnet    On a drained node
  gpuvet bundle --only-paths --redact logs/       Away from the node)";

constexpr const char* rules_examples = R"(Examples:
  gpuvet rules
  gpuvet rules nvlink.errors)";

constexpr const char* ack_examples =
    R"(An acknowledged finding stays listed, and no longer counts in the verdict.
It counts again when it spreads, grows worse or happens again.

Examples:
  gpuvet ack 3fa1c2 --note "ticket 4711"
  gpuvet ack pcie.acs --for 30d
  gpuvet ack --undo pcie.acs
  gpuvet ack                        List what is acknowledged)";

constexpr const char* agent_examples =
    R"(It samples every second, keeps a history, and serves /metrics, /healthz and an
API. While it runs, gpuvet check answers from it.

Examples:
  sudo gpuvet agent
  sudo gpuvet agent --listen :9747 --alertmanager http://alerts:9093
  sudo gpuvet agent --listen :9400 --dcgm-metrics Hostname    As dcgm-exporter
  sudo gpuvet agent --hub https://hub:9748 --join-token-file join-token
  sudo gpuvet agent --otlp http://collector:4318)";

constexpr const char* hub_examples =
    R"(Its first start makes the tokens, and prints a link that signs in once.

Examples:
  gpuvet hub
  gpuvet hub --listen :9748 --tls-cert hub.pem --tls-key hub.key
  gpuvet hub --url https://gpus.example.org --behind-proxy
  gpuvet hub --store http://clickhouse:8123/gpuvet --site east)";

constexpr const char* link_examples = R"(A link works once, within an hour.

Examples:
  sudo gpuvet link
  sudo gpuvet link --reader --name sam)";

constexpr const char* token_examples = R"(Examples:
  sudo gpuvet token
  sudo gpuvet token --create grafana --role reader
  sudo gpuvet token --revoke grafana
  sudo gpuvet token --remove node:gpu-014    Retired, or installed afresh)";

constexpr const char* history_examples = R"(Examples:
  gpuvet history --since 2h
  sudo gpuvet history --since 03:00 --until 03:30 --verbose
  gpuvet history --since 30d --json | jq '.events[] | select(.code == 79)')";

constexpr const char* pause_examples =
    R"(The agent ends its NVML child, and reports the GPUs as unknown meanwhile.

Examples:
  sudo gpuvet pause && sudo nvidia-smi --gpu-reset; sudo gpuvet resume
  sudo gpuvet pause --for 2h        For a driver upgrade)";

constexpr const char* silence_examples = R"(Findings are still recorded. A silence lasts through a reboot.

Examples:
  sudo gpuvet silence --for 4h --note "recabling"
  sudo gpuvet silence net.port-down net.flapping
  sudo gpuvet silence --undo)";

constexpr const char* baseline_examples = R"(Examples:
  gpuvet baseline >healthy.json
  sudo gpuvet baseline --forget     After removing a GPU or a cable for good)";

present::Style terminal_style(const std::string& colour, bool verbose) {
  constexpr size_t widest_prose = 160;
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value ? value : "");
  };
  const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  winsize size{};
  if (terminal) ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {.colour = colour == "always" ||
                    (colour == "auto" && terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb"),
          .width = std::min<size_t>(size.ws_col, widest_prose),
          .verbose = verbose};
}

class Arguments {
 public:
  Arguments() {
    app_.set_version_flag("--version", "gpuvet " GPUVET_VERSION);
    app_.require_subcommand(0, 1);

    add_check();
    add_topo();
    reported(
        judging(command("explain", "Diagnose saved output", explain_examples, [&] { return diagnose(View::report); })))
        ->add_option("path", paths_, "Files, folders or archives; - is standard input")
        ->required();
    add_snapshot();
    add_bundle();
    shown(judging(command("rules", "Say what a rule means, with its thresholds", rules_examples, [&] {
      return rules_command(name_, settle(choices_), output());
    })))->add_option("id", name_, "A rule; all of them if left out");

    CLI::App* ack = live(judging(command("ack", "Acknowledge a finding", ack_examples, [&] {
      return ack_command(request_lasting("7d"), settle(choices_), output());
    })));
    CLI::Option* ids = ack->add_option("id", ack_.ids, "A finding's id, or a rule for all its findings");
    ack->add_option("--note", ack_.note, "Why, for whoever sees it next")->needs(ids);
    lasting(ack, "7d");
    ack->add_flag("--undo", ack_.undo, "Withdraw the acknowledgement")->needs(ids);
    add_agent();
    add_controls();
    add_hub();

    app_.footer(overview);
  }

  Exit run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      std::cout.flush();
      return nothing_to_do;
    } catch (const CLI::ParseError& error) {
      throw UsageError(std::string(error.what()) + "; see gpuvet --help");
    }
    if (!app_.get_subcommands().empty()) return actions_.at(app_.get_subcommands().front())();
    print(app_.help());
    return cannot_tell;
  }

 private:
  void add_check() {
    CLI::App* check = reported(live(judging(command("check", "Diagnose this node now", check_examples, [&] {
      return host_file_ ? hosts_command(*host_file_, settle(choices_), output()) : diagnose(View::report);
    }))));
    CLI::Option* hosts = check->add_option("--hosts", host_file_, "Diagnose the hosts listed here instead; - is stdin")
                             ->type_name("FILE")
                             ->excludes(past(check));
    check->add_option("--remote-program", choices_.remote_program, "How to run gpuvet on them (gpuvet)")
        ->type_name("PATH")
        ->needs(hosts);
    check->add_option("--timeout", choices_.timeout, "Time for each host, beyond the window (60)")
        ->type_name("SECONDS")
        ->needs(hosts);
  }

  void add_topo() {
    CLI::App* topo =
        reported(live(judging(command("topo", "Draw the interconnect matrix with its health", topo_examples, [&] {
          return format_ == "nccl-xml" ? nccl_xml_command(paths_, settle(choices_)) : diagnose(View::topology);
        }))));
    CLI::Option* at = past(topo);
    topo->add_option("path", paths_, "Saved output to draw instead; - is stdin")->excludes(at);
    topo->add_option("--format", format_, "matrix, or nccl-xml for NCCL_TOPO_FILE")
        ->check(CLI::IsMember({"matrix", "nccl-xml"}).description(""))
        ->type_name("NAME")
        ->excludes("--json")
        ->excludes("--html")
        ->excludes(at);
  }

  void add_snapshot() {
    redacting(live(command("snapshot", "Save this node's evidence", snapshot_examples,
                           [&] { return snapshot_command(name_, redact_, settle(choices_)); })),
              redact_)
        ->add_option("-o,--output", name_, "The file to write, instead of standard output")
        ->type_name("FILE");
  }

  void add_bundle() {
    CLI::App* bundle =
        redacting(live(judging(command("bundle", "Pack the evidence for a provider or vendor", bundle_examples,
                                       [&] { return bundle_command(bundle_, settle(choices_)); }))),
                  bundle_.redact);
    CLI::Option* paths = bundle->add_option("path", bundle_.paths, "Your own files, folders or archives; - is stdin");
    bundle->add_option("-o,--output", bundle_.output, "The file to write (gpuvet-HOST-TIME.tar.gz)")->type_name("FILE");
    CLI::Option* only = bundle->add_flag("--only-paths", bundle_.only_paths, "Leave this machine out")->needs(paths);
    bundle->add_option("--dcgm-diag", bundle_.dcgm_level, "Run dcgmi diag at level 1 to 4; it loads the GPUs")
        ->check(CLI::Range(1, 4).description(""))
        ->type_name("LEVEL")
        ->excludes(only);
    bundle->add_flag("--ibdiagnet", bundle_.sweep_fabric, "Run ibdiagnet; it sweeps the whole fabric")->excludes(only);
    bundle->add_option("--timeout", choices_.timeout, "Time for each tool, instead of its own")->type_name("SECONDS");
  }

  void add_agent() {
    CLI::App* agent = stateful(
        judging(command("agent", "Watch this node", agent_examples, [&] { return agent_command(settle(choices_)); })));
    rooted(agent);
    add_settings(agent);
    CLI::App* history = shown(stateful(command("history", "List what the agent has recorded", history_examples,
                                               [&] { return history_command(history_, settle(choices_), output()); })));
    history->add_option("--since", history_.since, "A time such as 03:12, a date, or 2h for ago (1d)")
        ->type_name("TIME");
    history->add_option("--until", history_.until, "The same (now)")->type_name("TIME");
    history->add_option("--limit", history_.limit, "The most entries to show (1000)")
        ->check(CLI::Range(size_t{1}, most_entries).description(""))
        ->type_name("N");
    shown(stateful(command("status", "Show how the agent and its sources are doing", "Examples:\n  gpuvet status",
                           [&] { return status_command(settle(choices_), output()); })));
  }

  void add_settings(CLI::App* server) {
    for (const ServerSetting& setting : server_settings(server->get_name())) {
      const std::string flag = fmt::format("--{}", setting.name), help(setting.help);
      std::vector<std::string>& values = choices_.server[setting.name];
      setting.type.empty()
          ? server->add_flag_callback(
                flag, [&values] { values = {"true"}; }, help)
          : server->add_option(flag, values, help)->allow_extra_args(false)->type_name(std::string(setting.type));
    }
  }

  void add_hub() {
    add_settings(stateful(tuned(command("hub", "Watch a fleet of agents, and show it in a browser", hub_examples,
                                        [&] { return hub_command(settle(choices_)); }))));
    CLI::App* link =
        stateful(command("link", "Print a link that signs a browser in to the hub or the agent", link_examples, [&] {
          token_.role = reader_ ? "reader" : "operator";
          return link_command(token_, settle(choices_));
        }));
    link->add_flag("--reader", reader_, "It cannot acknowledge or silence");
    link->add_option("--name", token_.name, "Whom it is for (you)")->type_name("NAME");
    link->add_flag("--agent", token_.of_agent, "To the agent, where a hub runs too");
    CLI::App* token = stateful(command("token", "List, make and revoke the hub's tokens", token_examples,
                                       [&] { return token_command(token_, settle(choices_), output()); }));
    CLI::Option* create =
        token->add_option("--create", token_.name, "Print a new token of this name")->type_name("NAME");
    token->add_option("--role", token_.role, "reader, operator or join (reader)")->type_name("ROLE")->needs(create);
    CLI::Option* revoke = token->add_option("--revoke", token_.revoke, "End it and its sessions, and bar the name")
                              ->type_name("NAME")
                              ->excludes(create);
    token->add_option("--remove", token_.remove, "The same, but free the name; a node leaves the fleet")
        ->type_name("NAME")
        ->excludes(create)
        ->excludes(revoke);
  }

  void add_controls() {
    lasting(stateful(command(
                "pause", "Make the agent let go of the GPUs, for a reset or an upgrade", pause_examples,
                [&] { return pause_command(request_lasting("30m", longest_pause).seconds, settle(choices_)); })),
            "30m");
    stateful(command("resume", "End a pause", "Examples:\n  sudo gpuvet resume",
                     [&] { return pause_command({}, settle(choices_)); }));
    CLI::App* silence = stateful(command("silence", "Hold back the agent's alerts during maintenance", silence_examples,
                                         [&] { return silence_command(request_lasting("1h"), settle(choices_)); }));
    CLI::Option* rules = silence->add_option("rule", ack_.ids, "Only these rules");
    silence->add_option("--note", ack_.note, "Why, for whoever sees it next");
    lasting(silence, "1h");
    silence->add_flag("--undo", ack_.undo, "End the silence")->excludes(rules);
    stateful(command("baseline", "Print the healthy shape that the agent has learned", baseline_examples, [&] {
      return baseline_command(ack_.undo, settle(choices_));
    }))->add_flag("--forget", ack_.undo, "Drop it, so that it is learned afresh");
  }

  CLI::App* command(const char* name, const char* summary, const char* examples, std::function<Exit()> action) {
    CLI::App* added = app_.add_subcommand(name, summary)->footer(examples);
    added->add_option("--config", choices_.config, "Settings file (/etc/gpuvet/config.toml)")->type_name("FILE");
    actions_[added] = std::move(action);
    return added;
  }

  CLI::App* live(CLI::App* to) {
    to->add_option("--window", choices_.window, "Time between two samples (1); 0 takes one")->type_name("SECONDS");
    rooted(to);
    return stateful(to);
  }

  void rooted(CLI::App* to) {
    to->add_option("--root", choices_.root, "Where the host's /sys, /proc and /dev are")->type_name("DIR");
  }

  CLI::App* stateful(CLI::App* to) {
    to->add_option("--state", choices_.state, "Where the agent and acknowledgements are kept")->type_name("DIR");
    return to;
  }

  CLI::Option* past(CLI::App* to) {
    return to->add_option("--at", at_, "A past moment, such as 03:12, from the agent")
        ->type_name("TIME")
        ->excludes("--root")
        ->excludes("--window");
  }

  void lasting(CLI::App* to, const std::string& usual) {
    to->add_option("--for", lasts_, "How long, in m, h or d (" + usual + ")")->type_name("TIME");
  }

  AckRequest request_lasting(const char* usual, double most = 1e9) const {
    AckRequest request = ack_;
    try {
      request.seconds = duration(lasts_.value_or(usual), 1, most);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("--for: {}", error.what()));
    }
    return request;
  }

  CLI::App* judging(CLI::App* to) {
    to->add_option("--baseline", choices_.baseline, "An earlier snapshot or other output to compare with")
        ->type_name("PATH");
    to->add_option("--expect-gpus", choices_.expect_gpus, "How many GPUs the node should have")->type_name("N");
    return tuned(to);
  }

  CLI::App* tuned(CLI::App* to) {
    to->add_option("--disable", choices_.disable, "Rules to switch off, with commas between")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("RULE");
    to->add_option("--threshold", choices_.thresholds, "Thresholds to change; see gpuvet rules ID")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("ID=VALUE");
    return to;
  }

  CLI::App* shown(CLI::App* to) {
    to->add_flag("--json", json_, "Print JSON");
    to->add_flag("-v,--verbose", verbose_, "Print all evidence and every rule's result");
    to->add_option("--color", colour_, "auto, always or never")
        ->check(CLI::IsMember({"auto", "always", "never"}).description(""))
        ->type_name("WHEN");
    return to;
  }

  CLI::App* reported(CLI::App* to) {
    shown(to)->add_option("--html", html_, "Also write the report as a web page, in one file")->type_name("FILE");
    return to;
  }

  static CLI::App* redacting(CLI::App* to, bool& redact) {
    to->add_flag("--redact", redact, "Replace host names, addresses, users and serial numbers");
    return to;
  }

  Output output() const { return {json_, terminal_style(colour_, verbose_), html_}; }
  Exit diagnose(View view) const {
    return at_ ? past_command(view, *at_, settle(choices_), output())
               : diagnose_command(view, paths_, settle(choices_), output());
  }

  CLI::App app_{"Is a slow GPU job down to hardware, configuration, placement or code?", "gpuvet"};
  std::map<const CLI::App*, std::function<Exit()>> actions_;
  Choices choices_;
  AckRequest ack_;
  BundleRequest bundle_;
  HistoryRequest history_;
  TokenRequest token_;
  std::optional<std::string> host_file_, at_, lasts_, html_;
  std::vector<std::string> paths_;
  std::string name_, format_, colour_ = "auto";
  bool json_ = false, verbose_ = false, redact_ = false, reader_ = false;
};

}  // namespace

Exit run(int argc, char** argv) { return Arguments().run(argc, argv); }

}  // namespace gpuvet::cli
