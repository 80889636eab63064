#pragma once

// Making sockets. Each is non-blocking and close-on-exec from its first moment, which those that Asio makes are not.

#include <chrono>
#include <utility>

#include "http/url.hpp"

namespace gpuvet::http {

using Clock = std::chrono::steady_clock;

Clock::time_point seconds_from_now(double seconds);
// "WHAT: Connection refused", from errno.
Error system_failure(const std::string& what);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// These throw Error.
Descriptor listen_tcp(const std::string& address);
Descriptor listen_local(const std::string& path);
Descriptor connect_tcp(const Authority& server, Clock::time_point deadline);
Descriptor connect_local(const std::string& path, Clock::time_point deadline);
Authority bound_address(int socket);
bool is_loopback_address(const std::string& address);  // as for listen_tcp

// Raises the limit on open files, as far as it may, and gives how many of that many sockets then fit.
size_t make_room_for_sockets(size_t wanted);

struct Peer {
  std::string name;           // its address, or on a Unix socket its user
  std::optional<uid_t> user;  // on a Unix socket
};
Peer peer_of(int socket);

// False once the deadline has passed. The events are poll's.
bool wait_for(int socket, short events, Clock::time_point deadline);
// Makes closing drop what the kernel has not yet sent, instead of keeping it for a peer that does not read.
void discard_on_close(int socket);

}  // namespace gpuvet::http
