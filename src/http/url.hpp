#pragma once

#include "http/http.hpp"

namespace gpuvet::http {

struct Authority {
  std::string host, port;  // either may be empty; an IPv6 address has no brackets

  static std::optional<Authority> parse(std::string_view text);
  std::string text() const;
};

// Nothing if an escape is broken.
std::optional<std::string> percent_decoded(std::string_view text);
// Nothing if an escape is broken or there are more than `most` parameters. Of a repeated name, the last counts.
std::optional<Fields> parse_query(std::string_view text, size_t most);

// As the Host header has it: without the scheme's usual port.
std::string host_header(const Url& url);
// Whether it can stand in a request line.
bool is_visible_ascii(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace gpuvet::http
