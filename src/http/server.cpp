// One thread moves every connection's bytes and owns all of their state. Only handlers run on others.

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <unordered_map>

#include "http/message.hpp"
#include "http/queues.hpp"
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
using Progress = RequestReader::Progress;

constexpr size_t usual_largest_body = size_t{64} << 10;
// Of requests that are not yet admitted, in each lane. Apart from the others, so that strangers cannot crowd those out.
constexpr size_t most_bytes_of_heads = size_t{8} << 20;
// Strangers keep one place in this many, or in a full server each newcomer would evict the one before it.
constexpr size_t places_per_stranger = 16;
// After an error such as EMFILE the socket stays readable, so trying again at once would spin.
constexpr std::chrono::milliseconds pause_after_error{100};
// Clients that come back as soon as they are evicted must not push a newcomer out before it has shaken hands.
Clock::duration pause_when_full(size_t places) {
  constexpr Clock::duration to_replace_all = std::chrono::seconds(2), longest = std::chrono::milliseconds(2);
  return std::min(longest, to_replace_all / static_cast<Clock::rep>(places + 1));
}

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
  if (manner.head_only || !allows_body(response.status)) return reply;
  if (!join_if_small(reply.head, response.body)) reply.body = std::move(response.body);
  return reply;
}

Response failure(int status, const std::string& why) { return {status, "text/plain; charset=utf-8", why + "\n"}; }

// An exception's text may not be for every caller's eyes.
Response internal_error() { return failure(500, "internal error"); }

Reply answer(const Handler& handler, const Request& request, Manner manner) {
  try {
    return reply_of(handler(request), manner);
  } catch (...) {
    return reply_of(internal_error(), manner);
  }
}

struct Shared {
  Limits limits;
  Handler handler;
  decltype(Listeners::admit) admit;
  decltype(Listeners::shortcut) shortcut;
  asio::io_context loop{1};
  Workers workers;  // after the loop, which they post to until they end
};

class Connection;

// Connections that compete for places, memory and threads. What one lane takes, another never lacks.
class Lane {
 public:
  explicit Lane(Shared& shared)
      : unadmitted(most_bytes_of_heads),
        unhandled(shared.limits.unhandled_bytes),
        unsent(shared.limits.unsent_bytes),
        shared_(shared),
        ordinary_(shared.limits.handlers, shared.limits.handlers_for_path),
        urgent_(SIZE_MAX, shared.limits.handlers_for_path) {}

  Crowd<Connection> strangers, known;  // all but those whose handler runs
  Crowd<Connection> slow_readers;
  Budget<Connection> unadmitted, unhandled, unsent;

  bool is_full() const { return connections_.size() >= shared_.limits.connections; }
  void add(Descriptor socket, Peer peer, const TlsContext& tls);
  void remove(const Connection& connection) { connections_.erase(&connection); }
  Turns<Connection>& turns_for(const std::string& path) {
    return shared_.limits.urgent_paths.contains(path) ? urgent_ : ordinary_;
  }
  void start_handlers(Turns<Connection>& turns);

 private:
  void evict_one();
  void start_handler(Connection& connection, Turns<Connection>& turns);

  Shared& shared_;
  Turns<Connection> ordinary_, urgent_;
  // Last, since they have places in all of the above.
  std::unordered_map<const Connection*, std::shared_ptr<Connection>> connections_;
};

