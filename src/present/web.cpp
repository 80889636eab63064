#include "present/web.hpp"

#include "present/present.hpp"
#include "present/watch.hpp"

namespace gpuvet::present {
namespace {

// Only "<" can end a script element or change how it is parsed. In JSON it stands only in strings.
void append_escaped(std::string& html, std::string_view json) {
  for (const char c : json) {
    if (c == '<') {
      html += "\\u003c";
    } else {
      html += c;
    }
  }
}

// A file asks no server, and a meta tag may not name frame-ancestors.
std::string file_policy() {
  std::string policy = web_policy();
  for (const std::string_view directive : {"; connect-src 'self'", "; frame-ancestors 'none'"}) {
    policy.erase(policy.find(directive), directive.size());
  }
  return policy;
}

}  // namespace

const std::string& web_page() {
  static const std::string page =
#include "page.html.inc"
      ;
  return page;
}

const std::string& web_policy() {
  static const std::string policy =
#include "policy.txt.inc"
      ;
  return policy;
}

std::string report_html(const Report& report) {
  constexpr std::string_view slot = "<!--report-->";
  const std::string_view page = web_page();
  const size_t place = page.find(slot);

  std::string html(page.substr(0, place));
  html += fmt::format("<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n", file_policy());
  html += "<script type=\"application/json\" id=\"report\">\n";
  write_report_json(report, [&](std::string_view part) { append_escaped(html, part); });
  html += "</script>\n<script type=\"application/json\" id=\"signals\">\n";
  append_escaped(html, signals_json());
  html += "</script>";
  html += page.substr(place + slot.size());
  return html;
}

}  // namespace gpuvet::present
