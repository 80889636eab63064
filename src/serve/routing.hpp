#pragma once

// What the agent's and the hub's routes have in common.

#include <span>

#include "http/http.hpp"
#include "store/store.hpp"

namespace gpuvet::serve {

struct Refusal : std::runtime_error {
  Refusal(int code, const std::string& why) : std::runtime_error(why), status(code) {}
  int status;
};

// A request's parameters. Everything throws Refusal.
struct Query {
  const http::Fields& given;

  bool has(std::string_view name) const { return given.contains(name); }
  std::string text(std::string_view name, std::string_view otherwise = "") const;
  double time(std::string_view name, std::string_view otherwise = "") const;
  double number(std::string_view name, std::string_view otherwise, double least, double most) const;
  // From `since` and `until`.
  std::pair<double, double> span(std::string_view usual_since) const;
  size_t limit() const;
};

// Answers a query for series with what `read` finds.
http::Response series(const Query& query, const std::function<std::vector<Series>(const store::SeriesQuery&)>& read);

inline http::Response json(std::string body) { return {.body = std::move(body)}; }
inline constexpr const char* metrics_type = "text/plain; version=0.0.4; charset=utf-8";
http::Response page();
http::Response openapi();

inline constexpr size_t largest_upload = size_t{32} << 20;
inline constexpr std::string_view explain_command = "explain-child";
// The report on an archive of files, from a child that can do nothing but read it.
http::Response explain(const std::string& upload);

// Throws Refusal unless the request has that method and only those parameters; "*" allows any.
void require_form(const http::Request& request, std::string_view method, std::string_view parameters);
// What `serve` gives, or the refusal that fits what it throws.
http::Response answering(const std::function<http::Response()>& serve);

// The same for the most bytes that a request's body may have.
std::variant<size_t, http::Response> admitting(const std::function<size_t()>& admit);

// Keeps other sites' pages from using a browser against the server.
struct Origins {
  // If there are any, a request must name one of them or an IP address. DNS rebinding needs a name of the attacker's.
  std::vector<std::string> hosts;
  std::string public_host;  // with its port; a proxy may not pass it on

  // Throws Refusal.
  void check(const http::Request& request) const;
};

std::string host_name();

}  // namespace gpuvet::serve