// Its lane owns it, and whatever it waits for holds it weakly, so leaving the lane closes it and frees its memory.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, Lane& lane, Descriptor socket, Peer peer, const TlsContext& tls)
      : shared_(shared),
        limits_(shared.limits),
        lane_(lane),
        peer_(std::move(peer)),
        socket_(watched(shared.loop, std::move(socket))),
        timer_(shared.loop.get_executor(), Clock::time_point::max()),
        stream_(tls ? tls_server_stream(socket_.native_handle(), tls) : plain_stream(socket_.native_handle())) {}

  Manner manner() const { return reader_.manner(); }

  void start() {
    enter(Phase::reading, limits_.request_seconds);
    attempt(&Connection::read);
  }

  Request take_request() {
    phase_ = Phase::handling;
    leave_queues();
    return reader_.take();
  }

  void send(Reply reply) {
    reply_ = std::move(reply);
    unsent_ = {reply_.head, reply_.body};
    phase_ = Phase::writing;
    set_deadline(seconds_from_now(limits_.response_seconds));
    attempt(&Connection::write);
  }

  void abort() {
    discard_on_close(socket_.native_handle());
    close();
  }

 private:
  enum class Phase { idle, reading, queued, handling, writing, closing };
  using Action = void (Connection::*)();

  void close() {
    const auto until_return = shared_from_this();
    leave_queues();
    lane_.remove(*this);
  }

  void leave_queues() {
    among_evictable_.reset();
    among_slow_readers_.reset();
    in_budget_.reset();
    in_line_.reset();
  }

  // Whatever goes wrong ends only this connection.
  void attempt(Action action) {
    try {
      (this->*action)();
    } catch (const std::exception&) {
      close();
    }
  }

  // Only the latest wait counts: a request may be refused while it waits for more bytes.
  void await(Step step, Action action) {
    socket_.async_wait(step == Step::needs_room ? Socket::wait_write : Socket::wait_read,
                       [weak = weak_from_this(), action, wait = ++waits_](error_code error) {
                         const auto self = weak.lock();
                         if (self && self->waits_ == wait) error ? self->close() : self->attempt(action);
                       });
  }

  void enter(Phase phase, double seconds) {
    phase_ = phase;
    postpone_eviction();
    set_deadline(seconds_from_now(seconds));
  }

  void postpone_eviction() { among_evictable_.emplace(is_known_ ? lane_.known : lane_.strangers, *this, peer_.name); }

  // A timer that fires early is set again, which is cheaper than moving it several times in each request.
  void set_deadline(Clock::time_point deadline) {
    deadline_ = deadline;
    if (deadline_ < timer_.expiry()) set_timer();
  }

  void set_timer() {
    timer_.expires_at(deadline_);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->check_deadline();
    });
  }

  void check_deadline() {
    if (phase_ == Phase::handling) deadline_ = Clock::time_point::max();  // its client is not the one who is late
    if (deadline_ > Clock::now()) return set_timer();
    phase_ == Phase::writing ? abort() : close();
  }

  // Time cannot be saved up, so a client that stops is noticed soon however much it has sent.
  void earn_time(size_t bytes) {
    const double left = std::chrono::duration<double>(deadline_ - Clock::now()).count();
    const double earned = static_cast<double>(bytes) / limits_.body_bytes_per_second;
    deadline_ = seconds_from_now(std::min(left + earned, limits_.request_seconds));
  }

  // Once for each turn of the loop, so that a client who never stops sending holds up no other.
  void read() {
    ReadBuffer buffer;
    const auto [step, bytes] = stream_->read(buffer);
    if (step == Step::ended) return close();
    if (largest_body_ > usual_largest_body && !bytes.empty()) {
      earn_time(bytes.size());
      postpone_eviction();
    }
    parse(bytes, step);
  }

  void resume() { parse({}, Step::needs_input); }

  void parse(std::string_view bytes, Step obstacle) try {
    Progress progress = reader_.feed(bytes);
    if (progress == Progress::head) {
      if (std::optional<Response> refusal = admit()) return refuse(std::move(*refusal));
      progress = reader_.feed({});
    }
    const bool is_invited = reader_.take_expectation();
    if (progress == Progress::whole) return dispatch();
    if (is_invited) invite_body();
    await(obstacle, &Connection::read);
    if (!reader_.has_begun()) return;
    if (phase_ == Phase::idle) enter(Phase::reading, limits_.request_seconds);
    account_for_request();
  } catch (const BadMessage& bad) {
    give_up(failure(bad.status, bad.what()));
  }

  std::optional<Response> admit() {
    Request& request = reader_.request();
    request.peer = peer_.user;
    if (!peer_.user) request.address = peer_.name;
    std::variant<size_t, Response> decision = usual_largest_body;
    try {
      if (shared_.admit) decision = shared_.admit(request);
    } catch (...) {
      return internal_error();
    }
    if (auto* refusal = std::get_if<Response>(&decision)) return std::move(*refusal);
    largest_body_ = std::get<size_t>(decision);
    reader_.allow_body(*largest_body_);
    return std::nullopt;
  }

  // If all of the request is here, the connection lasts: a client that is told to slow down need not shake hands again.
  void refuse(Response refusal) {
    reader_.allow_body(SIZE_MAX);
    if (reader_.feed({}) != Progress::whole) return give_up(std::move(refusal));
    Reply reply = reply_of(std::move(refusal), manner());
    reader_.take();
    send(std::move(reply));
  }

  // Answers without reading the rest of the request, after which the connection can only close.
  void give_up(Response response) {
    const Manner closing{.head_only = manner().head_only};
    reader_.abandon();
    leave_queues();
    send(reply_of(std::move(response), closing));
  }

  void invite_body() {
    const std::string head = continue_head();
    Unsent unsent{head};
    if (stream_->write(unsent) != Step::done) throw Error("the client does not read");
  }

  void dispatch() {
    is_known_ = is_known_ || (shared_.admit && largest_body_ > 0);
    std::optional<Reply> reply = take_shortcut();
    if (!reply) return queue();
    reader_.take();
    send(std::move(*reply));
  }

  std::optional<Reply> take_shortcut() try {
    std::optional<Response> response = shared_.shortcut ? shared_.shortcut(reader_.request()) : std::nullopt;
    if (!response) return std::nullopt;
    return reply_of(std::move(*response), manner());
  } catch (...) {
    return reply_of(internal_error(), manner());
  }

  void queue() {
    phase_ = Phase::queued;
    Turns<Connection>& turns = lane_.turns_for(reader_.request().path);
    in_line_.emplace(turns, *this, reader_.request().path);
    lane_.start_handlers(turns);
    if (phase_ != Phase::queued) return;
    enter(Phase::queued, limits_.response_seconds);
    account_for_request();
  }

  // The largest requests give way, so that small ones always get through.
  void account_for_request() {
    Budget<Connection>& budget = largest_body_ ? lane_.unhandled : lane_.unadmitted;
    in_budget_.emplace(budget, *this, reader_.bytes_held());
    while (budget.is_exceeded()) {
      Response busy = failure(503, "too many requests are in progress");
      busy.headers.emplace("Retry-After", "5");
      budget.largest().shared_from_this()->give_up(std::move(busy));
    }
  }

  void write() {
    const Step step = stream_->write(unsent_);
    if (step == Step::ended) return close();
    if (step != Step::done) return await_reader(step);
    leave_queues();
    largest_body_.reset();
    // Assigning an empty string would keep the memory.
    if (std::exchange(reply_, {}).keep_alive) {
      enter(Phase::idle, limits_.idle_seconds);
      // A request that is here already waits for a later turn, so that a string of them holds up no other client.
      reader_.has_begun() ? await(Step::needs_room, &Connection::resume) : await(Step::needs_input, &Connection::read);
    } else {
      stream_->finish();
      enter(Phase::closing, limits_.request_seconds);
      drain_ends_ = seconds_from_now(std::max(limits_.request_seconds, limits_.response_seconds));
      await(Step::needs_input, &Connection::drain);
    }
  }

  // A client that keeps reading is the last to be evicted.
  void await_reader(Step step) {
    await(step, &Connection::write);
    postpone_eviction();
    among_slow_readers_.emplace(lane_.slow_readers, *this, peer_.name);
    in_budget_.emplace(lane_.unsent, *this, reply_.body.size());
    while (lane_.unsent.is_exceeded()) lane_.slow_readers.weakest()->abort();
  }

  // Closing with input unread resets the connection, which can lose the response on its way. And many clients look
  // for a response only when they have sent everything.
  void drain() {
    ReadBuffer buffer;
    const auto [step, bytes] = plain_stream(socket_.native_handle())->read(buffer);
    if (step == Step::ended) return close();
    earn_time(bytes.size());
    deadline_ = std::min(deadline_, drain_ends_);
    await(Step::needs_input, &Connection::drain);
  }

  const Shared& shared_;
  const Limits& limits_;
  Lane& lane_;
  Peer peer_;
  Socket socket_;
  Timer timer_;
  std::unique_ptr<Stream> stream_;
  Phase phase_ = Phase::reading;
  bool is_known_ = false;
  unsigned waits_ = 0;
  Clock::time_point deadline_, drain_ends_;
  RequestReader reader_;
  std::optional<size_t> largest_body_;  // once the request is admitted
  Reply reply_;
  Unsent unsent_;
  std::optional<Crowd<Connection>::Place> among_evictable_, among_slow_readers_;
  std::optional<Budget<Connection>::Place> in_budget_;
  std::optional<Turns<Connection>::Place> in_line_;
};

