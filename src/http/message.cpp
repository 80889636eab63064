#include "http/message.hpp"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/fields.hpp>

#include "http/url.hpp"

namespace gpuvet::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::http::field;
using Text = beast::string_view;

constexpr unsigned http_1_1 = 11;
constexpr size_t largest_request_header = size_t{16} << 10;
constexpr size_t largest_response_header = size_t{64} << 10;
// Of headers, and of query parameters: each takes a hundred bytes of memory, however short it is.
constexpr size_t most_fields = 100;

// Beast parses, and this keeps what it finds.
template <bool IsRequest>
class Collector : public beast::http::basic_parser<IsRequest> {
 public:
  std::string method, target, body;
  int status = 0;
  Fields headers;

  Collector(size_t largest_header, size_t largest_body) : largest_header_(largest_header), largest_body_(largest_body) {
    this->header_limit(static_cast<uint32_t>(largest_header));
    this->body_limit(largest_body);
  }

  void limit_body(size_t largest) {
    largest_body_ = largest;
    this->body_limit(largest);
    if (this->content_length().value_or(0) > largest) throw too_large();
  }

  size_t bytes_held() const { return header_size_ + body.size(); }

  // Removes what it could use from the front of `unread`. True if that ends the message.
  // It pauses after the head of a request.
  bool consume(std::string& unread) {
    size_t used = 0;
    error_code error;
    while (!error && !this->is_done() && used < unread.size()) {
      const bool in_header = !this->is_header_done();
      const size_t step = this->put(boost::asio::const_buffer(unread.data() + used, unread.size() - used), error);
      used += step;
      if (in_header) header_size_ += step;
      if (IsRequest && in_header && this->is_header_done()) break;
    }
    unread.erase(0, used);

    // Beast's limit holds for each piece that it is given, and not at all for a chunk's header or the trailer.
    const bool starved = error == beast::http::error::need_more;
    const size_t held = (starved ? unread.size() : 0) + (this->is_header_done() ? 0 : header_size_);
    if (error == beast::http::error::header_limit || std::max(held, header_size_) > largest_header_) {
      throw BadMessage(431, "the header is too large");
    }
    if (error == beast::http::error::body_limit) throw too_large();
    if (error && !starved) throw BadMessage(400, "malformed HTTP: " + error.message());
    return this->is_done();
  }

 private:
  BadMessage too_large() const { return {413, "the body is larger than " + std::to_string(largest_body_) + " bytes"}; }

  void on_request_impl(beast::http::verb, Text name, Text path_and_query, int, error_code&) override {
    method = name;
    target = path_and_query;
  }
  void on_response_impl(int code, Text, int, error_code&) override { status = code; }
  void on_field_impl(field, Text name, Text value, error_code& error) override {
    if (this->is_header_done()) return;  // a trailer must not pass for a header
    const auto [entry, is_new] = headers.try_emplace(lower_case(name), value);
    if (!is_new) entry->second.append(", ").append(value);
    if (IsRequest && headers.size() > most_fields) error = beast::http::error::header_limit;
  }
  size_t on_body_impl(Text bytes, error_code&) override {
    body.append(bytes);
    return bytes.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text bytes, error_code& error) override { return on_body_impl(bytes, error); }
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  size_t largest_header_, largest_body_, header_size_ = 0;
};

bool is_token(std::string_view text) {
  return !text.empty() && is_visible_ascii(text) && text.find_first_of("\"(),/:;<=>?@[\\]{}") == std::string_view::npos;
}

class Head {
 public:
  // Replaces an earlier header of that name. Beast would write anything, so it is checked here.
  void set(std::string_view name, std::string_view value) {
    if (!is_token(name)) throw Error("a header's name is not valid");
    const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; };
    if (std::ranges::any_of(value, is_control)) {
      throw Error("the header " + std::string(name) + " has a line break or another control character");
    }
    if (name.size() + value.size() > largest_response_header / 2) throw Error("a header is too large");
    fields_.set(name, value);
  }

  // Where a message ends is never the caller's to say.
  void frame(std::optional<size_t> length, bool keep_alive) {
    fields_.erase(field::transfer_encoding);
    fields_.erase(field::content_length);
    if (length) set("Content-Length", std::to_string(*length));
    set("Connection", keep_alive ? "keep-alive" : "close");
  }

  std::string as_request(std::string_view method, std::string_view target) {
    fields_.set_method_impl(method);
    fields_.set_target_impl(target);
    return text_of({fields_, http_1_1, beast::http::verb::unknown});
  }
  std::string as_response(int status) const { return text_of({fields_, http_1_1, static_cast<unsigned>(status)}); }

 private:
  // Beast's serializer for a head. Whole messages would add its templates for chunked bodies, which are never sent.
  static std::string text_of(const beast::http::fields::writer& writer) {
    std::string text;
    for (const boost::asio::const_buffer part : writer.get()) {
      text.append(static_cast<const char*>(part.data()), part.size());
    }
    return text;
  }

  struct : beast::http::fields {
    using basic_fields::set_method_impl, basic_fields::set_target_impl;
  } fields_;
};

std::string base64(std::string_view text) {
  std::string encoded(beast::detail::base64::encoded_size(text.size()), '\0');
  beast::detail::base64::encode(encoded.data(), text.data(), text.size());
  return encoded;
}

}  // namespace

class RequestReader::Parser : public Collector<true> {
 public:
  Request request;
  bool is_body_allowed = false;

