#include "serve/tokens.hpp"

#include <cstring>

#include "os/file.hpp"
#include "os/time.hpp"
#include "present/watch.hpp"
#include "serve/routing.hpp"
#include "wire/wire.hpp"

namespace gpuvet::serve {
namespace {

bool has_lapsed(const Grant& grant) { return grant.expires && grant.expires <= os::wall_time(); }

std::string hash_of_bearer(const http::Request& request) {
  const auto given = request.headers.find("authorization");
  const auto parts = given == request.headers.end() ? std::vector<std::string_view>() : words(given->second);
  return parts.size() == 2 && lower(parts[0]) == "bearer" ? http::sha256(parts[1]) : "";
}

}  // namespace

std::optional<Grant> Tokens::holder(const http::Request& request) const {
  const std::string hash = hash_of_bearer(request);
  const std::lock_guard lock(mutex_);
  const auto known = grants_.find(hash);
  if (known == grants_.end() || known->second.revoked || has_lapsed(known->second)) return std::nullopt;
  return known->second;
}

std::vector<Grant> Tokens::named() const {
  const std::lock_guard lock(mutex_);
  std::vector<Grant> all;
  for (const auto& [hash, grant] : grants_) {
    if (!grant.expires) all.push_back(grant);
  }
  std::ranges::sort(all, {}, &Grant::name);
  return all;
}

void Tokens::set(const std::string& hash, std::optional<Grant> grant) {
  if (keep_) keep_(hash, grant ? &*grant : nullptr);
  grant ? void(grants_[hash] = std::move(*grant)) : void(grants_.erase(hash));
}

void Tokens::add(const std::string& token, Grant grant) {
  const std::string hash = http::sha256(token);
  const std::lock_guard lock(mutex_);
  for (const auto& [other_hash, other] : grants_) {
    if (other_hash != hash && (other.name != grant.name || other.expires)) continue;
    if (other.revoked) {
      throw Refusal(403, fmt::format("{} was revoked; gpuvet token --remove {} on the hub frees the name", other.name,
                                     other.name));
    }
    if (other_hash == hash && other.name == grant.name) return;
    throw Refusal(409, fmt::format("{} already has a token; gpuvet token --remove {} on the hub frees the name",
                                   grant.name, grant.name));
  }
  grant.created = os::wall_time();
  set(hash, std::move(grant));
}

bool Tokens::end(const std::string& name, bool keep_name) {
  const std::lock_guard lock(mutex_);
  size_t ended = std::erase_if(codes_, [&](const auto& code) { return code.second.name == name; });
  for (auto next = grants_.begin(); next != grants_.end();) {
    auto [hash, grant] = *next++;
    if (grant.name != name) continue;
    grant.revoked = true;
    set(hash, keep_name && !grant.expires ? std::optional(grant) : std::nullopt);
    ++ended;
  }
  return ended > 0;
}

bool Tokens::revoke(const std::string& name) { return end(name, true); }

bool Tokens::remove(const std::string& name) { return end(name, false); }

std::string Tokens::new_code(Grant grant) {
  constexpr double lasts = 3600;
  std::string code = http::new_token();
  grant.expires = os::wall_time() + lasts;
  const std::lock_guard lock(mutex_);
  std::erase_if(codes_, [](const auto& entry) { return has_lapsed(entry.second); });
  codes_[http::sha256(code)] = std::move(grant);
  return code;
}

http::Response Tokens::sign_in(const http::Request& request) {
  constexpr double lasts = 30 * 86400;
  auto asked = wire::decode<std::map<std::string, std::string>>(request.body);
  const std::lock_guard lock(mutex_);
  auto code = codes_.extract(http::sha256(asked["code"]));
  if (!code || has_lapsed(code.mapped())) {
    throw Refusal(401, "this link has been used or has run out; gpuvet link on the server prints another");
  }
  for (auto next = grants_.begin(); next != grants_.end();) {
    if (const auto [hash, grant] = *next++; has_lapsed(grant)) set(hash, std::nullopt);
  }
  Grant& grant = code.mapped();
  grant.created = os::wall_time();
  grant.expires = grant.created + lasts;
  const std::string token = http::new_token();
  set(http::sha256(token), std::move(grant));
  return json(present::texts_json({{"token", token}}));
}

http::Response Tokens::sign_out(const http::Request& request) {
  const std::lock_guard lock(mutex_);
  const auto known = grants_.find(hash_of_bearer(request));
  if (known != grants_.end() && known->second.expires) set(std::string(known->first), std::nullopt);
  return json("{}\n");
}

http::Response session(std::string_view kind, std::string_view name, std::string_view version, const Grant& grant) {
  return json(present::texts_json(
      {{"kind", kind}, {"name", name}, {"version", version}, {"user", grant.name}, {"role", name_of(grant.role)}}));
}

std::string reachable_url(const std::string& url) {
  for (const std::string_view every : {"//0.0.0.0:", "//[::]:"}) {
    if (contains(url, every)) return fmt::format("{}//{}:{}", before(url, every), host_name(), after(url, every));
  }
  return url;
}

std::string read_token(const std::string& path) {
  constexpr size_t shortest = 16;
  const os::Contents contents = os::read_file(path, 4096);
  std::string_view text = contents.text;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string token(trim(text));
  if (token.size() >= shortest && std::ranges::all_of(token, [](char c) { return c > ' ' && c < 0x7f; })) return token;
  throw std::runtime_error(
      fmt::format("cannot use the token in {}: {}", path,
                  contents ? fmt::format("it must be one word of at least {} ASCII characters", shortest)
                           : std::strerror(contents.error)));
}

}  // namespace gpuvet::serve
