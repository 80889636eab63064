#include "http/http.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "http/socket.hpp"
#include "os/temporary.hpp"

namespace gpuvet::http {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::AllOf, testing::EndsWith, testing::HasSubstr, testing::Not, testing::StartsWith;

constexpr double patience = 10;  // seconds; only a failing test waits this long
constexpr size_t large = size_t{2} << 20;
constexpr uid_t nobody = 65534;

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = seconds_from_now(patience); Clock::now() < deadline; std::this_thread::sleep_for(1ms)) {
    if (condition()) return true;
  }
  return false;
}

double cpu_seconds_during(std::chrono::milliseconds span) {
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(span);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

std::string get_text(const std::string& target, const std::string& headers = "") {
  return "GET " + target + " HTTP/1.1\r\n" + headers + "\r\n";
}

std::string post_head(const std::string& target, size_t length, const std::string& headers = "") {
  return "POST " + target + " HTTP/1.1\r\nContent-Length: " + std::to_string(length) + "\r\n" + headers + "\r\n";
}

// The query says how large the body may be. Without that, the request is refused.
std::variant<size_t, Response> admit_by_query(const Request& request) {
  if (request.query.contains("throw")) throw std::runtime_error("a secret");
  if (!request.query.contains("allow")) return Response{.status = 401, .body = "<" + request.address + ">"};
  return std::stoul(request.query.at("allow"));
}

std::string repeated(int times, const std::function<std::string(const std::string& number)>& part) {
  std::string text;
  for (int i = 0; i < times; ++i) text += part(std::to_string(i));
  return text;
}

// One end of a connection, that sends exactly what it is told to.
struct Wire {
  Descriptor socket;

  void send(std::string_view text) const {
    while (!text.empty() && wait_for(socket.number(), POLLOUT, seconds_from_now(patience))) {
      const ssize_t sent = ::send(socket.number(), text.data(), text.size(), MSG_NOSIGNAL);
      if (sent < 0) return;
      text.remove_prefix(static_cast<size_t>(sent));
    }
  }

  // Up to that ending, or else until the other end closes.
  std::string receive(std::string_view ending = "") const {
    std::string text, buffer(65536, '\0');
    while (ending.empty() || !text.ends_with(ending)) {
      if (!wait_for(socket.number(), POLLIN, seconds_from_now(patience))) return "still open";
      const ssize_t got = ::recv(socket.number(), buffer.data(), buffer.size(), 0);
      if (got <= 0) break;
      text.append(buffer, 0, static_cast<size_t>(got));
    }
    return text;
  }

  bool is_closed() const {
    pollfd watched{socket.number(), POLLRDHUP, 0};
    return ::poll(&watched, 1, 0) > 0;
  }
  bool closes() const { return wait_for(socket.number(), POLLRDHUP, seconds_from_now(patience)); }
  bool has_input() const { return wait_for(socket.number(), POLLIN, seconds_from_now(patience)); }
};

class Http : public testing::Test {
 protected:
  void TearDown() override {
    released = true;
    server.reset();
  }

  Response handle(const Request& request) {
    if (request.path == "/throw") throw std::runtime_error("a secret");
    if (request.path == "/large") return {.body = std::string(large, 'x')};
    if (request.path == "/empty") return {.status = 204, .body = "dropped"};
    if (request.path == "/same") return {.status = 304, .body = "dropped"};
    if (request.path == "/address") return {.body = request.address};
    if (request.path == "/size") return {.body = "<" + std::to_string(request.body.size()) + ">"};
    if (request.path == "/header") return {.headers = request.query};
    if (request.path == "/peer") return {.body = request.peer ? std::to_string(*request.peer) : "none"};
    if (request.path.starts_with("/slow")) {
      ++slow_handlers;
      eventually([this] { return released.load(); });
    }
    std::string echo = request.method + " " + request.path;
    for (const auto& [name, value] : request.query) echo.append(" ").append(name).append("=").append(value);
    if (request.headers.contains("x-note")) echo += " note:" + request.headers.at("x-note");
    return {.content_type = "text/plain", .body = echo + " <" + request.body + ">"};
  }

  void start() {
    server.emplace(listeners, [this](const Request& request) { return handle(request); });
  }
  std::string start_error() {
    return error_of([this] { start(); });
  }

  void make_certificate(const std::string& name, const std::string& subjects) const {
    const std::string command =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=" +
        subjects + " -keyout '" + folder.path(name + ".key") + "' -out '" + folder.path(name) + "' 2>/dev/null";
    ASSERT_EQ(std::system(command.c_str()), 0);
  }
  void use_tls(const std::string& subjects = "DNS:localhost,IP:127.0.0.1") {
    make_certificate("server", subjects);
    listeners.certificate = folder.path("server");
    listeners.key = folder.path("server.key");
  }

  Url url(const std::string& target = "/", const std::string& host = "") const {
    Url parsed = Url::parse(server->url() + target);
    if (!host.empty()) parsed.host = host;
    return parsed;
  }
  Response get(const std::string& target, const std::string& host = "") const {
    return fetch(url(target, host), {.authorities = listeners.certificate});
  }

  Wire connect(const std::string& text = "") const {
    Wire wire{connect_tcp({url().host, url().port}, seconds_from_now(patience))};
    wire.send(text);
    return wire;
  }
  // Needs root. The bare system call changes only this thread's user.
  Wire connect_as(uid_t user, const std::string& text = "") const {
    fs::permissions(folder.path("."), fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
    Wire wire;
    std::thread([&] {
      ASSERT_EQ(::syscall(SYS_setresuid, -1, user, -1), 0);
      wire.socket = connect_local(listeners.socket, seconds_from_now(patience));
    }).join();
    wire.send(text);
    return wire;
  }

  os::TemporaryFolder folder;
  Listeners listeners{.address = "127.0.0.1:0", .socket = folder.path("socket")};
  std::atomic<int> slow_handlers = 0;
  std::atomic<bool> released = false;
  std::optional<Server> server;
};

TEST_F(Http, PassesARequestAndItsResponse) {
  start();
  const Response response =
      fetch(url("/a?x=1+2&y=%2F%26&z"), {.method = "POST", .headers = {{"X-Note", "hello"}}, .body = "text"});
  EXPECT_EQ(response.status, 200);
  EXPECT_EQ(response.content_type, "text/plain");
  EXPECT_EQ(response.body, "POST /a x=1 2 y=/& z= note:hello <text>");
  EXPECT_EQ(response.headers.at("x-content-type-options"), "nosniff");
  EXPECT_EQ(response.headers.at("cache-control"), "no-store");
  EXPECT_EQ(get("/large").body.size(), large);
}

TEST_F(Http, LetsAHandlerSetHeadersButNotFraming) {
  start();
  const Response response = get("/header?cache-control=max-age=9&Content-Length=7&Transfer-Encoding=chunked");
  EXPECT_EQ(response.headers.at("cache-control"), "max-age=9");
  EXPECT_EQ(response.headers.at("content-length"), "0");
  EXPECT_FALSE(response.headers.contains("transfer-encoding"));
}

TEST_F(Http, NeverWritesALineBreakInAHeader) {
  start();
  for (const char* query : {"a=1%0D%0Ab:2", "a=1%0Ab:2", "a%0D%0Ab=2", "a=%00"}) {
    EXPECT_EQ(get(std::string("/header?") + query).status, 500) << query;
  }
  EXPECT_THAT(error_of([&] { fetch(url(), {.headers = {{"A", "1\r\nB: 2"}}}); }), HasSubstr("line break"));
  EXPECT_THAT(error_of([&] { fetch(url(), {.method = "GET /\r\n"}); }), HasSubstr("method"));
  EXPECT_THAT(error_of([&] { fetch_local(listeners.socket, "/a\r\nb", {}); }), HasSubstr("path"));
}

TEST_F(Http, HidesAHandlersException) {
  start();
  const Response response = get("/throw");
  EXPECT_EQ(response.status, 500);
  EXPECT_THAT(response.body, Not(HasSubstr("secret")));
}

TEST_F(Http, KeepsAConnectionUntilAskedToClose) {
  start();
  const Wire wire = connect(get_text("/1"));
  EXPECT_THAT(wire.receive("<>"), EndsWith("GET /1 <>"));
  wire.send(get_text("/2") + get_text("/3", "Connection: close\r\n"));
  EXPECT_THAT(wire.receive(), AllOf(HasSubstr("GET /2 <>HTTP/1.1 200"), EndsWith("GET /3 <>")));
  EXPECT_THAT(connect("GET /old HTTP/1.0\r\n\r\n").receive(), EndsWith("GET /old <>"));
}

TEST_F(Http, SendsNoBodyForHeadOrNoContent) {
  start();
  EXPECT_THAT(connect("HEAD /large HTTP/1.0\r\n\r\n").receive(),
              AllOf(HasSubstr("Content-Length: " + std::to_string(large)), EndsWith("\r\n\r\n")));
  EXPECT_THAT(connect("GET /empty HTTP/1.0\r\n\r\n").receive(), AllOf(Not(HasSubstr("Length")), EndsWith("\r\n\r\n")));
  EXPECT_THAT(connect("GET /same HTTP/1.0\r\n\r\n").receive(), AllOf(Not(HasSubstr("Length")), EndsWith("\r\n\r\n")));
  EXPECT_EQ(fetch(url("/large"), {.method = "HEAD"}).body, "");
}

TEST_F(Http, ReadsAChunkedRequestByteByByte) {
  start();
  const Wire wire = connect();
  for (const char c : get_text("/", "Transfer-Encoding: chunked\r\n") + "2\r\nab\r\n1\r\nc\r\n0\r\nX-Note: t\r\n\r\n") {
    wire.send({&c, 1});
    std::this_thread::sleep_for(200us);
  }
  EXPECT_THAT(wire.receive(">"), EndsWith("GET / <abc>"));
}

TEST_F(Http, InvitesABodyThatWaitsToBeAskedFor) {
  start();
  const Wire wire = connect("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(wire.receive("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  wire.send("ab");
  EXPECT_THAT(wire.receive(">"), EndsWith("PUT / <ab>"));
}

TEST_F(Http, RefusesAMalformedRequest) {
  start();
  for (const std::string& text :
       {std::string("nonsense\r\n\r\n"), get_text("x"), get_text("/?a=%4"), get_text("/?a=%zz"), get_text("/", "A\r\n"),
        get_text("/", "Content-Length: -1\r\n"), get_text("/", "Content-Length: 1\r\nContent-Length: 2\r\n"),
        get_text("/", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"),
        get_text("/", "Transfer-Encoding: gzip\r\n"), get_text("/", "Transfer-Encoding: chunked\r\n") + "z\r\n",
        get_text("/?" + repeated(101, [](const std::string& n) { return n + "&"; }))}) {
    EXPECT_THAT(connect(text).receive(), StartsWith("HTTP/1.1 400 ")) << text;
  }
}

TEST_F(Http, LimitsTheHeader) {
  start();
  const auto of_size = [](size_t size) { return get_text("/", "A: " + std::string(size - 23, 'a') + "\r\n"); };
  EXPECT_THAT(connect(of_size(16384)).receive(">"), StartsWith("HTTP/1.1 200 "));
  const std::string chunked = get_text("/", "Transfer-Encoding: chunked\r\n"), endless(40000, 'a');
  const std::string extension = chunked + "1;" + endless, trailer = chunked + "0\r\nA: " + endless;
  for (const std::string& text :
       {of_size(16385), "GET /" + endless, extension, trailer,
        get_text("/", repeated(20, [](const std::string&) { return "A: " + std::string(1000, 'a') + "\r\n"; })),
        get_text("/", repeated(101, [](const std::string& n) { return n + ": a\r\n"; }))}) {
    EXPECT_THAT(connect(text).receive(), StartsWith("HTTP/1.1 431 ")) << text.substr(0, 60);
  }
}

TEST_F(Http, LimitsTheBody) {
  start();
  const auto status = [&](size_t size) {
    return fetch(url(), {.method = "PUT", .body = std::string(size, 'a')}).status;
  };
  EXPECT_EQ(status(65536), 200);
  EXPECT_EQ(status(65537), 413);
  EXPECT_EQ(status(4 * large), 413);
  const std::string chunks =
      repeated(17, [](const std::string&) { return "1000\r\n" + std::string(4096, 'a') + "\r\n"; });
  EXPECT_THAT(connect(get_text("/", "Transfer-Encoding: chunked\r\n") + chunks).receive(), StartsWith("HTTP/1.1 413 "));
}

TEST_F(Http, ClosesOnARequestThatTrickles) {
  listeners.limits.request_seconds = 0.2;
  start();
  const Wire silent = connect(), trickling = connect(get_text("/"));
  trickling.receive(">");
  EXPECT_TRUE(eventually([&] {
    trickling.send("G");
    return trickling.is_closed();
  }));
  EXPECT_TRUE(silent.closes());
}

TEST_F(Http, ClosesAnIdleConnection) {
  listeners.limits = {.request_seconds = 60, .idle_seconds = 0.05};
  start();
  EXPECT_THAT(connect(get_text("/")).receive(), EndsWith("GET / <>"));
}

TEST_F(Http, ClosesOnAResponseThatIsNotRead) {
  listeners.limits.response_seconds = 0.05;
  start();
  EXPECT_TRUE(connect(get_text("/large")).closes());
}

TEST_F(Http, DoesNotCountAHandlersTime) {
  listeners.limits.response_seconds = 0.05;
  start();
  const Wire wire = connect(get_text("/slow"));
  std::this_thread::sleep_for(100ms);
  released = true;
  EXPECT_THAT(wire.receive(">"), EndsWith("GET /slow <>"));
}

TEST_F(Http, EvictsTheLongestWaiting) {
  listeners.limits = {.request_seconds = 60, .connections = 8};
  start();
  const Wire handled = connect(get_text("/slow"));
  ASSERT_TRUE(eventually([&] { return slow_handlers == 1; }));
  std::vector<Wire> idle;
  for (int i = 0; i < 100; ++i) idle.push_back(connect(i % 2 ? "GET /" : ""));
  EXPECT_EQ(get("/").status, 200);
  for (size_t i = 0; i < idle.size(); ++i) EXPECT_EQ(idle[i].is_closed(), i < 94) << i;
  EXPECT_FALSE(handled.is_closed());
}

TEST_F(Http, EvictsFromThePeerThatHasTheMost) {
  if (::geteuid() != 0) GTEST_SKIP() << "connecting as other users needs root";
  listeners.limits = {.request_seconds = 60, .connections = 4};
  start();
  const Wire modest = connect_as(nobody - 1);
  std::vector<Wire> greedy;
  for (int i = 0; i < 20; ++i) greedy.push_back(connect_as(nobody));
  EXPECT_TRUE(greedy[16].closes());
  modest.send(get_text("/peer", "Connection: close\r\n"));
  EXPECT_THAT(modest.receive(), EndsWith(std::to_string(nobody - 1)));
}

TEST_F(Http, KeepsThreadsForRoot) {
  if (::geteuid() != 0) GTEST_SKIP() << "connecting as other users needs root";
  start();
  std::vector<Wire> others;
  for (int i = 0; i < 100; ++i) others.push_back(connect_as(nobody, get_text("/slow" + std::to_string(i))));
  ASSERT_TRUE(eventually([&] { return slow_handlers == 6; }));
  EXPECT_EQ(fetch_local(listeners.socket, "/", {.seconds = 5}).status, 200);
  EXPECT_EQ(slow_handlers, 6);
}

TEST_F(Http, BoundsUnsentResponses) {
  listeners.limits.unsent_bytes = 2 * large;
  start();
  std::vector<Wire> deaf;
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(deaf.emplace_back(connect(get_text("/large"))).has_input());
  EXPECT_TRUE(eventually([&] { return std::ranges::count_if(deaf, &Wire::is_closed) == 7; }));
  EXPECT_EQ(get("/large").body.size(), large);
}

TEST_F(Http, AnswersOthersWhileAPathIsSlow) {
  start();
  std::vector<Wire> slow;
  for (int i = 0; i < 10; ++i) slow.push_back(connect(get_text("/slow")));
  ASSERT_TRUE(eventually([&] { return slow_handlers == 2; }));
  EXPECT_EQ(get("/healthz").status, 200);
  EXPECT_EQ(slow_handlers, 2);
  released = true;
  for (const Wire& wire : slow) EXPECT_THAT(wire.receive(">"), EndsWith("GET /slow <>"));
}

TEST_F(Http, WaitsForARunningHandlerWhenDestroyed) {
  start();
  const Wire wire = connect(get_text("/slow"));
  ASSERT_TRUE(eventually([&] { return slow_handlers == 1; }));
  const std::jthread releaser([&] {
    wire.closes();
    released = true;
  });
  server.reset();
  EXPECT_TRUE(released);
}

TEST_F(Http, SurvivesRunningOutOfDescriptors) {
  start();
  // UBSan needs a descriptor to check a type that it has not yet seen.
  const Wire first = connect(get_text("/"));
  first.receive(">");
  const Wire wire{Descriptor(::socket(AF_UNIX, SOCK_STREAM, 0))};
  sockaddr_un address{.sun_family = AF_UNIX};
  listeners.socket.copy(address.sun_path, sizeof address.sun_path - 1);

  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const int refused = ::connect(wire.socket.number(), reinterpret_cast<sockaddr*>(&address), sizeof address);
  const double cpu_seconds = cpu_seconds_during(150ms);
  ::setrlimit(RLIMIT_NOFILE, &usual);

  ASSERT_EQ(refused, 0);
  EXPECT_LT(cpu_seconds, 0.02);
  wire.send(get_text("/"));
  EXPECT_THAT(wire.receive(">"), StartsWith("HTTP/1.1 200 "));
}

TEST_F(Http, UsesNoCpuWhenIdle) {
  start();
  const Wire kept = connect(get_text("/")), deaf = connect(get_text("/large")), closing = connect("bad\r\n\r\n");
  ASSERT_TRUE(kept.has_input() && deaf.has_input() && closing.has_input());
  EXPECT_LT(cpu_seconds_during(100ms), 0.02);
}

TEST_F(Http, LeavesNoDescriptorToChildren) {
  const auto inheritable = [] {
    std::set<int> numbers;
    for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
      if (const int number = std::stoi(entry.path().filename()); ::fcntl(number, F_GETFD) == 0) numbers.insert(number);
    }
    return numbers;
  };
  const std::set<int> before = inheritable();
  start();
  const Wire wire = connect(get_text("/"));
  wire.receive(">");
  EXPECT_EQ(inheritable(), before);
}

TEST_F(Http, OutlivesAClientThatHangsUp) {
  use_tls();
  start();
  EXPECT_THROW(fetch(url("/large"), {.largest_reply = 1, .authorities = listeners.certificate}), Error);
  EXPECT_THROW(fetch_local(listeners.socket, "/slow", {.seconds = 0.05}), Error);
  EXPECT_THROW(fetch(url("/slow"), {.seconds = 0.05, .authorities = listeners.certificate}), Error);
  released = true;
  EXPECT_EQ(get("/slow").status, 200);
}

TEST_F(Http, ListensOnANameAndAgainOnTheSamePort) {
  listeners.address = "localhost:0";
  start();
  EXPECT_THAT(server->url(), StartsWith("http://127.0.0.1:"));
  EXPECT_EQ(get("/", "localhost").status, 200);
  listeners.address = "127.0.0.1:" + url().port;
  EXPECT_EQ(start_error(), "no error");
}

TEST_F(Http, ListensOnIpv6) {
  listeners.address = "[::1]:0";
  if (error_of([&] { listen_tcp(listeners.address); }) != "no error") GTEST_SKIP() << "this machine has no IPv6";
  start();
  EXPECT_THAT(server->url(), StartsWith("http://[::1]:"));
  EXPECT_EQ(get("/").status, 200);
}

TEST_F(Http, SaysWhyItCannotListen) {
  const Descriptor taken = listen_tcp("127.0.0.1:0");
  listeners.address = bound_address(taken.number()).text();
  EXPECT_EQ(start_error(), "cannot listen on " + listeners.address + ": Address already in use");
  for (const char* address : {"9747", "localhost", "127.0.0.1:65536", "127.0.0.1:x", "::1:80", "[::1", "[::1]80"}) {
    listeners.address = address;
    EXPECT_THAT(start_error(), HasSubstr("expected an address and a port")) << address;
  }
}

TEST_F(Http, TellsWhoCallsOnTheUnixSocket) {
  start();
  EXPECT_EQ(fetch_local(listeners.socket, "/peer", {}).body, std::to_string(::geteuid()));
  EXPECT_EQ(get("/peer").body, "none");
  EXPECT_EQ(fs::status(listeners.socket).permissions(), fs::perms(0666));
  server.reset();
  EXPECT_FALSE(fs::exists(listeners.socket));
}

TEST_F(Http, ReplacesAStaleSocketButNoOtherFile) {
  const auto local_error = [&] { return error_of([&] { fetch_local(listeners.socket, "/", {}); }); };
  EXPECT_THAT(local_error(), HasSubstr("No such file"));
  listen_local(listeners.socket);
  EXPECT_THAT(local_error(), HasSubstr("Connection refused"));
  start();
  EXPECT_EQ(local_error(), "no error");
  server.reset();
  std::ofstream(listeners.socket) << "precious";
  EXPECT_THAT(start_error(), HasSubstr("not a socket"));
  EXPECT_TRUE(fs::exists(listeners.socket));
}

TEST_F(Http, ReachesASocketWithALongPath) {
  const std::string deep = folder.path(std::string(200, 'd'));
  fs::create_directory(deep);
  listeners.socket = deep + "/socket";
  start();
  EXPECT_EQ(fetch_local(listeners.socket, "/", {}).status, 200);
  server.reset();
  EXPECT_TRUE(fs::is_empty(deep));
}

TEST_F(Http, SpeaksOnlyTlsWithACertificate) {
  use_tls();
  start();
  EXPECT_THAT(server->url(), StartsWith("https://"));
  EXPECT_EQ(get("/large").body.size(), large);
  EXPECT_EQ(get("/", "localhost").status, 200);
  const Call upload{.method = "PUT", .body = std::string(60000, 'a'), .authorities = listeners.certificate};
  EXPECT_EQ(fetch(url(), upload).body, "PUT / <" + upload.body + ">");
  EXPECT_THAT(connect(get_text("/")).receive(), Not(HasSubstr("HTTP")));
}

TEST_F(Http, RefusesTlsBefore12) {
  use_tls();
  start();
  const auto connects = [&](const std::string& version) {
    const std::string command =
        "openssl s_client -cipher DEFAULT@SECLEVEL=0 -connect 127.0.0.1:" + url().port + " " + version;
    return std::system((command + " </dev/null >/dev/null 2>&1").c_str()) == 0;
  };
  EXPECT_TRUE(connects("-tls1_2"));
  EXPECT_FALSE(connects("-tls1_1"));
}

TEST_F(Http, VerifiesTheServer) {
  use_tls("DNS:other.example");
  make_certificate("stranger", "IP:127.0.0.1");
  start();
  const auto trusting = [&](const std::string& file) { return error_of([&] { fetch(url(), {.authorities = file}); }); };
  EXPECT_THAT(error_of([&] { get("/"); }), HasSubstr("IP address mismatch"));
  EXPECT_THAT(error_of([&] { get("/", "localhost"); }), HasSubstr("hostname mismatch"));
  EXPECT_THAT(trusting(folder.path("stranger")), HasSubstr("not trusted: self-signed"));
  EXPECT_THAT(trusting(""), HasSubstr("trusted"));
  EXPECT_THAT(trusting(folder.path("absent")), HasSubstr("absent: No such file"));
}

TEST_F(Http, ReadsAuthoritiesAgainWhenTheyChange) {
  for (int round = 0; round < 2; ++round) {
    use_tls();
    fs::last_write_time(listeners.certificate, fs::file_time_type::clock::now() + round * 1h);
    start();
    EXPECT_EQ(get("/").status, 200);
  }
}

TEST_F(Http, SaysWhatIsWrongWithAKeyOrCertificate) {
  use_tls();
  make_certificate("other", "DNS:localhost");
  const auto error_with = [&](const std::string& certificate, const std::string& key) {
    listeners.certificate = folder.path(certificate);
    listeners.key = key.empty() ? "" : folder.path(key);
    return start_error();
  };
  EXPECT_THAT(error_with("server", "other.key"), HasSubstr("does not match"));
  EXPECT_THAT(error_with("server", "absent"), AllOf(HasSubstr("the key"), HasSubstr("absent: No such file")));
  EXPECT_THAT(error_with("absent", "server.key"), AllOf(HasSubstr("certificate"), HasSubstr("absent: No such file")));
  EXPECT_THAT(error_with("server", "server"), HasSubstr("expected a private key"));
  EXPECT_THAT(error_with("server", ""), HasSubstr("both"));
}

TEST_F(Http, TellsTheCallersAddress) {
  start();
  EXPECT_EQ(get("/address").body, "127.0.0.1");
  EXPECT_EQ(fetch_local(listeners.socket, "/address", {}).body, "");
}

TEST_F(Http, KnowsLoopbackAddresses) {
  for (const char* address : {"127.0.0.1:1", "127.9.9.9:0", "localhost:1", "[::1]:1", "[::ffff:127.0.0.1]:1"}) {
    EXPECT_TRUE(Server::is_loopback(address)) << address;
  }
  for (const char* address : {":1", "0.0.0.0:1", "[::]:1", "192.0.2.127:1", "[::ffff:192.0.2.1]:1", "[127::1]:1"}) {
    EXPECT_FALSE(Server::is_loopback(address)) << address;
  }
  EXPECT_THROW(Server::is_loopback("127.0.0.1"), Error);
}

TEST_F(Http, KeepsThreadsForUrgentPaths) {
  listeners.limits = {.handlers = 3, .handlers_for_path = 1, .urgent_paths = {"/healthz", "/slow-report"}};
  start();
  std::vector<Wire> slow;
  for (int i = 0; i < 10; ++i) slow.push_back(connect(get_text("/slow" + std::to_string(i))));
  for (int i = 0; i < 10; ++i) slow.push_back(connect(get_text("/slow-report")));
  ASSERT_TRUE(eventually([&] { return slow_handlers == 4; }));
  EXPECT_EQ(get("/healthz").status, 200);
  EXPECT_EQ(slow_handlers, 4);
  released = true;
  for (const Wire& wire : slow) EXPECT_THAT(wire.receive("<>"), StartsWith("HTTP/1.1 200 "));
}

TEST_F(Http, TakesAShortcutPastTheHandlers) {
  listeners.limits.handlers = 1;
  listeners.shortcut = [](const Request& request) -> std::optional<Response> {
    if (request.path == "/throw") throw std::runtime_error("a secret");
    if (request.path != "/short") return std::nullopt;
    return Response{.body = "short " + request.body + "."};
  };
  start();
  const Wire slow = connect(post_head("/slow", 2) + "ab");
  ASSERT_TRUE(eventually([&] { return slow_handlers == 1; }));
  EXPECT_THAT(connect(post_head("/short", 1) + "a" + get_text("/throw") + post_head("/short", 1) + "b").receive("b."),
              AllOf(HasSubstr("short a.HTTP/1.1 500 "), Not(HasSubstr("secret")), EndsWith("short b.")));
  released = true;
  EXPECT_THAT(slow.receive(">"), EndsWith("POST /slow <ab>"));
}

TEST_F(Http, RaisesTheLimitOnOpenFiles) {
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit few{100, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &few);
  listeners.limits = {.request_seconds = 60, .connections = 200};
  start();
  std::vector<Wire> idle;
  for (int i = 0; i < 150; ++i) idle.push_back(connect());
  EXPECT_EQ(get("/").status, 200);
  EXPECT_FALSE(idle.front().is_closed());
  ::setrlimit(RLIMIT_NOFILE, &usual);
}

class HttpAdmission : public Http {
 protected:
  HttpAdmission() { listeners.admit = admit_by_query; }

  Response post(const std::string& target, size_t size) const {
    return fetch(url(target), {.method = "POST", .body = std::string(size, 'a'), .authorities = listeners.certificate});
  }
};

TEST_F(HttpAdmission, RefusesBeforeTheBodyIsSent) {
  start();
  const std::string expect = "Expect: 100-continue\r\n";
  EXPECT_THAT(connect(post_head("/", 9, expect)).receive(),
              AllOf(StartsWith("HTTP/1.1 401 "), EndsWith("<127.0.0.1>")));
  EXPECT_THAT(connect(post_head("/?allow=8", 9, expect)).receive(), StartsWith("HTTP/1.1 413 "));
  EXPECT_THAT(connect(post_head("/?throw", 9)).receive(), AllOf(StartsWith("HTTP/1.1 500 "), Not(HasSubstr("secret"))));
  EXPECT_EQ(connect(post_head("/?allow=9", 9, expect)).receive("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
}

TEST_F(HttpAdmission, SetsTheLimitOfEachBody) {
  start();
  const std::string target = "/size?allow=" + std::to_string(large);
  EXPECT_EQ(post(target, large).body, "<" + std::to_string(large) + ">");
  EXPECT_EQ(post(target, large + 1).status, 413);
  EXPECT_EQ(post("/?allow=0", 0).status, 200);
  EXPECT_EQ(post("/?allow=0", 1).status, 413);
  const auto chunked = [&](const std::string& allow) {
    const std::string head = get_text("/size?allow=" + allow, "Transfer-Encoding: chunked\r\nConnection: close\r\n");
    return connect(head + "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").receive();
  };
  EXPECT_THAT(chunked("3"), EndsWith("<3>"));
  EXPECT_THAT(chunked("2"), StartsWith("HTTP/1.1 413 "));
}

TEST_F(HttpAdmission, ReachesAClientThatIsStillSending) {
  start();
  EXPECT_THAT(connect(post_head("/", 8 * large) + std::string(8 * large, 'a')).receive(), StartsWith("HTTP/1.1 401 "));
  use_tls();
  start();
  EXPECT_EQ(post("/", 8 * large).status, 401);
  EXPECT_EQ(post("/?allow=9", 8 * large).status, 413);
}

TEST_F(HttpAdmission, KeepsTheConnectionOfAWholeRequestThatItRefuses) {
  start();
  const std::string inner = get_text("/inner?allow=0");
  const std::string refused = repeated(50, [&](const std::string&) { return post_head("/", inner.size()) + inner; });
  EXPECT_THAT(connect(refused + get_text("/last?allow=0")).receive("<>"),
              AllOf(StartsWith("HTTP/1.1 401 "), Not(HasSubstr("inner")), EndsWith("GET /last allow=0 <>")));
}

TEST_F(HttpAdmission, RefusesTheLargestOfTooManyBodies) {
  listeners.limits = {.request_seconds = 60, .unhandled_bytes = 10000};
  start();
  const std::string head = post_head("/size?allow=90000", 90000);
  const Wire announced = connect(head), larger = connect(head + std::string(80000, 'a'));
  ASSERT_EQ(get("/?allow=0").status, 200);
  for (int i = 0; i < 5; ++i) ASSERT_EQ(post("/?allow=9", 9).status, 200);  // the loop turns, and reads it all
  const Wire smaller = connect(head + std::string(15000, 'a'));
  EXPECT_THAT(larger.receive(), AllOf(StartsWith("HTTP/1.1 503 "), HasSubstr("Retry-After")));
  smaller.send(std::string(75000, 'a'));
  EXPECT_THAT(smaller.receive(">"), EndsWith("<90000>"));
  announced.send(std::string(90000, 'a'));
  EXPECT_THAT(announced.receive(">"), EndsWith("<90000>"));
}

TEST_F(HttpAdmission, CountsBodiesThatWaitForAHandler) {
  listeners.limits = {.unhandled_bytes = 1000, .handlers = 1};
  start();
  const Wire handled = connect(get_text("/slow?allow=0"));
  ASSERT_TRUE(eventually([&] { return slow_handlers == 1; }));
  const Wire larger = connect(post_head("/size?allow=9000", 9000) + std::string(9000, 'a'));
  const Wire smaller = connect(post_head("/size?allow=9000", 2000) + std::string(2000, 'a'));
  EXPECT_THAT(larger.receive(), StartsWith("HTTP/1.1 503 "));
  released = true;
  EXPECT_THAT(smaller.receive(">"), EndsWith("<2000>"));
}

TEST_F(HttpAdmission, GivesALargeBodyTimeWhileItKeepsPace) {
  listeners.limits = {.request_seconds = 0.5, .body_bytes_per_second = 10000};
  start();
  const std::string head = post_head("/size?allow=90000", 60000);
  const Wire steady = connect(head), trickling = connect(head + std::string(50000, 'a'));
  for (int i = 0; i < 60; ++i, std::this_thread::sleep_for(10ms)) steady.send(std::string(1000, 'a'));
  EXPECT_THAT(steady.receive(">"), EndsWith("<60000>"));
  EXPECT_TRUE(trickling.closes());
  const Wire slow = connect(head);
  EXPECT_TRUE(eventually([&] {
    slow.send("a");
    return slow.is_closed();
  }));
}

TEST_F(HttpAdmission, EvictsStrangersFirst) {
  listeners.limits = {.request_seconds = 60, .connections = 8};
  start();
  const Wire known = connect(get_text("/?allow=1"));
  known.receive(">");
  std::vector<Wire> strangers;
  for (int i = 0; i < 30; ++i) strangers.emplace_back(connect(get_text(i % 2 ? "/?allow=0" : "/"))).receive(">");
  EXPECT_TRUE(strangers[22].closes());
  EXPECT_FALSE(known.is_closed());
}

TEST_F(HttpAdmission, KeepsSomePlacesForNewcomers) {
  listeners.limits = {.request_seconds = 60, .connections = 16};
  start();
  std::vector<Wire> known;
  for (int i = 0; i < 16; ++i) known.emplace_back(connect(get_text("/?allow=1"))).receive(">");
  const Wire first = connect(), second = connect();
  EXPECT_TRUE(known[1].closes());
  EXPECT_FALSE(first.is_closed());
}

TEST_F(Http, ServesAClientAcrossARestart) {
  use_tls();
  start();
  listeners.address = "127.0.0.1:" + url().port;
  Client client(url("/base/"));
  const Call call{.authorities = listeners.certificate};
  EXPECT_EQ(client.fetch("/1", call).body, "GET /base/1 <>");
  EXPECT_EQ(client.fetch("/2", call).body, "GET /base/2 <>");
  start();
  EXPECT_EQ(client.fetch("/3", call).body, "GET /base/3 <>");
  make_certificate("stranger", "IP:127.0.0.1");
  EXPECT_THAT(error_of([&] { client.fetch("/", {.authorities = folder.path("stranger")}); }), HasSubstr("not trusted"));
}

// The client, against a server that sends what a test gives it.
class HttpClient : public testing::Test {
 protected:
  Url url(const std::string& start = "http://user:secret@127.0.0.1") const {
    return Url::parse(start + ":" + bound_address(listener.number()).port + "/secret?secret");
  }

  Wire accept() const {
    wait_for(listener.number(), POLLIN, seconds_from_now(patience));
    return {Descriptor(::accept(listener.number(), nullptr, nullptr))};
  }

  Response fetch_reply(const std::string& reply, const Call& call = {}) {
    const std::jthread server([&] {
      const Wire wire = accept();
      request = wire.receive("\r\n\r\n");
      wire.send(reply);
    });
    return fetch(url(), call);
  }

  std::string error_for(const std::string& reply, const Call& call = {}) {
    std::string error = error_of([&] { fetch_reply(reply, call); });
    EXPECT_THAT(error, AllOf(StartsWith(url().name() + ": "), Not(HasSubstr("secret"))));
    return error;
  }

  Descriptor listener = listen_tcp("127.0.0.1:0");
  std::string request;
  const std::string ok = "HTTP/1.1 200 OK\r\n", chunked = ok + "Transfer-Encoding: chunked\r\n\r\n";
};

TEST_F(HttpClient, SendsCredentialsAndFollowsNoRedirect) {
  EXPECT_EQ(fetch_reply("HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n").status, 302);
  EXPECT_THAT(request, AllOf(StartsWith("GET /secret?secret HTTP/1.1\r\nHost: 127.0.0.1:" + url().port + "\r\n"),
                             HasSubstr("Authorization: Basic dXNlcjpzZWNyZXQ=\r\n")));
}

TEST_F(HttpClient, ReadsEveryFraming) {
  EXPECT_EQ(fetch_reply(chunked + "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").body, "abc");
  EXPECT_EQ(fetch_reply("HTTP/1.0 200 OK\r\n\r\nabc").body, "abc");
  EXPECT_EQ(fetch_reply("HTTP/1.0 200 OK\r\n\r\n").body, "");
  EXPECT_EQ(fetch_reply("HTTP/1.1 100 Continue\r\n\r\n" + ok + "Content-Length: 3\r\n\r\nabc").body, "abc");
}

TEST_F(HttpClient, RefusesAReplyThatIsNotWhole) {
  EXPECT_THAT(error_for(""), HasSubstr("without a reply"));
  EXPECT_THAT(error_for("SSH-2.0-OpenSSH\r\n\r\n"), HasSubstr("malformed"));
  for (const std::string& reply : {ok, ok + "Content-Length: 4\r\n\r\nabc", chunked + "2\r\nab\r\n"}) {
    EXPECT_THAT(error_for(reply), HasSubstr("cut short")) << reply;
  }
}

TEST_F(HttpClient, LimitsTheReply) {
  for (const std::string& reply :
       {ok + "Content-Length: 3\r\n\r\nabc", ok + "\r\nabc", chunked + "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"}) {
    EXPECT_EQ(fetch_reply(reply, {.largest_reply = 3}).body, "abc");
    EXPECT_THAT(error_for(reply, {.largest_reply = 2}), HasSubstr("larger than 2 bytes")) << reply;
  }
  EXPECT_THAT(error_for(ok + "A: " + std::string(70000, 'a')), HasSubstr("header is too large"));
}

TEST_F(HttpClient, GivesUpOnASilentServer) {
  EXPECT_THAT(error_of([&] { fetch(url(), {.seconds = 0.05}); }), EndsWith("timed out"));
  EXPECT_THAT(error_of([&] { fetch(url(), {.body = std::string(8 * large, 'a'), .seconds = 0.05}); }),
              EndsWith("timed out"));
}

TEST_F(HttpClient, GivesUpOnAReplyThatTrickles) {
  const std::jthread server([&] {
    const Wire wire = accept();
    wire.send(ok + "\r\n");
    eventually([&] {
      wire.send("a");
      return wire.is_closed();
    });
  });
  EXPECT_THAT(error_of([&] { fetch(url(), {.seconds = 0.05}); }), EndsWith("timed out"));
}

TEST_F(HttpClient, StopsSendingWhenItIsRefused) {
  Wire wire;
  const std::jthread server([&] {
    wire = accept();
    wire.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
  });
  EXPECT_EQ(fetch(url(), {.method = "POST", .body = std::string(8 * large, 'a')}).status, 413);
}

// A server that takes connections in turn, gives each its replies, one for each request, and hangs up.
class HttpLastingClient : public HttpClient {
 protected:
  void serve(const std::vector<std::vector<std::string>>& connections) {
    server = std::jthread([this, connections] {
      for (const auto& replies : connections) {
        const Wire wire = accept();
        for (const std::string& reply : replies) {
          wire.receive("\r\n\r\n");
          wire.send(reply);
        }
      }
    });
  }
  std::string with_body(char body) const { return ok + "Content-Length: 1\r\n\r\n" + body; }
  std::string next(const Call& call = {}) {
    try {
      return client.fetch("", call).body;
    } catch (const Error& error) {
      return error.what();
    }
  }

  Client client{url()};
  std::jthread server;
};

TEST_F(HttpLastingClient, KeepsItsConnection) {
  serve({{with_body('a'), "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", with_body('b')}});
  for (const char* body : {"a", "", "b"}) EXPECT_EQ(next(), body);
}

TEST_F(HttpLastingClient, TriesOnceMoreWhenAKeptConnectionCloses) {
  serve({{with_body('a'), ""}, {with_body('b'), ""}, {""}});
  EXPECT_EQ(next(), "a");
  EXPECT_EQ(next(), "b");
  EXPECT_THAT(next(), HasSubstr("without a reply"));
}

TEST_F(HttpLastingClient, RepeatsNothingThatMayHaveBeenHandled) {
  serve({{""}, {with_body('a'), "HTTP/1.1 2"}, {with_body('b'), "", ""}, {with_body('c')}});
  EXPECT_THAT(next(), HasSubstr("without a reply"));
  EXPECT_EQ(next(), "a");
  EXPECT_THAT(next(), HasSubstr("cut short"));
  EXPECT_EQ(next(), "b");
  EXPECT_THAT(next({.seconds = 0.05}), EndsWith("timed out"));
  EXPECT_EQ(next(), "c");
}

TEST_F(HttpLastingClient, LeavesAConnectionThatIsOutOfStep) {
  serve({{with_body('a') + with_body('x'), ""},
         {ok + "Connection: close\r\nContent-Length: 1\r\n\r\nb", with_body('x')},
         {with_body('c')}});
  for (const char* body : {"a", "b", "c"}) EXPECT_EQ(next(), body);
}

TEST_F(HttpClient, NamesTheHostInTheHandshake) {
  EXPECT_THAT(error_of([&] { fetch(url("https://localhost"), {.seconds = 0.3}); }), EndsWith("timed out"));
  EXPECT_THAT(accept().receive(), HasSubstr("localhost"));
}

TEST_F(HttpClient, SaysThatNobodyListens) {
  const Url closed = url();
  listener = Descriptor();
  EXPECT_EQ(error_of([&] { fetch(closed, {}); }), closed.name() + ": cannot connect: Connection refused");
}

TEST(HttpUrl, IsSplitIntoItsParts) {
  const auto parts = [](std::string_view text) {
    const Url url = Url::parse(text);
    return url.name() + " " + url.host + " " + url.port + " " + url.target + " " + url.credentials;
  };
  EXPECT_EQ(parts("http://a"), "http://a a 80 / ");
  EXPECT_EQ(parts("HTTPS://a?b=@/#c"), "https://a a 443 /?b=@/ ");
  EXPECT_EQ(parts("https://u:p%2F@ss@[::1]:8/x%20y"), "https://[::1]:8 ::1 8 /x%20y u:p/@ss");
  EXPECT_EQ(parts("http://u@a/"), "http://a a 80 / u:");
}

TEST(HttpUrl, IsRefusedWithoutBeingRepeated) {
  for (const char* text : {"secret", "ftp://secret", "http:///secret", "http://u:secret/x@a", "http://a:0/secret",
                           "http://a:65536/secret", "http://[secret]", "http://a/secret\r\n", "http://secret%@a"}) {
    EXPECT_THAT(error_of([&] { Url::parse(text); }), AllOf(HasSubstr("URL"), Not(HasSubstr("secret")))) << text;
  }
}

TEST(HttpUrl, EncodesAllButUnreservedCharacters) {
  EXPECT_EQ(percent_encoded("aZ9-._~ /+é"), "aZ9-._~%20%2F%2B%C3%A9");
}

TEST(HttpToken, IsHashedAsTheStandardSays) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(sha256({}), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
}

TEST(HttpToken, IsRandomAndMustMatchWhole) {
  const std::string token = new_token();
  EXPECT_THAT(token, testing::MatchesRegex("[0-9a-f]{64}"));
  EXPECT_NE(token, new_token());

  const auto with = [](const std::string& value) { return Request{.headers = {{"authorization", value}}}; };
  EXPECT_TRUE(with("Bearer abc").bears("abc"));
  EXPECT_TRUE(with("bearer abc").bears("abc"));
  for (const char* value : {"Bearer abd", "Bearer ab", "Bearer abcd", "Digest abc", "abc"}) {
    EXPECT_FALSE(with(value).bears("abc")) << value;
  }
  EXPECT_FALSE(with("Bearer ").bears(""));
  EXPECT_FALSE(Request{}.bears("abc"));
}

}  // namespace
}  // namespace gpuvet::http
