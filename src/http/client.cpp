#include <poll.h>

#include "http/message.hpp"
#include "http/socket.hpp"
#include "http/tls.hpp"

namespace gpuvet::http {
namespace {

struct TimedOut : Error {
  TimedOut() : Error("timed out") {}
};

struct Channel {
  Descriptor socket;
  std::unique_ptr<Stream> stream;
};

Channel channel_to(const Url& url, const Call& call, Clock::time_point deadline) {
  Descriptor socket = connect_tcp({url.host, url.port}, deadline);
  const int number = socket.number();
  return {std::move(socket), url.tls ? tls_client_stream(number, url.host, call.authorities) : plain_stream(number)};
}

// One request and its response.
class Exchange {
 public:
  Exchange(const Channel& channel, const Call& call, Clock::time_point deadline)
      : channel_(channel), call_(call), deadline_(deadline), reader_(call.method == "HEAD", call.largest_reply) {}

  Response run(std::string head) {
    const bool joined = join_if_small(head, call_.body);
    try {
      send({head, joined ? std::string_view() : call_.body});
    } catch (const TimedOut&) {
      throw;
    } catch (const Error& unsent) {
      if (was_answered_) throw;
      // A server may refuse a request, and hang up, before it has read all of it.
      try {
        return receive();
      } catch (const Error&) {
        throw unsent;
      }
    }
    return receive();
  }

  bool was_answered() const { return was_answered_; }
  bool leaves_channel_usable() const { return is_sent_ && reader_.allows_another(); }

 private:
  // Stops early if the response comes first.
  void send(Unsent unsent) {
    for (Step step; (step = channel_.stream->write(unsent)) != Step::done;) {
      if (step == Step::ended) throw Error("the connection was closed without a reply");
      if (step == Step::needs_room) read();
      if (is_received_) return;
      wait(step == Step::needs_room ? POLLIN | POLLOUT : POLLIN);
    }
    is_sent_ = true;
  }

  Response receive() {
    while (!is_received_) {
      const Step step = read();
      if (!is_received_) wait(step == Step::needs_room ? POLLOUT : POLLIN);
    }
    return reader_.take();
  }

  Step read() {
    ReadBuffer buffer;
    const auto [step, bytes] = channel_.stream->read(buffer);
    was_answered_ = was_answered_ || !bytes.empty();
    if (step == Step::ended) reader_.feed_end();
    is_received_ = step == Step::ended || reader_.feed(bytes);
    return step;
  }

  void wait(short events) const {
    if (!wait_for(channel_.socket.number(), events, deadline_)) throw TimedOut();
  }

  const Channel& channel_;
  const Call& call_;
  Clock::time_point deadline_;
  ResponseReader reader_;
  bool is_sent_ = false, was_answered_ = false, is_received_ = false;
};

// Between calls a server has nothing to say but that it is closing.
bool is_quiet(const Channel& channel) {
  pollfd watched{channel.socket.number(), POLLIN, 0};
  return ::poll(&watched, 1, 0) == 0;
}

}  // namespace

Response fetch(const Url& url, const Call& call) try {
  const Clock::time_point deadline = seconds_from_now(call.seconds);
  std::string head = request_head(url, call, false);
  return Exchange(channel_to(url, call, deadline), call, deadline).run(std::move(head));
} catch (const std::runtime_error& error) {
  throw Error(url.name() + ": " + error.what());
}

Response fetch_local(const std::string& socket, const std::string& target, const Call& call) try {
  const Clock::time_point deadline = seconds_from_now(call.seconds);
  std::string head = request_head({.host = "localhost", .target = target}, call, false);
  Channel channel{connect_local(socket, deadline)};
  channel.stream = plain_stream(channel.socket.number());
  return Exchange(channel, call, deadline).run(std::move(head));
} catch (const NobodyListens& error) {
  throw NobodyListens(socket + ": " + error.what());
} catch (const std::runtime_error& error) {
  throw Error(socket + ": " + error.what());
}

struct Client::Parts {
  Url server;
  std::optional<Channel> kept;
  std::string authorities;  // that vouched for it
};

Client::Client(Url server) : parts_(std::make_unique<Parts>()) { parts_->server = std::move(server); }
Client::Client(Client&&) noexcept = default;
Client::~Client() = default;

Response Client::fetch(const std::string& target, const Call& call) try {
  const Clock::time_point deadline = seconds_from_now(call.seconds);
  Url url = parts_->server;
  if (url.target.ends_with('/') && target.starts_with('/')) url.target.pop_back();
  url.target += target;
  const std::string head = request_head(url, call, true);

  std::optional<Channel> channel = std::exchange(parts_->kept, std::nullopt);
  bool is_reused = channel && parts_->authorities == call.authorities && is_quiet(*channel);
  parts_->authorities = call.authorities;
  for (;; is_reused = false) {
    if (!is_reused) channel = channel_to(url, call, deadline);
    Exchange exchange(*channel, call, deadline);
    try {
      Response response = exchange.run(head);
      if (exchange.leaves_channel_usable()) parts_->kept = std::move(channel);
      return response;
    } catch (const TimedOut&) {
      throw;
    } catch (const Error&) {
      // The server may have closed an idle connection just as the request set out.
      if (!is_reused || exchange.was_answered()) throw;
    }
  }
} catch (const std::runtime_error& error) {
  throw Error(parts_->server.name() + ": " + error.what());
}

}  // namespace gpuvet::http
