// One thread moves every connection's bytes and owns all of their state. Only handlers run on others.

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <set>

#include "http/message.hpp"
#include "http/socket.hpp"
#include "http/tls.hpp"
#include "http/workers.hpp"

namespace gpuvet::http {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Handler = std::function<Response(const Request&)>;
using Executor = asio::io_context::executor_type;
using Socket = asio::posix::basic_stream_descriptor<Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

// In each lane. A slow path gets only some of the threads, so that others are answered meanwhile.
constexpr size_t most_handlers = 6, most_handlers_for_path = 2;
// After an error such as EMFILE the socket stays readable, so trying again at once would spin.
constexpr std::chrono::milliseconds pause_after_error{100};
// Clients that come back as soon as they are evicted must not push a newcomer out before it has shaken hands.
constexpr std::chrono::milliseconds pause_when_full{2};

Socket watched(asio::io_context& loop, Descriptor descriptor) {
  Socket socket(loop.get_executor(), descriptor.number());
  descriptor.release();
  return socket;
}

struct Reply {
  std::string head, body;
  bool keep_alive = false;
};

Reply reply_of(Response response, Manner manner) {
  Reply reply{.head = response_head(response, manner.keep_alive), .keep_alive = manner.keep_alive};
  if (!manner.head_only && allows_body(response.status)) reply.body = std::move(response.body);
  return reply;
}

Reply failure(int status, const std::string& why, Manner manner) {
  return reply_of({status, "text/plain; charset=utf-8", why + "\n"}, manner);
}

Reply answer(const Handler& handler, const Request& request, Manner manner) {
  try {
    return reply_of(handler(request), manner);
  } catch (...) {
    return failure(500, "internal error", manner);  // the exception's text may not be for every caller's eyes
  }
}

struct Shared {
  Limits limits;
  Handler handler;
  asio::io_context loop{1};
  Workers workers;  // after the loop, which they post to until they end
};

class Connection;

// Connections that compete for places, memory and threads. What one lane takes, another never lacks.
class Lane {
 public:
  explicit Lane(Shared& shared) : shared_(shared) {}

  bool is_full() const { return connections_.size() >= shared_.limits.connections; }
  void admit(Descriptor socket, Peer peer, const TlsContext& tls);
  void remove(const Connection& connection);
  void start_handlers();
  void limit_unsent();

 private:
  void start_handler(const std::shared_ptr<Connection>& connection);
  template <class Filter>
  void evict_one(Filter may_go);

  Shared& shared_;
  std::vector<std::shared_ptr<Connection>> connections_;
  std::multiset<std::string> running_;  // the paths of the handlers
};

// Its lane owns it, and whatever it waits for holds it weakly, so leaving the lane closes it and frees its memory.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Phase { idle, reading, queued, handling, writing, closing };

  Connection(Shared& shared, Lane& lane, Descriptor socket, Peer peer, const TlsContext& tls)
      : limits_(shared.limits),
        lane_(lane),
        peer_(std::move(peer)),
        socket_(watched(shared.loop, std::move(socket))),
        timer_(shared.loop.get_executor()),
        stream_(tls ? tls_server_stream(socket_.native_handle(), tls) : plain_stream(socket_.native_handle())) {}

  Phase phase() const { return phase_; }
  const std::string& peer() const { return peer_.name; }
  Clock::time_point waiting_since() const { return waiting_since_; }
  size_t reply_size() const { return reply_.body.size(); }
  const std::string& path() const { return request_.path; }
  Manner manner() const { return manner_; }

  void start() {
    enter(Phase::reading, limits_.request_seconds);
    attempt(&Connection::read);
  }

  Request take_request() {
    phase_ = Phase::handling;
    return std::exchange(request_, {});
  }

  void send(Reply reply) {
    reply_ = std::move(reply);
    unsent_ = {reply_.head, reply_.body};
    enter(Phase::writing, limits_.response_seconds);
    attempt(&Connection::write);
  }

  void abort() {
    discard_on_close(socket_.native_handle());
    close();
  }

 private:
  using Action = void (Connection::*)();

  void close() { lane_.remove(*this); }

  // Whatever goes wrong ends only this connection.
  void attempt(Action action) {
    try {
      (this->*action)();
    } catch (const std::exception&) {
      close();
    }
  }

  void await(Step step, Action action) {
    socket_.async_wait(step == Step::needs_room ? Socket::wait_write : Socket::wait_read,
                       [weak = weak_from_this(), action](error_code error) {
                         if (const auto self = weak.lock()) error ? self->close() : self->attempt(action);
                       });
  }

