#pragma once

#include <array>
#include <memory>
#include <string_view>

namespace gpuvet::http {

enum class Step { done, needs_input, needs_room, ended };

// What is left of a message. The body is sent from where it lies.
struct Unsent {
  std::string_view head, body;

  size_t size() const { return head.size() + body.size(); }
  void advance(size_t sent) {
    const size_t of_head = std::min(sent, head.size());
    head.remove_prefix(of_head);
    body.remove_prefix(sent - of_head);
  }
};

// A whole TLS record fits, so after a read nothing waits in OpenSSL, where polling the socket would miss it.
using ReadBuffer = std::array<char, 16384>;

struct Received {
  Step step;
  std::string_view bytes;
};

// The bytes of a non-blocking socket that someone else owns. It never waits or raises SIGPIPE. Throws Error.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual Received read(ReadBuffer& buffer) = 0;
  virtual Step write(Unsent& unsent) = 0;
  // Tells the peer that nothing more will be written.
  virtual void finish() = 0;
};

std::unique_ptr<Stream> plain_stream(int socket);

}  // namespace gpuvet::http
