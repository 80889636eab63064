#include "http/url.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace gpuvet::http {
namespace {

constexpr size_t absent = std::string_view::npos;

template <class Number>
std::optional<Number> number_in(std::string_view text, int base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
         c == '_' || c == '~';
}

const char* usual_port(bool tls) { return tls ? "443" : "80"; }

std::optional<std::string> form_decoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decoded(spaced);
}

}  // namespace

std::optional<Authority> Authority::parse(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const size_t end = bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  if (end == absent) return std::nullopt;
  const std::string_view host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const std::string_view rest = text.substr(bracketed ? end + 1 : end);

  if (bracketed && host.find(':') == absent) return std::nullopt;
  const auto allowed = [&](char c) { return is_unreserved(c) || (bracketed && (c == ':' || c == '%')); };
  if (!std::ranges::all_of(host, allowed)) return std::nullopt;
  if (rest.empty()) return Authority{std::string(host), ""};

  const auto port = number_in<uint16_t>(rest.substr(1), 10);
  if (!rest.starts_with(':') || !port) return std::nullopt;
  return Authority{std::string(host), std::to_string(*port)};
}

std::string Authority::text() const {
  return (host.find(':') == absent ? host : "[" + host + "]") + (port.empty() ? "" : ":" + port);
}

Url Url::parse(std::string_view text) {
  if (!is_visible_ascii(text)) throw Error("the URL has a space or another character that must be percent-encoded");
  const size_t separator = text.find("://");
  const std::string scheme = separator == absent ? "" : lower_case(text.substr(0, separator));
  if (scheme != "http" && scheme != "https") throw Error("the URL must start with http:// or https://");
  text = text.substr(separator + 3);
  text = text.substr(0, text.find('#'));

  Url url{.tls = scheme == "https"};
  std::string_view place = text.substr(0, text.find_first_of("/?"));
  text.remove_prefix(place.size());
  url.target = (text.starts_with('/') ? "" : "/") + std::string(text);

  if (const size_t at = place.rfind('@'); at != absent) {
    const auto credentials = percent_decoded(place.substr(0, at));
    if (!credentials) throw Error("the URL's user or password has a % that must be written %25");
    url.credentials = *credentials;
    if (at > 0 && place.substr(0, at).find(':') == absent) url.credentials += ':';
    place.remove_prefix(at + 1);
  }

  const auto authority = Authority::parse(place);
  if (!authority || authority->host.empty() || authority->port == "0") throw Error("the URL has a bad host or port");
  url.host = authority->host;
  url.port = authority->port.empty() ? usual_port(url.tls) : authority->port;
  return url;
}

std::string Url::name() const { return (tls ? "https://" : "http://") + host_header(*this); }

std::string host_header(const Url& url) {
  return Authority{url.host, url.port == usual_port(url.tls) ? "" : url.port}.text();
}

std::string percent_encoded(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    is_unreserved(c) ? encoded += c : encoded += {'%', digits[byte >> 4], digits[byte & 15]};
  }
  return encoded;
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t escape; (escape = text.find('%')) != absent; text.remove_prefix(escape + 3)) {
    const auto byte = number_in<uint8_t>(text.substr(escape + 1, 2), 16);
    if (!byte || escape + 3 > text.size()) return std::nullopt;
    decoded.append(text.substr(0, escape)).push_back(static_cast<char>(*byte));
  }
  return decoded.append(text);
}

std::optional<Fields> parse_query(std::string_view text, size_t most) {
  Fields query;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find('&'));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const auto name = form_decoded(pair.substr(0, equals));
    const auto value = form_decoded(equals == absent ? "" : pair.substr(equals + 1));
    if (!name || !value) return std::nullopt;
    query[*name] = *value;
    if (query.size() > most) return std::nullopt;
  }
  return query;
}

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

}  // namespace gpuvet::http