  void enter(Phase phase, double seconds) {
    phase_ = phase;
    waiting_since_ = Clock::now();
    timer_.expires_at(seconds_from_now(seconds));
    timer_.async_wait([weak = weak_from_this()](error_code) {
      // A timer that is set anew may have fired already, so only the clock tells.
      if (const auto self = weak.lock(); self && self->timer_.expiry() <= Clock::now()) self->time_out();
    });
  }

  void time_out() {
    if (phase_ == Phase::handling) return;  // its client is not the one who is late
    phase_ == Phase::writing ? abort() : close();
  }

  // Once for each turn of the loop, so that a client who never stops sending holds up no other.
  void read() {
    ReadBuffer buffer;
    const auto [step, bytes] = stream_->read(buffer);
    if (step == Step::ended) return close();
    if (!parse(bytes)) await(step, &Connection::read);
  }

  // False if the request needs more bytes.
  bool parse(std::string_view bytes) {
    try {
      const bool whole = reader_.feed(bytes);
      manner_ = reader_.manner();
      if (!whole) {
        if (phase_ == Phase::idle && reader_.has_begun()) enter(Phase::reading, limits_.request_seconds);
        if (reader_.take_expectation()) invite_body();
        return false;
      }
      request_ = reader_.take();
    } catch (const BadMessage& bad) {
      send(failure(bad.status, bad.what(), {}));
      return true;
    }
    request_.peer = peer_.user;
    enter(Phase::queued, limits_.response_seconds);
    lane_.start_handlers();
    return true;
  }

  void invite_body() {
    const std::string head = continue_head();
    Unsent unsent{head};
    if (stream_->write(unsent) != Step::done) throw Error("the client does not read");
  }

  void write() {
    const Step step = stream_->write(unsent_);
    if (step == Step::ended) return close();
    if (step != Step::done) {
      waiting_since_ = Clock::now();  // a client that keeps reading is the last to be evicted
      await(step, &Connection::write);
      return lane_.limit_unsent();
    }
    // Assigning an empty string would keep the memory.
    if (std::exchange(reply_, {}).keep_alive) {
      enter(Phase::idle, limits_.idle_seconds);
      if (!parse({})) await(Step::needs_input, &Connection::read);
    } else {
      stream_->finish();
      enter(Phase::closing, limits_.request_seconds);
      await(Step::needs_input, &Connection::drain);
    }
  }

  // Closing with input unread resets the connection, which can lose the response on its way.
  void drain() {
    ReadBuffer buffer;
    if (plain_stream(socket_.native_handle())->read(buffer).step == Step::ended) return close();
    await(Step::needs_input, &Connection::drain);
  }

  const Limits& limits_;
  Lane& lane_;
  Peer peer_;
  Socket socket_;
  Timer timer_;
  std::unique_ptr<Stream> stream_;
  Phase phase_ = Phase::reading;
  Clock::time_point waiting_since_;
  RequestReader reader_;
  Request request_;
  Manner manner_;
  Reply reply_;
  Unsent unsent_;
};

void Lane::admit(Descriptor socket, Peer peer, const TlsContext& tls) {
  if (is_full()) evict_one([](const Connection& old) { return old.phase() != Connection::Phase::handling; });
  if (is_full()) return;
  const auto connection = std::make_shared<Connection>(shared_, *this, std::move(socket), std::move(peer), tls);
  connections_.push_back(connection);
  connection->start();
}

void Lane::remove(const Connection& connection) {
  std::erase_if(connections_, [&](const auto& held) { return held.get() == &connection; });
}

// The one that has waited longest, of the peer that has the most.
template <class Filter>
void Lane::evict_one(Filter may_go) {
  std::map<std::string_view, int> held;
  for (const auto& connection : connections_) held[connection->peer()] += may_go(*connection);
  const auto claim = [&](const Connection& one) { return std::pair(-held[one.peer()], one.waiting_since()); };
  std::shared_ptr<Connection> weakest;
  for (const auto& connection : connections_) {
    if (may_go(*connection) && (!weakest || claim(*connection) < claim(*weakest))) weakest = connection;
  }
  if (weakest) weakest->abort();
}

