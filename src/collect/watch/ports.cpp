#include "collect/watch/ports.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "collect/messages.hpp"
#include "collect/sources.hpp"
#include "collect/watch/board.hpp"
#include "os/child.hpp"
#include "os/memory.hpp"
#include "wire/wire.hpp"

namespace gpuvet::collect {
namespace {

std::vector<std::string> adapters_of(const os::Directory& root) { return root.list("sys/class/infiniband"); }

// Sends the ports as JSON when they change; then, each time, what the reads cost and a sample of each.
class PortReader {
 public:
  explicit PortReader(const std::string& root) : root_(root) {}

  std::string read(bool with_counters) {
    Packer reply;
    open_ports(reply);
    const double opened = os::now();
    for (Open& open : ports_) {
      const bool was_read = open.sample["state"].known();
      read_port_state(open.files, open.port, open.sample);
      if (was_read && !open.sample["state"].known()) describe_again_ = 0;  // the adapter restarted
    }
    const double states_read = os::now();
    for (Open& open : ports_) {
      if (!with_counters) break;
      open.sample.time = {Clock::since_boot, os::now()};
      read_port_counters(open.files, open.sample);
      open.ethtool.read(open.port, open.sample);
    }
    reply.message([&] {
      reply.put('s');
      reply.put(std::array{states_read - opened, os::now() - states_read});
      for (const Open& open : ports_) reply.put(open.sample);
    });
    return std::move(reply.bytes);
  }

 private:
  struct Open {
    Port port;
    os::Directory files;
    Ethtool ethtool;
    Sample<Scope::port> sample;
  };

  // Describing an adapter may read its flash, so that is done seldom.
  void open_ports(Packer& reply) {
    const std::vector<std::string> names = adapters_of(root_);
    if (names == names_ && os::now() < describe_again_) return;
    names_ = names;
    describe_again_ = os::now() + 600;
    const Node found = find_adapters(root_);
    reply.text_message(wire::encode(found));
    std::vector<Open> earlier = std::exchange(ports_, {});
    for (const Port& port : found.ports) {
      Open& open = ports_.emplace_back(Open{port, files_of(root_, port)});
      open.files.keep_files_open();
      const auto past = std::ranges::find_if(earlier, [&](const Open& other) { return same_port(other.port, port); });
      if (past != earlier.end()) open.sample = past->sample;
    }
  }

  os::Directory root_;
  std::vector<std::string> names_;
  std::vector<Open> ports_;
  double describe_again_ = 0;
};

void post_ports(Board& board, std::vector<Port> ports, State seen) {
  board.post([ports = std::move(ports), seen](Node& node, News&) mutable {
    if (adopt(node.ports, ports, same_port, [](auto&, auto&) {})) node.nics.clear();
    node.seen.ports = seen;
  });
}

// Until the child ends. One that is stuck is waited for and never replaced, so none pile up.
void listen_to_child(Board& board) {
  const os::Child child({os::this_program, std::string(ports_command), board.root});
  std::vector<Port> ports;
  std::string unread;
  for (bool first = true;; first = false, os::sleep_until(board.next_turn(phase::ports))) {
    const bool with_counters = board.take_turn(Feed::port_counters) || first;
    if (!board.take_turn(Feed::port_state) && !with_counters) continue;
    child.send(std::string(1, with_counters ? 1 : 0));
    for (bool answered = false; !answered;) {
      os::wait_for_input(std::array{child.descriptor()}, 60);
      if (!child.receive(unread)) return;
      each_message(unread, [&](std::string_view message) {
        Unpacker from(message);
        if (from.take<char>() == '{') {
          Node found = wire::decode(message);
          board.manages_nvswitches = found.host.manages_nvswitches;
          ports = std::move(found.ports);
          return;
        }
        const auto [state_cost, counters_cost] = from.take<std::array<double, 2>>();
        for (Port& port : ports) port.signals.samples = {from.sample<Scope::port>()};
        board.succeeded(Feed::port_state, state_cost);
        if (with_counters) board.succeeded(Feed::port_counters, counters_cost);
        post_ports(board, ports, State::measured);
        answered = true;
      });
    }
  }
}

}  // namespace

void watch_ports(Board& board) {
  for (const os::Directory root(board.root);; os::sleep_until(os::now() + 2)) {
    if (adapters_of(root).empty()) {
      post_ports(board, {}, root.has("sys/class") ? State::measured : State::unsupported);
      os::sleep_until(os::now() + 8);
      continue;
    }
    board.expect(Feed::port_state);
    try {
      listen_to_child(board);
    } catch (const std::exception& error) {
      board.failed(Feed::port_state, error.what());
    }
  }
}

int serve_ports(const std::string& root) {
  ::prctl(PR_SET_NAME, "gpuvet-ports");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  PortReader reader(root);
  char request = 0;
  for (bool first = true; ::read(STDIN_FILENO, &request, 1) == 1; first = false) {
    os::write_all(STDOUT_FILENO, reader.read(request != 0));
    if (first) os::shed_start_up();
  }
  return 0;
}

}  // namespace gpuvet::collect
