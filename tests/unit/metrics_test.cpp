#include "present/metrics.hpp"

#include <gmock/gmock.h>

#include <set>

#include "support/watched_node.hpp"

namespace gpuvet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct Series {
  std::string name, labels, value;
};

std::vector<Series> parse(const std::string& text) {
  std::vector<Series> all;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with('#')) continue;
    const size_t labels = line.find_first_of("{ "), value = line.rfind(' ');
    all.push_back({std::string(line.substr(0, labels)), std::string(line.substr(labels, value - labels)),
                   std::string(line.substr(value + 1))});
  }
  return all;
}

// "name{a,b}" for each name and set of labels.
std::set<std::string> shapes(const std::string& text) {
  std::set<std::string> all;
  for (const Series& series : parse(text)) {
    std::vector<std::string> labels;
    for (const std::string_view label : split(after(series.labels, "{"), ',')) labels.emplace_back(before(label, "="));
    all.insert(series.name + "{" + join(labels, ",") + "}");
  }
  return all;
}

struct Metrics : testing::Test, WatchedNode {
  virtual std::string text() const { return present::metrics_text(report, status); }

  std::vector<std::string> column(std::string_view name, std::string Series::* part) const {
    std::vector<std::string> found;
    for (const Series& series : parse(text())) {
      if (series.name == name) found.push_back(series.*part);
    }
    return found;
  }
  std::vector<std::string> values(std::string_view name) const { return column(name, &Series::value); }
  std::vector<std::string> labels(std::string_view name) const { return column(name, &Series::labels); }

  void wire_directly(size_t link, size_t a, size_t b) {
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      node.gpus[from].links[link].remote = Remote::gpu;
      node.gpus[from].links[link].remote_pci = node.gpus[to].pci;
    }
  }
};

// Dashboards and alert rules depend on these. docs/signals.md pins the name of each signal.
TEST_F(Metrics, NamesAndLabelsAreAnApi) {
  wire_directly(0, 0, 1);
  add_finding(Severity::warning, 1).subjects.push_back({.title = "mlx5_0"});
  report.coverage = {{.rule = "pcie.acs"}};
  status.sources = {{.name = "nvml", .age = 0.5}};
  status.xids = {{*node.gpus[1].pci, 79, 1, 1700000100}};

  std::set<std::string> expected{"gpuvet_agent_info{version}",
                                 "gpuvet_agent_paused{}",
                                 "gpuvet_agent_silenced{}",
                                 "gpuvet_agent_stalled{}",
                                 "gpuvet_agent_start_time_seconds{}",
                                 "gpuvet_finding{rule,severity,layer,id,incident,gpus,subjects,page,state}",
                                 "gpuvet_gpu_health{gpu,uuid}",
                                 "gpuvet_gpu_info{gpu,uuid,pci,model,serial,vbios,module}",
                                 "gpuvet_gpu_up{gpu,uuid}",
                                 "gpuvet_gpu_xids_total{gpu,uuid}",
                                 "gpuvet_link_info{gpu,uuid,link,peer}",
                                 "gpuvet_link_info{gpu,uuid,link,peer,peer_pci,peer_gpu}",
                                 "gpuvet_node_driver_gpus{}",
                                 "gpuvet_node_info{node,product,kernel,driver,cuda}",
                                 "gpuvet_node_pci_gpus{}",
                                 "gpuvet_pair_errors_total{gpu_a,gpu_b,via}",
                                 "gpuvet_pair_health{gpu_a,gpu_b}",
                                 "gpuvet_pair_nvlinks{gpu_a,gpu_b}",
                                 "gpuvet_pair_recoveries_total{gpu_a,gpu_b,via}",
                                 "gpuvet_pair_traffic_bytes_total{gpu_a,gpu_b,via}",
                                 "gpuvet_port_info{adapter,port,pci,interface,link_layer,board,firmware}",
                                 "gpuvet_rule_coverage{rule,state}",
                                 "gpuvet_source_age_seconds{source}",
                                 "gpuvet_source_duration_seconds{source}",
                                 "gpuvet_source_interval_seconds{source}",
                                 "gpuvet_source_success{source}",
                                 "gpuvet_verdict{verdict}",
                                 "gpuvet_xid_events_total{gpu,uuid,pci,xid}",
                                 "gpuvet_xid_last_seen_timestamp_seconds{gpu,uuid,pci,xid}"};
  for (const auto& [scope, labels] : {std::pair(Scope::gpu, "{gpu,uuid}"), std::pair(Scope::link, "{gpu,uuid,link}"),
                                      std::pair(Scope::pci, "{pci,role}"), std::pair(Scope::port, "{adapter,port}")}) {
    for (const Signal& signal : signals_of(scope)) {
      EXPECT_TRUE(expected.insert(present::metric_name(scope, signal) + labels).second) << signal.id;
    }
  }
  EXPECT_THAT(shapes(text()), testing::ContainerEq(expected));
}

