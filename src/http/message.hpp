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
  enum class Progress { partial, head, whole };

  RequestReader();
  ~RequestReader();

  // Stops at the end of the head until `allow_body` is called. Bytes beyond a whole request are kept for the next.
  // Throws BadMessage.
  Progress feed(std::string_view bytes);
  bool has_begun() const;
  size_t bytes_held() const;
  // Whether the client waits for "100 Continue" before it sends the body. True once.
  bool take_expectation();
  Manner manner() const;

  // Once the head is there. Throws BadMessage if the body is announced to be larger.
  void allow_body(size_t largest);
  // Once the head is there. It has its body when it is whole.
  Request& request();

  Request take();
  // Frees all that it holds.
  void abandon();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;  // only during a request, so that an idle connection is small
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
  // Whether the connection can carry another request.
  bool allows_another() const;

 private:
  class Parser;
  bool head_only_;
  size_t largest_body_;
  std::unique_ptr<Parser> parser_;
  std::string unread_;
};

// All that goes before the body. These throw Error rather than write a header that could pass for two.
std::string request_head(const Url& url, const Call& call, bool keep_alive);
std::string response_head(const Response& response, bool keep_alive);
std::string continue_head();

// Appends a small body to its head, so that they go as one TLS record. False if it is not small.
bool join_if_small(std::string& head, std::string_view body);
bool allows_body(int status);

}  // namespace gpuvet::http
