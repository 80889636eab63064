#include <poll.h>

#include "http/message.hpp"
#include "http/socket.hpp"
#include "http/tls.hpp"

namespace gpuvet::http {
namespace {

// One request and its response, on a connection of their own.
class Exchange {
 public:
  Exchange(const Descriptor& socket, std::unique_ptr<Stream> stream, Clock::time_point deadline)
      : socket_(socket.number()), stream_(std::move(stream)), deadline_(deadline) {}

  Response run(const std::string& head, const Call& call) {
    try {
      send({head, call.body});
    } catch (const Error& unsent) {
      // A server may refuse a request, and hang up, before it has read all of it.
      try {
        return receive(call);
      } catch (const Error&) {
        throw unsent;
      }
    }
    return receive(call);
  }

 private:
  void send(Unsent unsent) {
    for (Step step; (step = stream_->write(unsent)) != Step::done; wait(step)) {
      if (step == Step::ended) throw Error("the connection was closed without a reply");
    }
  }

  Response receive(const Call& call) {
    ResponseReader reader(call.method == "HEAD", call.largest_reply);
    ReadBuffer buffer;
    while (true) {
      const auto [step, bytes] = stream_->read(buffer);
      if (step == Step::ended) reader.feed_end();
      if (step == Step::ended || reader.feed(bytes)) return reader.take();
      wait(step);
    }
  }

  void wait(Step step) const {
    if (!wait_for(socket_, step == Step::needs_room ? POLLOUT : POLLIN, deadline_)) throw Error("timed out");
  }

  int socket_;
  std::unique_ptr<Stream> stream_;
  Clock::time_point deadline_;
};

}  // namespace

Response fetch(const Url& url, const Call& call) try {
  const Clock::time_point deadline = seconds_from_now(call.seconds);
  const std::string head = request_head(url, call);
  const Descriptor socket = connect_tcp({url.host, url.port}, deadline);
  auto stream =
      url.tls ? tls_client_stream(socket.number(), url.host, call.authorities) : plain_stream(socket.number());
  return Exchange(socket, std::move(stream), deadline).run(head, call);
} catch (const std::runtime_error& error) {
  throw Error(url.name() + ": " + error.what());
}

Response fetch_local(const std::string& socket, const std::string& target, const Call& call) try {
  const Clock::time_point deadline = seconds_from_now(call.seconds);
  const std::string head = request_head({.host = "localhost", .target = target}, call);
  const Descriptor connected = connect_local(socket, deadline);
  return Exchange(connected, plain_stream(connected.number()), deadline).run(head, call);
} catch (const NobodyListens& error) {
  throw NobodyListens(socket + ": " + error.what());
} catch (const std::runtime_error& error) {
  throw Error(socket + ": " + error.what());
}

}  // namespace gpuvet::http
