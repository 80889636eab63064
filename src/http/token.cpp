// OpenSSL's newer interface to digests would initialise all of it, and look the algorithm up at each call.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <sys/random.h>

#include <array>

#include "http/socket.hpp"
#include "http/url.hpp"

namespace gpuvet::http {
namespace {

using Bits256 = std::array<unsigned char, 32>;

std::string hexadecimal(const Bits256& bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * bytes.size());
  for (const unsigned char byte : bytes) text += {digits[byte >> 4], digits[byte & 15]};
  return text;
}

}  // namespace

std::string sha256(std::string_view text) {
  SHA256_CTX state;
  Bits256 digest{};
  SHA256_Init(&state);
  SHA256_Update(&state, text.data(), text.size());
  SHA256_Final(digest.data(), &state);
  return hexadecimal(digest);
}

std::string new_token() {
  Bits256 bytes{};
  // A request this small is never cut short.
  while (::getrandom(bytes.data(), bytes.size(), 0) < 0) {
    if (errno != EINTR) throw system_failure("cannot make a token");
  }
  return hexadecimal(bytes);
}

bool Request::bears(std::string_view token) const {
  constexpr std::string_view scheme = "bearer ";
  const auto header = headers.find("authorization");
  if (token.empty() || header == headers.end()) return false;
  const std::string_view value = header->second;
  if (value.size() != scheme.size() + token.size() || lower_case(value.substr(0, scheme.size())) != scheme) {
    return false;
  }

  volatile int difference = 0;  // volatile, so that the compiler cannot stop at the first one
  for (size_t i = 0; i < token.size(); ++i) difference = difference | (value[scheme.size() + i] ^ token[i]);
  return difference == 0;
}

}  // namespace gpuvet::http
