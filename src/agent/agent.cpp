#include "agent/agent.hpp"

#include "agent/routes.hpp"
#include "os/time.hpp"
#include "serve/daemon.hpp"

namespace gpuvet::agent {
namespace {

std::string token_of(Options& options) {
  if (!options.token_file.empty()) return serve::read_token(options.token_file);
  options.token_file = private_folder_in(options.state) + "/token";
  if (!os::read_file(options.token_file, 1).text.empty()) return serve::read_token(options.token_file);
  std::string token = http::new_token();
  try {
    os::replace_file(options.token_file, token + '\n', 0600);
  } catch (const std::system_error& error) {
    options.log(fmt::format("{}; the API stays closed", error.what()));  // a full disk must not stop the watch
  }
  return token;
}

}  // namespace

void run(Options options) {
  serve::become_daemon();
  const os::Descriptor lock = serve::claim_folder(options.state, "agent");
  const std::string token = token_of(options);
  Monitor monitor(options);
  Door door{options, monitor, serve::Tokens()};
  door.tokens.add(token, {.name = "token", .role = Role::reader});
  const std::string& address = options.listeners.address;
  if (!address.empty() && http::Server::is_loopback(address)) door.origins.hosts = {"localhost", serve::host_name()};
  options.listeners.socket = socket_in(options.state);
  options.listeners.admit = [&](const http::Request& request) { return admit(request, door); };

  const http::Server server(options.listeners, [&](const http::Request& request) { return answer(request, door); });
  if (!address.empty()) door.url.set(serve::reachable_url(server.url()));
  options.log(address.empty() ? "serving only " + options.listeners.socket
                              : fmt::format("serving {}; the API's token is in {}, and gpuvet link signs a browser in",
                                            server.url(), options.token_file));
  monitor.start();
  while (!serve::asked_to_stop(&monitor.bell())) monitor.bell().rang(monitor.step() - os::now());
  monitor.stop();
}

}  // namespace gpuvet::agent
