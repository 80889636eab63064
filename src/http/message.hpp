#pragma once

// Messages from bytes and to bytes, with no I/O. Only message.cpp includes Beast, which is slow to compile.

#include "http/http.hpp"

namespace gpuvet::http {

// A message that cannot be taken, and the status with which a server says so.
struct BadMessage : Error {
  BadMessage(int status, const std::string& why) : Error(why), status(status) {}
  int status;
};

// How a request wants its response.
struct Manner {
  bool head_only = false, keep_alive = false;
};

// The requests of one connection, in turn.
class RequestReader {
 public:
  RequestReader();
  ~RequestReader();

  // Whether a whole request is there. Bytes beyond it are kept for the next. Throws BadMessage.
  bool feed(std::string_view bytes);
  bool has_begun() const;
  // Whether the client waits for "100 Continue" before it sends the body. True once.
  bool take_expectation();
  Manner manner() const;
  Request take();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
  std::string unread_;
};

class ResponseReader {
 public:
  ResponseReader(bool head_only, size_t largest_body);
  ~ResponseReader();

  // Whether the whole response is there. Throws BadMessage.
  bool feed(std::string_view bytes);
  // The connection has ended. Throws BadMessage if that cuts the response short.
  void feed_end();
  Response take();

 private:
  class Parser;
  bool head_only_;
  size_t largest_body_;
  std::unique_ptr<Parser> parser_;
  std::string unread_;
};

// All that goes before the body. These throw Error rather than write a header that could pass for two.
std::string request_head(const Url& url, const Call& call);
std::string response_head(const Response& response, bool keep_alive);
std::string continue_head();

bool allows_body(int status);

}  // namespace gpuvet::http