TEST_F(Metrics, SignalsAreInBaseUnits) {
  gpu(0)["utilization"] = 57;
  gpu(0)["sm_clock"] = 1980;
  link(0, 0)["tx"] = 0x1p63;
  link(0, 0)["raw_ber"] = 15e-255;
  node.ports[0].signals.samples[0]["rate"] = 400;
  EXPECT_THAT(values("gpuvet_gpu_utilization_ratio"), ElementsAre("0.57", "0.01"));
  EXPECT_THAT(values("gpuvet_gpu_sm_clock_hertz"), ElementsAre("1980000000", "1000000"));
  EXPECT_THAT(values("gpuvet_link_tx_bytes_total"), ElementsAre("9223372036854775808", "1", "1", "1"));
  EXPECT_THAT(values("gpuvet_link_raw_ber_ratio"), ElementsAre("1.5e-254", "1", "1", "1"));
  EXPECT_THAT(values("gpuvet_pci_speed_transfers_per_second"), ElementsAre("1000000000", "1000000000"));
  EXPECT_THAT(values("gpuvet_port_rate_bytes_per_second"), ElementsAre("50000000000"));
  EXPECT_THAT(values("gpuvet_port_lanes"), ElementsAre("1"));
  EXPECT_THAT(values("gpuvet_port_phy_bit_total"), ElementsAre("1"));
}

TEST_F(Metrics, WhatIsNotMeasuredHasNoSeries) {
  gpu(0)["power"] = State::failed;
  gpu(1)["power"] = State::unsupported;
  node.seen.pci = State::denied;
  EXPECT_THAT(text(), Not(HasSubstr("gpuvet_gpu_power_watts")));
  EXPECT_THAT(values("gpuvet_node_pci_gpus"), IsEmpty());
}

TEST_F(Metrics, ALostGpuIsDown) {
  node.gpus[1] = {.index = 1, .pci = node.gpus[1].pci, .access = Access::lost};
  node.pci.devices[1].off_the_bus = true;
  EXPECT_THAT(values("gpuvet_gpu_up"), ElementsAre("1", "0"));
  EXPECT_THAT(values("gpuvet_gpu_health"), ElementsAre("0", "1"));
  EXPECT_THAT(values("gpuvet_node_pci_gpus"), ElementsAre("1"));
  EXPECT_THAT(values("gpuvet_pair_traffic_bytes_total"), IsEmpty());
  add_finding(Severity::critical, 1);
  EXPECT_THAT(values("gpuvet_gpu_health"), ElementsAre("0", "3"));
}

TEST_F(Metrics, APausedAgentCallsNoGpuDown) {
  status.paused_until = 1700000600;
  for (Gpu& each : node.gpus) each.signals = {};
  EXPECT_THAT(values("gpuvet_agent_paused"), ElementsAre("1"));
  EXPECT_THAT(values("gpuvet_gpu_up"), IsEmpty());
}

