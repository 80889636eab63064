#include "http/stream.hpp"

#include <sys/socket.h>

#include "http/socket.hpp"

namespace gpuvet::http {
namespace {

class PlainStream : public Stream {
 public:
  explicit PlainStream(int socket) : socket_(socket) {}

  Received read(ReadBuffer& buffer) override {
    const ssize_t got = ::recv(socket_, buffer.data(), buffer.size(), 0);
    if (got > 0) return {Step::done, {buffer.data(), static_cast<size_t>(got)}};
    if (got == 0) return {Step::ended};
    if (errno == EAGAIN) return {Step::needs_input};
    throw system_failure("cannot receive");
  }

  Step write(Unsent& unsent) override {
    const auto part = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
    while (unsent.size() > 0) {
      std::array parts{part(unsent.head), part(unsent.body)};
      const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
      const ssize_t sent = ::sendmsg(socket_, &message, MSG_NOSIGNAL);
      if (sent < 0 && errno == EAGAIN) return Step::needs_room;
      if (sent < 0) throw system_failure("cannot send");
      unsent.advance(static_cast<size_t>(sent));
    }
    return Step::done;
  }

  void finish() override { ::shutdown(socket_, SHUT_WR); }

 private:
  int socket_;
};

}  // namespace

std::unique_ptr<Stream> plain_stream(int socket) { return std::make_unique<PlainStream>(socket); }

}  // namespace gpuvet::http
