#include "serve/routing.hpp"

#include <arpa/inet.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/describe/enum_from_string.hpp>
#include <cmath>

#include "os/child.hpp"
#include "os/dates.hpp"
#include "os/run.hpp"
#include "os/time.hpp"
#include "present/watch.hpp"
#include "present/web.hpp"
#include "serve/past.hpp"
#include "track/ack.hpp"
#include "wire/wire.hpp"

namespace gpuvet::serve {
namespace {

constexpr std::string_view openapi_text =
#include "openapi.json.inc"
    ;

std::string_view header(const http::Request& request, std::string_view name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? std::string_view() : found->second;
}

bool is_address(const std::string& host) {
  in_addr address{};
  return host.starts_with('[') || ::inet_pton(AF_INET, host.c_str(), &address) == 1;
}

http::Response refusal(int status, const std::exception& why) {
  http::Response response{.status = status, .body = present::error_json(why.what())};
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (status == 405) response.headers["Allow"] = words(why.what()).back();
  if (status == 429) response.headers["Retry-After"] = "1";
  return response;
}

}  // namespace

std::string Query::text(std::string_view name, std::string_view otherwise) const {
  const auto found = given.find(name);
  return found == given.end() ? std::string(otherwise) : found->second;
}

double Query::time(std::string_view name, std::string_view otherwise) const {
  const auto time = os::parse_time(text(name, otherwise), os::wall_time());
  if (!time) throw Refusal(400, fmt::format("{} must be seconds since 1970, or like {}", name, os::time_forms));
  return *time;
}

double Query::number(std::string_view name, std::string_view otherwise, double least, double most) const {
  const auto number = parse_number(text(name, otherwise));
  if (!number || number < least || number > most) {
    throw Refusal(400, fmt::format("{} must be a number from {} to {}", name, least, most));
  }
  return *number;
}

std::pair<double, double> Query::span(std::string_view usual_since) const {
  const double since = time("since", usual_since), until = has("until") ? time("until") : 1e11;
  if (since > until) throw Refusal(400, "since is after until");
  return {since, until};
}

size_t Query::limit() const { return static_cast<size_t>(number("limit", "1000", 1, most_entries)); }

http::Response series(const Query& query, const std::function<std::vector<Series>(const store::SeriesQuery&)>& read) {
  constexpr double clocks_differ_by = 60;
  const auto [since, until] = query.span("1h");
  store::SeriesQuery wanted{.signal = query.text("signal"),
                            .device = query.text("device"),
                            .from = since,
                            .to = std::min(until, os::wall_time() + clocks_differ_by),
                            .step = query.number("step", "0", 0, 1e9)};
  if (!boost::describe::enum_from_string(query.text("scope", "gpu").c_str(), wanted.scope)) {
    throw Refusal(400, "scope must be gpu, link, pci or port");
  }
  const auto table = signals_of(wanted.scope);
  const auto signal = std::ranges::find(table, wanted.signal, &Signal::id);
  if (signal == table.end()) throw Refusal(400, "signal must be one of that scope's, which /api/v1/signals lists");
  return json(present::series_json(wanted.scope, *signal, read(wanted)));
}

http::Response page() {
  return {.content_type = "text/html; charset=utf-8",
          .body = present::web_page(),
          .headers = {{"Content-Security-Policy", present::web_policy()},
                      {"X-Frame-Options", "DENY"},
                      {"Referrer-Policy", "no-referrer"}}};
}

http::Response openapi() { return json(std::string(openapi_text)); }

http::Response explain(const std::string& upload) {
  const os::Descriptor input(::memfd_create("upload", MFD_CLOEXEC));
  if (!input || !os::write_all(input.number(), upload) || ::lseek(input.number(), 0, SEEK_SET) != 0) {
    throw Refusal(503, "there is no memory for the upload");
  }
  os::Ran ran = os::run({.arguments = {os::this_program, std::string(explain_command)},
                         .seconds = 25,
                         .input = input.number(),
                         .environment = false});
  if (ran.status == 0) return json(std::move(ran.output));
  throw Refusal(
      422, fmt::format("the files could not be read within the server's limits ({}); gpuvet explain takes larger ones",
                       ran.failure()));
}

void require_form(const http::Request& request, std::string_view method, std::string_view parameters) {
  if (request.method != method && (request.method != "HEAD" || method != "GET")) {
    throw Refusal(405, fmt::format("the method must be {}", method));
  }
  for (const auto& [name, value] : request.query) {
    if (parameters == "*" || has(words(parameters), name)) continue;
    throw Refusal(400, fmt::format("there is no parameter \"{}\"{}{}", name,
                                   parameters.empty() ? "" : "; there are: ", parameters));
  }
}

http::Response answering(const std::function<http::Response()>& serve) {
  try {
    return serve();
  } catch (const Refusal& error) {
    return refusal(error.status, error);
  } catch (const wire::Malformed& error) {
    return refusal(400, std::runtime_error(fmt::format("the body cannot be read: {}", error.what())));
  } catch (const NoRecord& error) {
    return refusal(404, error);
  } catch (const track::NoSuchFinding& error) {
    return refusal(404, error);
  } catch (const std::runtime_error& error) {
    return refusal(503, error);
  }
}

std::variant<size_t, http::Response> admitting(const std::function<size_t()>& admit) {
  try {
    return admit();
  } catch (const Refusal& error) {
    return refusal(error.status, error);
  }
}

void Origins::check(const http::Request& request) const {
  if (request.peer) return;
  const std::string authority = lower(header(request, "host")), host(before(authority, ":"));
  if (!hosts.empty() && !host.empty() && !is_address(host) && !has(hosts, host)) {
    throw Refusal(403, "this server does not go by that name; use its address, or give it the name with --url");
  }
  const std::string origin = lower(after(header(request, "origin"), "://"));
  if (request.headers.contains("origin") && (origin.empty() || (origin != authority && origin != public_host))) {
    throw Refusal(403, "requests from other sites' pages are refused");
  }
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return lower(name.data());
}

}  // namespace gpuvet::serve
