#pragma once

// HTTP/1.1 over TCP, TLS and Unix sockets, with limits on every size and wait.

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

namespace gpuvet::http {

using Fields = std::map<std::string, std::string, std::less<>>;

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NobodyListens : Error {
  using Error::Error;
};

struct Request {
  std::string method, path;  // as sent; the server drops the body of a response to HEAD
  Fields query;              // decoded
  Fields headers;            // names in lower case
  std::string body;
  std::optional<uid_t> peer;  // the caller, on a Unix socket
  std::string address;        // the caller's IP address, on TCP

  // Whether it has "Authorization: Bearer TOKEN". Takes the same time wherever they differ.
  bool bears(std::string_view token) const;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  Fields headers;
};

// Each holds for TCP, for the Unix socket, and apart from that, for root and this user on the Unix socket.
struct Limits {
  double request_seconds = 5, response_seconds = 30, idle_seconds = 90;
  size_t connections = 64;  // the limit on open files is raised to fit; where it cannot be, there are fewer
  size_t unsent_bytes = size_t{4} << 20;     // of responses, besides the largest
  size_t unhandled_bytes = size_t{8} << 20;  // of admitted requests, besides the largest, which beyond that gets 503
  // A body that may be larger than 64 KiB has as long as it takes, until it falls `request_seconds` behind this pace.
  double body_bytes_per_second = 16 << 10;
  // At once. A slow path gets only some of the threads, so that others are answered meanwhile.
  size_t handlers = 6, handlers_for_path = 2;
  std::set<std::string, std::less<>> urgent_paths;  // each has its `handlers_for_path` apart from `handlers`
};

struct Listeners {
  std::string address;           // "127.0.0.1:9747", "[::]:9747" or ":9747"; port 0 takes a free one; empty for none
  std::string certificate, key;  // PEM files; with them the address speaks only TLS
  std::string socket;            // a Unix socket that every user may connect to; empty for none
  Limits limits;
  // Sees a request before its body is read, and must be quick. It gives the most bytes that the body may have, or a
  // response that refuses it. Without it, that is 64 KiB. A connection that has sent a request which was
  // allowed a body is among the last to be evicted, so give 0 to callers who are not known.
  std::function<std::variant<size_t, Response>(const Request&)> admit;
  // Sees a whole request on the thread that serves every connection, so it must never wait. A response from it saves
  // waking a handler's thread, which is half the cost of a small request. If it gives none, the handler is called.
  std::function<std::optional<Response>(const Request&)> shortcut;
};

// Serves on threads of its own until it is destroyed, which waits for the handlers that are running.
class Server {
 public:
  // A handler may run on several threads at once. An exception that it throws becomes status 500. Throws Error.
  Server(const Listeners& listeners, std::function<Response(const Request&)> handler);
  ~Server();

  static bool is_loopback(const std::string& address);  // as in Listeners; throws Error
  std::string url() const;                              // "http://127.0.0.1:9747"

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

struct Url {
  bool tls = false;
  std::string host, port, target;
  std::string credentials;  // "user:password", sent as basic authentication

  // Throws Error, whose message does not repeat the text.
  static Url parse(std::string_view text);
  // Scheme, host and port: a webhook's path is often its secret.
  std::string name() const;
};

struct Call {
  std::string method = "GET";
  Fields headers;
  std::string body;
  double seconds = 10;                      // for all of it
  size_t largest_reply = size_t{64} << 20;  // bytes
  std::string authorities;                  // a PEM file to trust instead of the system's
};

// These give any status that the server sent, follow no redirect, and throw Error if no whole reply came.
Response fetch(const Url& url, const Call& call);
Response fetch_local(const std::string& socket, const std::string& target, const Call& call);

// Calls to one server over a connection that stays open, and is made again when it has closed. For one thread.
class Client {
 public:
  explicit Client(Url server);
  Client(Client&&) noexcept;
  ~Client();

  // As `fetch`. The target follows that of the server's URL.
  Response fetch(const std::string& target, const Call& call);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// In hexadecimal.
std::string sha256(std::string_view text);
std::string percent_encoded(std::string_view text);
// 256 random bits, in hexadecimal.
std::string new_token();

}  // namespace gpuvet::http