void Lane::add(Descriptor socket, Peer peer, const TlsContext& tls) {
  if (is_full()) evict_one();
  if (is_full()) return;
  const auto connection = std::make_shared<Connection>(shared_, *this, std::move(socket), std::move(peer), tls);
  connections_.emplace(connection.get(), connection);
  connection->start();
}

void Lane::evict_one() {
  const bool has_many_strangers = strangers.size() > shared_.limits.connections / places_per_stranger;
  if (Connection* weakest = (has_many_strangers || known.size() == 0 ? strangers : known).weakest()) weakest->abort();
}

void Lane::start_handlers(Turns<Connection>& turns) {
  while (Connection* next = turns.next()) start_handler(*next, turns);
}

void Lane::start_handler(Connection& connection, Turns<Connection>& turns) {
  const Manner manner = connection.manner();
  Request request = connection.take_request();
  turns.begin(request.path);
  const auto reply = std::make_shared<Reply>();
  auto deliver = [this, &turns, reply, path = request.path, weak = connection.weak_from_this()] {
    turns.end(path);
    start_handlers(turns);
    if (const auto waiting = weak.lock()) waiting->send(std::move(*reply));
  };
  auto work = [&shared = shared_, reply, manner, request = std::move(request)] {
    *reply = answer(shared.handler, request, manner);
  };
  // A worker may outlive the lane, so only the loop, which ends first, touches it.
  shared_.workers.run({std::move(work), [&loop = shared_.loop, deliver] { asio::post(loop, deliver); }});
}