  Parser() : Collector(largest_request_header, SIZE_MAX) {}

  void interpret_head() {
    // Beast takes a request in an unknown coding to have no body, which would then pass for the next request.
    const auto coding = headers.find("transfer-encoding");
    if (coding != headers.end() && (!chunked() || lower_case(coding->second) != "chunked")) {
      throw BadMessage(400, "the only transfer encoding is chunked");
    }
    const std::string_view whole = target, path = whole.substr(0, whole.find('?'));
    auto query = parse_query(whole.substr(std::min(path.size() + 1, whole.size())), most_fields);
    if (!path.starts_with('/') || !query) throw BadMessage(400, "malformed path or query");
    request = {method, std::string(path), std::move(*query), std::move(headers)};
  }
};

RequestReader::RequestReader() = default;
RequestReader::~RequestReader() = default;

RequestReader::Progress RequestReader::feed(std::string_view bytes) {
  unread_.append(bytes);
  if (!has_begun()) return Progress::partial;
  if (!parser_) parser_ = std::make_unique<Parser>();
  const bool is_whole = parser_->consume(unread_);
  if (parser_->is_body_allowed) {
    if (!is_whole) return Progress::partial;
    parser_->request.body = std::exchange(parser_->body, {});
    return Progress::whole;
  }
  if (!parser_->is_header_done()) return Progress::partial;
  parser_->interpret_head();
  return Progress::head;
}

bool RequestReader::has_begun() const { return parser_ || !unread_.empty(); }

size_t RequestReader::bytes_held() const {
  return unread_.size() + (parser_ ? parser_->bytes_held() + parser_->request.body.size() : 0);
}

bool RequestReader::take_expectation() {
  if (!parser_) return false;
  const auto expectation = parser_->request.headers.extract("expect");
  return expectation && lower_case(expectation.mapped()) == "100-continue";
}

Manner RequestReader::manner() const {
  if (!parser_) return {};
  return {.head_only = parser_->method == "HEAD", .keep_alive = parser_->is_done() && parser_->keep_alive()};
}

void RequestReader::allow_body(size_t largest) {
  parser_->limit_body(largest);
  parser_->is_body_allowed = true;
}

Request& RequestReader::request() { return parser_->request; }

Request RequestReader::take() {
  const auto parsed = std::move(parser_);
  unread_.shrink_to_fit();
  return std::move(parsed->request);
}

void RequestReader::abandon() {
  parser_.reset();
  unread_.clear();
  unread_.shrink_to_fit();
}

class ResponseReader::Parser : public Collector<false> {
 public:
  Parser(bool head_only, size_t largest_body) : Collector(largest_response_header, largest_body) { skip(head_only); }
};

ResponseReader::ResponseReader(bool head_only, size_t largest_body)
    : head_only_(head_only), largest_body_(largest_body), parser_(std::make_unique<Parser>(head_only, largest_body)) {}
ResponseReader::~ResponseReader() = default;

bool ResponseReader::feed(std::string_view bytes) {
  unread_.append(bytes);
  while (parser_->consume(unread_)) {
    if (parser_->status >= 200) return true;
    parser_ = std::make_unique<Parser>(head_only_, largest_body_);  // that was only a word of progress
  }
  return false;
}

void ResponseReader::feed_end() {
  if (!parser_->got_some()) throw BadMessage(400, "the connection was closed without a reply");
  error_code error;
  parser_->put_eof(error);
  if (error) throw BadMessage(400, "the reply was cut short");
}

Response ResponseReader::take() {
  const auto type = parser_->headers.find("content-type");
  return {parser_->status, type == parser_->headers.end() ? "" : type->second, std::move(parser_->body),
          std::move(parser_->headers)};
}

bool ResponseReader::allows_another() const { return parser_->keep_alive() && unread_.empty(); }

std::string request_head(const Url& url, const Call& call, bool keep_alive) {
  if (!is_token(call.method)) throw Error("the method is not valid");
  if (!url.target.starts_with('/') || !is_visible_ascii(url.target)) throw Error("the path or query is not valid");
  Head head;
  head.set("Host", host_header(url));
  head.set("User-Agent", "gpuvet");
  if (!url.credentials.empty()) head.set("Authorization", "Basic " + base64(url.credentials));
  for (const auto& [name, value] : call.headers) head.set(name, value);
  const bool bodiless = call.body.empty() && (call.method == "GET" || call.method == "HEAD");
  head.frame(bodiless ? std::nullopt : std::optional(call.body.size()), keep_alive);
  return head.as_request(call.method, url.target);
}

std::string response_head(const Response& response, bool keep_alive) {
  if (response.status < 200 || response.status > 599) throw Error("the status is not valid");
  const bool has_body = allows_body(response.status);
  Head head;
  if (has_body && !response.content_type.empty()) head.set("Content-Type", response.content_type);
  head.set("X-Content-Type-Options", "nosniff");
  head.set("Cache-Control", "no-store");
  for (const auto& [name, value] : response.headers) head.set(name, value);
  head.frame(has_body ? std::optional(response.body.size()) : std::nullopt, keep_alive);
  return head.as_response(response.status);
}

std::string continue_head() { return Head().as_response(100); }

bool join_if_small(std::string& head, std::string_view body) {
  constexpr size_t small = size_t{8} << 10;
  if (body.size() <= small) head.append(body);
  return body.size() <= small;
}

bool allows_body(int status) { return status != 204 && status != 304; }

}  // namespace gpuvet::http
