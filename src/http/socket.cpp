#include "http/socket.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <future>
#include <thread>
#include <vector>

namespace gpuvet::http {
namespace {

// Left alone, the kernel takes megabytes for each client that does not read.
constexpr int most_unsent_in_kernel = 128 << 10;
// A fleet comes back all at once after a restart. The kernel cuts this to net.core.somaxconn.
constexpr int longest_backlog = USHRT_MAX;

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  int family() const { return storage.ss_family; }
  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
};

Authority authority_of(Address& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address.data(), address.size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

struct Resolution {
  std::vector<Address> addresses;
  int error = 0;  // of getaddrinfo
};

Resolution resolve(const Authority& authority, int flags = 0) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  Resolution found{.error = ::getaddrinfo(authority.host.c_str(), authority.port.c_str(), &hints, &list)};
  if (found.error != 0) return found;
  for (const addrinfo* entry = list; entry; entry = entry->ai_next) {
    Address& address = found.addresses.emplace_back();
    address.size = entry->ai_addrlen;
    std::memcpy(address.data(), entry->ai_addr, address.size);
  }
  ::freeaddrinfo(list);
  return found;
}

// getaddrinfo cannot be interrupted, so a name is looked up on a thread that may be left behind.
Resolution resolve_before(const Authority& authority, Clock::time_point deadline) {
  if (Resolution numeric = resolve(authority, AI_NUMERICHOST); numeric.error == 0) return numeric;
  std::packaged_task<Resolution()> task([authority] { return resolve(authority); });
  std::future<Resolution> answer = task.get_future();
  std::thread(std::move(task)).detach();
  if (answer.wait_until(deadline) != std::future_status::ready) throw Error("cannot resolve the name: timed out");
  return answer.get();
}

Descriptor new_socket(int family) {
  return Descriptor(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Address listening_address(const std::string& address) {
  const std::string failure = "cannot listen on " + address;
  auto authority = Authority::parse(address);
  if (!authority || authority->port.empty()) {
    throw Error(failure + ": expected an address and a port, such as 127.0.0.1:9747, [::1]:9747 or :9747");
  }
  if (authority->host.empty()) authority->host = new_socket(AF_INET6) ? "::" : "0.0.0.0";
  const Resolution found = resolve(*authority);
  if (found.error != 0) throw Error(failure + ": " + ::gai_strerror(found.error));
  // Where a name has both, IPv4 is the one that every client tries.
  return *std::ranges::min_element(found.addresses, {}, &Address::family);
}

// An IPv6 socket sees 10.0.0.1 as ::ffff:10.0.0.1.
std::string unmapped_host(Address& address) {
  constexpr std::string_view mapped = "::ffff:";
  const std::string host = authority_of(address).host;
  return host.substr(host.starts_with(mapped) && host.find('.') != std::string::npos ? mapped.size() : 0);
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  ::setsockopt(socket.number(), level, name, &value, sizeof value);
}

// An address holds 107 bytes of path, so a longer one is reached through its open folder.
class LocalAddress {
 public:
  LocalAddress(std::string path, const std::string& failure) {
    const size_t slash = path.rfind('/');
    if (path.size() >= sizeof address_.sun_path && slash != std::string::npos) {
      folder_ = Descriptor(::open(path.substr(0, slash + 1).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
      if (!folder_) throw NobodyListens(system_failure(failure).what());
      path = "/proc/self/fd/" + std::to_string(folder_.number()) + path.substr(slash);
    }
    if (path.size() >= sizeof address_.sun_path) throw Error(failure + ": the file's name is too long for a socket");
    path.copy(address_.sun_path, path.size());
  }

  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr socklen_t size = sizeof(sockaddr_un);

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  Descriptor folder_;
};

// False, with errno set, if it fails.
bool connect_before(const Descriptor& socket, Address& address, Clock::time_point deadline) {
  if (::connect(socket.number(), address.data(), address.size) == 0) return true;
  if (errno != EINPROGRESS) return false;
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (wait_for(socket.number(), POLLOUT, deadline)) ::getsockopt(socket.number(), SOL_SOCKET, SO_ERROR, &error, &size);
  errno = error;
  return error == 0;
}

}  // namespace

Clock::time_point seconds_from_now(double seconds) {
  constexpr double year = 365 * 86400;  // the clock's count would overflow on infinity
  const std::chrono::duration<double> span(seconds > 0 ? std::min(seconds, year) : 0);
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(span);
}

Error system_failure(const std::string& what) {
  const int error = errno;
  return Error{what + ": " + std::generic_category().message(error)};
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor listen_tcp(const std::string& address) {
  const std::string failure = "cannot listen on " + address;
  Address chosen = listening_address(address);
  Descriptor socket = new_socket(chosen.family());
  if (!socket) throw system_failure(failure);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (chosen.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Accepted sockets inherit these.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, most_unsent_in_kernel);
  if (::bind(socket.number(), chosen.data(), chosen.size) != 0 || ::listen(socket.number(), longest_backlog) != 0) {
    throw system_failure(failure);
  }
  return socket;
}

Descriptor listen_local(const std::string& path) {
  const std::string failure = "cannot listen on " + path;
  const LocalAddress address(path, failure);
  if (struct stat old{}; ::lstat(path.c_str(), &old) == 0) {
    if (!S_ISSOCK(old.st_mode)) throw Error(failure + ": it exists and is not a socket");
    if (::unlink(path.c_str()) != 0) throw system_failure(failure);
  }
  Descriptor socket = new_socket(AF_UNIX);
  if (!socket || ::bind(socket.number(), address.data(), LocalAddress::size) != 0 || ::chmod(path.c_str(), 0666) != 0 ||
      ::listen(socket.number(), SOMAXCONN) != 0) {
    throw system_failure(failure);
  }
  return socket;
}

Descriptor connect_tcp(const Authority& server, Clock::time_point deadline) {
  Resolution found = resolve_before(server, deadline);
  if (found.error != 0) throw Error(std::string("cannot resolve the name: ") + ::gai_strerror(found.error));
  auto untried = std::ssize(found.addresses);
  int error = 0;
  for (Address& address : found.addresses) {
    // An address that drops packets must leave time for the others.
    const Clock::time_point now = Clock::now(), turn_ends = now + (deadline - now) / untried--;
    Descriptor socket = new_socket(address.family());
    if (socket && connect_before(socket, address, turn_ends)) {
      set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
      return socket;
    }
    error = errno;
  }
  errno = error;
  throw system_failure("cannot connect");
}

Descriptor connect_local(const std::string& path, Clock::time_point deadline) {
  const std::string failure = "cannot connect";
  const LocalAddress address(path, failure);
  Descriptor socket = new_socket(AF_UNIX);
  if (!socket) throw system_failure(failure);
  while (::connect(socket.number(), address.data(), LocalAddress::size) != 0) {
    if (errno != EAGAIN) throw NobodyListens(system_failure(failure).what());
    // The listener's queue is full, and poll cannot tell when it has room.
    if (Clock::now() >= deadline) throw Error(failure + ": timed out");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return socket;
}

Authority bound_address(int socket) {
  Address address;
  if (::getsockname(socket, address.data(), &address.size) != 0) throw system_failure("cannot tell where it listens");
  return authority_of(address);
}

bool is_loopback_address(const std::string& address) {
  Address chosen = listening_address(address);
  const std::string host = unmapped_host(chosen);
  return host.starts_with("127.") || host == "::1";
}

size_t make_room_for_sockets(size_t wanted) {
  constexpr size_t for_other_files = 256;
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= wanted + for_other_files) return wanted;
  const rlimit raised{std::min<rlim_t>(wanted + for_other_files, files.rlim_max), files.rlim_max};
  const size_t limit = ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
  return std::min(wanted, limit - std::min(for_other_files, limit / 2));
}

Peer peer_of(int socket) {
  const std::string failure = "cannot tell who calls";
  Address address;
  if (::getpeername(socket, address.data(), &address.size) != 0) throw system_failure(failure);
  if (address.family() != AF_UNIX) return {unmapped_host(address)};
  ucred caller{};
  socklen_t size = sizeof caller;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) throw system_failure(failure);
  return {std::to_string(caller.uid), caller.uid};
}

bool wait_for(int socket, short events, Clock::time_point deadline) {
  while (true) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    pollfd watched{socket, events, 0};
    if (::poll(&watched, 1, static_cast<int>(std::min<int64_t>(left, INT32_MAX))) > 0) return true;
  }
}

void discard_on_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace gpuvet::http