// The largest does not count, so that a response of any size can be sent.
void Lane::limit_unsent() {
  while (true) {
    size_t total = 0, largest = 0;
    for (const auto& connection : connections_) {
      total += connection->reply_size();
      largest = std::max(largest, connection->reply_size());
    }
    if (total - largest <= shared_.limits.unsent_bytes) return;
    evict_one([](const Connection& connection) { return connection.reply_size() > 0; });
  }
}

void Lane::start_handlers() {
  while (running_.size() < most_handlers) {
    std::shared_ptr<Connection> next;
    for (const auto& connection : connections_) {
      if (connection->phase() != Connection::Phase::queued) continue;
      if (running_.count(connection->path()) >= most_handlers_for_path) continue;
      if (!next || connection->waiting_since() < next->waiting_since()) next = connection;
    }
    if (!next) return;
    start_handler(next);
  }
}

void Lane::start_handler(const std::shared_ptr<Connection>& connection) {
  const auto place = running_.insert(connection->path());
  const auto reply = std::make_shared<Reply>();
  auto work = [&shared = shared_, reply, manner = connection->manner(), request = connection->take_request()] {
    *reply = answer(shared.handler, request, manner);
  };
  auto deliver = [this, reply, place, weak = connection->weak_from_this()] {
    running_.erase(place);
    if (const auto waiting = weak.lock()) waiting->send(std::move(*reply));
    start_handlers();
  };
  // A worker may outlive the lane, so only the loop, which ends first, touches it.
  shared_.workers.run({std::move(work), [&loop = shared_.loop, deliver] { asio::post(loop, deliver); }});
}

class Listener {
 public:
  enum class Kind { tcp, local };

  Listener(Shared& shared, Kind kind, Descriptor socket, TlsContext tls = {})
      : kind_(kind),
        socket_(watched(shared.loop, std::move(socket))),
        timer_(shared.loop.get_executor()),
        tls_(std::move(tls)),
        everyone_(shared),
        owners_(shared) {
    await();
  }

 private:
  void await() {
    socket_.async_wait(Socket::wait_read, [this](error_code error) { error ? pause(pause_after_error) : accept(); });
  }

  void pause(std::chrono::milliseconds span) {
    timer_.expires_after(span);
    timer_.async_wait([this](error_code) { await(); });
  }

  void accept() {
    Descriptor socket(::accept4(socket_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return errno == EAGAIN || errno == ECONNABORTED ? await() : pause(pause_after_error);
    try {
      Peer peer = peer_of(socket.number());
      Lane& lane = peer.user == uid_t{0} || peer.user == ::geteuid() ? owners_ : everyone_;
      lane.admit(std::move(socket), std::move(peer), tls_);
    } catch (const std::exception&) {
      return await();  // it has hung up already, or there is no memory for it
    }
    // A Unix socket never pauses, since root may be next in its queue.
    kind_ == Kind::tcp&& everyone_.is_full() ? pause(pause_when_full) : await();
  }

  Kind kind_;
  Socket socket_;
  Timer timer_;
  TlsContext tls_;
  Lane everyone_, owners_;
};

}  // namespace

struct Server::Parts {
  Shared shared;
  std::optional<Listener> tcp, local;
  std::string url, socket_file;
  std::thread thread;

  ~Parts() {
    shared.loop.stop();
    if (thread.joinable()) thread.join();
    if (!socket_file.empty()) ::unlink(socket_file.c_str());
  }
};

Server::Server(const Listeners& listeners, Handler handler) try : parts_(std::make_unique<Parts>()) {
  Shared& shared = parts_->shared;
  shared.limits = listeners.limits;
  shared.handler = std::move(handler);
  if (!listeners.address.empty()) {
    const bool secure = !listeners.certificate.empty() || !listeners.key.empty();
    const TlsContext tls = secure ? server_context(listeners.certificate, listeners.key) : nullptr;
    Descriptor socket = listen_tcp(listeners.address);
    parts_->url = (secure ? "https://" : "http://") + bound_address(socket.number()).text();
    parts_->tcp.emplace(shared, Listener::Kind::tcp, std::move(socket), tls);
  }
  if (!listeners.socket.empty()) {
    Descriptor socket = listen_local(listeners.socket);
    parts_->socket_file = listeners.socket;
    parts_->local.emplace(shared, Listener::Kind::local, std::move(socket));
  }
  parts_->thread = std::thread([&shared] { shared.loop.run(); });
} catch (const std::runtime_error& error) {
  throw Error(error.what());  // Asio and std::thread have types of their own
}

Server::~Server() = default;

std::string Server::url() const { return parts_->url; }

}  // namespace gpuvet::http