TEST_F(Metrics, APairSumsItsOwnLinksOrThoseOfItsGpus) {
  link(0, 0)["tx"] = 100;
  link(1, 1)["tx"] = 20;
  EXPECT_THAT(values("gpuvet_pair_traffic_bytes_total"), ElementsAre("122"));
  EXPECT_THAT(labels("gpuvet_pair_traffic_bytes_total"), ElementsAre(R"({gpu_a="0",gpu_b="1",via="nvswitch"})"));
  wire_directly(0, 0, 1);
  EXPECT_THAT(values("gpuvet_pair_traffic_bytes_total"), ElementsAre("101"));
  EXPECT_THAT(labels("gpuvet_pair_recoveries_total"), ElementsAre(HasSubstr(R"(via="direct")")));
  node.gpus[1].links[0] = {};
  EXPECT_THAT(values("gpuvet_pair_traffic_bytes_total"), IsEmpty());
}

TEST_F(Metrics, APairTotalIsAbsentWhileAPartIsUnread) {
  for (const size_t each : {0, 1}) link(0, each)["symbol_errors"] = State::unsupported;
  EXPECT_THAT(values("gpuvet_pair_errors_total"), ElementsAre("38"));

  for (const size_t each : {0, 1}) link(0, each)["replays"] = State::failed;
  EXPECT_THAT(values("gpuvet_pair_errors_total"), IsEmpty());
  EXPECT_THAT(values("gpuvet_pair_recoveries_total"), ElementsAre("4"));

  link(1, 1)["recoveries"] = State::unsupported;
  EXPECT_THAT(values("gpuvet_pair_recoveries_total"), IsEmpty());

  node.gpus[1].links[1] = {};
  EXPECT_THAT(values("gpuvet_pair_traffic_bytes_total"), IsEmpty());
}

TEST_F(Metrics, AnUnwiredLinkHoldsBackNoTotal) {
  node.gpus[1].links[1].remote = Remote::unknown;
  link(1, 1).readings.fill(State::unsupported);
  link(1, 1)["state"] = 0;
  EXPECT_THAT(values("gpuvet_pair_traffic_bytes_total"), ElementsAre("3"));
}

TEST_F(Metrics, FindingsNameNoProcessAndNeverRepeat) {
  for (const std::string process : {"secret.py", "private.py"}) {
    Finding& finding = add_finding(Severity::warning, 1);
    finding.title = process;
    finding.evidence = {process};
    finding.life = {.jobs = {process}};
    finding.subjects.push_back({.title = process, .personal = true});
    finding.subjects.push_back({.title = "GPU 0", .gpu = 0});
  }
  EXPECT_THAT(labels("gpuvet_finding"),
              ElementsAre(R"({rule="nvlink.errors",severity="warning",layer="hardware",id="a1b2c3",)"
                          R"(incident="a1b2c3",gpus="0,1",page="false",state="open"})"));
  EXPECT_THAT(text(), Not(HasSubstr(".py")));
}

TEST_F(Metrics, AFindingHasOneState) {
  Finding& finding = add_finding(Severity::warning, 1);
  finding.life = {.clearing = true};
  EXPECT_THAT(text(), HasSubstr(R"(state="clearing")"));
  finding.life->silenced = true;
  EXPECT_THAT(text(), HasSubstr(R"(state="silenced")"));
  finding.acknowledged.emplace();
  EXPECT_THAT(text(), HasSubstr(R"(state="acknowledged")"));
}

TEST_F(Metrics, XidsCountFromZeroAndOutlastAStall) {
  EXPECT_THAT(values("gpuvet_gpu_xids_total"), ElementsAre("0", "0"));
  status.xids = {{*node.gpus[1].pci, 79, 1, 10}, {*node.gpus[1].pci, 31, 2, 20.5}, {{0, 0x99}, 79, 1, 30}};
  status.stalled = true;
  EXPECT_THAT(values("gpuvet_gpu_xids_total"), ElementsAre("0", "3"));
  EXPECT_THAT(values("gpuvet_xid_last_seen_timestamp_seconds"), ElementsAre("10", "20.5", "30"));
  for (const Series& series : parse(text())) {
    EXPECT_TRUE(series.name.starts_with("gpuvet_agent_") || contains(series.name, "_xid")) << series.name;
  }
}

