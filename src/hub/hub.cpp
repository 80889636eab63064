#include "hub/hub.hpp"

#include "hub/routes.hpp"
#include "os/time.hpp"
#include "serve/daemon.hpp"
#include "wire/wire.hpp"

namespace gpuvet::hub {
namespace {

serve::Tokens tokens_of(store::Ledger& ledger) {
  serve::Tokens::Grants grants;
  for (const auto& [hash, text] : ledger.all("tokens")) grants[hash] = wire::decode<Grant>(text);
  return serve::Tokens(std::move(grants), [&ledger](const std::string& hash, const Grant* grant) {
    // An agent whose token a power cut loses just joins again, and thousands may join at once.
    const bool synced = !grant || grant->role != Role::agent || grant->revoked;
    ledger.write("tokens", {{hash, grant ? wire::encode(*grant) : ""}}, synced);
  });
}

// True on the first start.
bool create_tokens(const std::string& folder, store::Ledger& ledger, serve::Tokens& tokens) {
  if (ledger.all("hub").contains("tokens made")) return false;
  for (const Role role : {Role::join, Role::reader, Role::operates}) {
    const std::string token = http::new_token(), name = name_of(role);
    os::replace_file(fmt::format("{}/{}-token", folder, name), token + '\n', 0600);
    tokens.remove(name);
    tokens.add(token, {.name = name, .role = role});
  }
  ledger.write("hub", {{"tokens made", "yes"}}, true);
  return true;
}

std::string authority_of(const http::Url& url) {
  const bool usual = url.port == (url.tls ? "443" : "80");
  const std::string name = url.name(), authority(after(name, "://"));
  return lower(usual && authority.ends_with(":" + url.port) ? authority.substr(0, authority.rfind(':')) : authority);
}

serve::Origins origins_of(const Options& options) {
  const bool loopback = http::Server::is_loopback(options.listeners.address),
             tls = !options.listeners.certificate.empty();
  if (options.behind_proxy && !(options.url && options.url->tls)) {
    throw std::runtime_error("--behind-proxy needs --url, with the proxy's https address");
  }
  if (!loopback && !tls && !options.behind_proxy) {
    throw std::runtime_error(
        "off loopback, tokens would travel in clear: give --tls-cert and --tls-key, or --behind-proxy if a proxy "
        "provides TLS");
  }
  serve::Origins origins{.public_host = options.url ? authority_of(*options.url) : ""};
  if (tls) return origins;  // the browser holds the name to the certificate
  origins.hosts = {"localhost", serve::host_name()};
  if (options.url) origins.hosts.push_back(lower(options.url->host));
  return origins;
}

}  // namespace

void run(Options options) {
  serve::Origins origins = origins_of(options);
  serve::become_daemon();
  const os::Descriptor lock = serve::claim_folder(options.state, "hub");
  const std::string folder = options.state + "/hub";
  options.history.file = folder + "/history.db";
  store::Ledger ledger(folder + "/hub.db");
  if (options.history.site.empty()) options.history.site = ledger.all("hub")["site"];
  if (options.history.site.empty()) options.history.site = serve::host_name();
  store::FleetHistory history(options.history);
  ledger.write("hub", {{"site", options.history.site}}, true);  // a hub that moves to another host keeps its history
  Fleet fleet(options, ledger, history);
  Door door{options, fleet, history, tokens_of(ledger), std::move(origins)};

  options.listeners.socket = socket_in(options.state);
  options.listeners.limits = {.request_seconds = 10,
                              .idle_seconds = 120,
                              .connections = 20'000,
                              .unsent_bytes = size_t{64} << 20,
                              .unhandled_bytes = size_t{96} << 20,
                              .handlers = 12,
                              .urgent_paths = {"/api/v1/push", "/api/v1/fleet", "/healthz"}};
  options.listeners.shortcut = [&](const http::Request& request) {
    // A routine report waits for nothing, and costs less than waking a thread for it.
    constexpr size_t routine = 16 << 10;
    const bool quick = request.path == "/api/v1/push" && request.body.size() <= routine;
    return quick ? std::optional(answer(request, door)) : std::nullopt;
  };
  options.listeners.admit = [&](const http::Request& request) { return admit(request, door); };
  const http::Server server(options.listeners, [&](const http::Request& request) { return answer(request, door); });
  const std::string url = options.url
                              ? fmt::format("{}://{}", options.url->tls ? "https" : "http", door.origins.public_host)
                              : serve::reachable_url(server.url());
  door.url.set(url);
  const bool first_start = create_tokens(folder, ledger, door.tokens);
  options.log(
      fmt::format("serving {}; agents join with: gpuvet agent --hub {} --join-token-file FILE", server.url(), url));
  options.log(first_start ? fmt::format("the join, reader and operator tokens are in {}; sign in at {}/#signin={}",
                                        folder, url, door.tokens.new_code({.name = "operator", .role = Role::operates}))
                          : "gpuvet link signs a browser in");
  while (!serve::asked_to_stop(&fleet.bell())) fleet.bell().rang(fleet.step() - os::now());
  fleet.save();
}

}  // namespace gpuvet::hub