class Listener {
 public:
  enum class Kind { tcp, local };

  Listener(Shared& shared, Kind kind, Descriptor socket, TlsContext tls = {})
      : kind_(kind),
        pause_when_full_(pause_when_full(shared.limits.connections)),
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

  void pause(Clock::duration span) {
    timer_.expires_after(span);
    timer_.async_wait([this](error_code) { await(); });
  }

  // One for each turn of the loop, so that a rush of handshakes holds up nobody who is connected.
  void accept() {
    Descriptor socket(::accept4(socket_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return errno == EAGAIN || errno == ECONNABORTED ? await() : pause(pause_after_error);
    try {
      Peer peer = peer_of(socket.number());
      Lane& lane = peer.user == uid_t{0} || peer.user == ::geteuid() ? owners_ : everyone_;
      lane.add(std::move(socket), std::move(peer), tls_);
    } catch (const std::exception&) {
      return await();  // it has hung up already, or there is no memory for it
    }
    // A Unix socket never pauses, since root may be next in its queue.
    kind_ == Kind::tcp&& everyone_.is_full() ? pause(pause_when_full_) : await();
  }

  Kind kind_;
  Clock::duration pause_when_full_;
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
  shared.limits.connections = make_room_for_sockets(listeners.limits.connections);
  shared.admit = listeners.admit;
  shared.shortcut = listeners.shortcut;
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

bool Server::is_loopback(const std::string& address) { return is_loopback_address(address); }

std::string Server::url() const { return parts_->url; }

}  // namespace gpuvet::http