TEST_F(Metrics, LabelValuesAreEscapedAndValid) {
  node.gpus[0].model = "a\"b\\c\nd\xff\u00e9";
  EXPECT_THAT(text(), HasSubstr("model=\"a\\\"b\\\\c d?\u00e9\""));
}

struct DcgmMetrics : Metrics {
  std::string text() const override { return present::dcgm_metrics_text(report, status, "Hostname"); }
};

TEST_F(DcgmMetrics, HaveTheExportersLabelsAndUnits) {
  gpu(0)["memory_total"] = 80.0 * (1 << 30);
  gpu(0)["memory_used"] = 1.5 * (1 << 20);
  gpu(0)["tensor_activity"] = 57;
  EXPECT_EQ(labels("DCGM_FI_DEV_GPU_TEMP").at(0),
            R"({gpu="0",UUID="GPU-00000000-0000-0000-0000-000000000000",pci_bus_id="00000000:1A:00.0",)"
            R"(device="nvidia0",modelName="NVIDIA H100",Hostname="gpu-014",DCGM_FI_DRIVER_VERSION="580.95.05"})");
  EXPECT_THAT(present::dcgm_metrics_text(report, status, "hostname"), HasSubstr(R"(,hostname="gpu-014")"));
  for (const auto& [name, value] : {std::pair("DCGM_FI_DEV_POWER_USAGE", "1"),
                                    {"DCGM_FI_DEV_SM_CLOCK", "1"},
                                    {"DCGM_FI_DEV_GPU_UTIL", "1"},
                                    {"DCGM_FI_DEV_FB_USED", "1"},
                                    {"DCGM_FI_DEV_FB_FREE", "81918"},
                                    {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "0.57"},
                                    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "1000"},
                                    {"DCGM_FI_DEV_POWER_VIOLATION", "1000000000"},
                                    {"DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", "2"}}) {
    EXPECT_THAT(values(name), ElementsAre(value, testing::_)) << name;
  }
}

TEST_F(DcgmMetrics, TrafficIsARate) {
  const auto add_later = [](auto& window) {
    window.samples.push_back({.time = {Clock::since_boot, 110}});
    window.samples.back().readings.fill(1 + 5e7);
  };
  add_later(node.gpus[0].signals);
  for (NvLink& each : node.gpus[0].links) add_later(each.signals);
  EXPECT_THAT(values("DCGM_FI_PROF_PCIE_TX_BYTES"), ElementsAre("5000000"));
  EXPECT_THAT(values("DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL"), ElementsAre("20"));
}

TEST_F(DcgmMetrics, HaveASeriesForEachJobOnAGpu) {
  const IdSet first = *IdSet::parse("0");
  node.processes = {{.gpus = first, .slurm_job = "7"},
                    {.gpus = first, .slurm_job = "7"},
                    {.gpus = first, .slurm_job = "8"},
                    {.gpus = *IdSet::parse("0-1")}};
  EXPECT_THAT(labels("DCGM_FI_DEV_GPU_UTIL"),
              ElementsAre(HasSubstr(R"(hpc_job="7")"), HasSubstr(R"(hpc_job="8")"), Not(HasSubstr("hpc_job"))));
}

TEST_F(DcgmMetrics, OnlyTheLastXidOutlastsAStall) {
  status.xids = {{*node.gpus[1].pci, 79, 1, 20}, {*node.gpus[1].pci, 31, 2, 10}};
  status.stalled = true;
  EXPECT_THAT(values("DCGM_FI_DEV_XID_ERRORS"), ElementsAre("0", "79"));
  EXPECT_EQ(parse(text()).size(), 2);
}

}  // namespace
}  // namespace gpuvet
