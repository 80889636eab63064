#pragma once

#include <functional>
#include <mutex>

#include "http/http.hpp"
#include "model/fleet.hpp"

namespace gpuvet::serve {

// Who may do what. It holds only hashes. Any thread may call it.
class Tokens {
 public:
  using Grants = std::map<std::string, Grant, std::less<>>;  // by the hash of the token
  // Hears of each change before it counts, and may throw. A hash with no grant is to be removed.
  using Keep = std::function<void(const std::string& hash, const Grant*)>;

  explicit Tokens(Grants known = {}, Keep keep = {}) : grants_(std::move(known)), keep_(std::move(keep)) {}

  // Nothing for a token that is absent, unknown, expired or revoked.
  std::optional<Grant> holder(const http::Request& request) const;
  // Those that are not sessions, by name.
  std::vector<Grant> named() const;

  // The same token may be added again. Throws Refusal if another has the name, or it was revoked.
  void add(const std::string& token, Grant grant);
  // It keeps the name taken, and ends that name's sessions. False if there is none such.
  bool revoke(const std::string& name);
  // The same, but it frees the name.
  bool remove(const std::string& name);

  // A code that can be exchanged once, within an hour, for a session.
  std::string new_code(Grant grant);
  // These two answer the routes of that name.
  http::Response sign_in(const http::Request& request);
  http::Response sign_out(const http::Request& request);

 private:
  void set(const std::string& hash, std::optional<Grant> grant);
  bool end(const std::string& name, bool keep_name);

  mutable std::mutex mutex_;
  Grants grants_, codes_;
  Keep keep_;
};

http::Response session(std::string_view kind, std::string_view name, std::string_view version, const Grant& grant);
// Where a browser on this machine, or on another, finds a server that listens at `url`.
std::string reachable_url(const std::string& url);

// From a file as people save it. Throws.
std::string read_token(const std::string& path);

}  // namespace gpuvet::serve
