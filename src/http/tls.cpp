#include "http/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <filesystem>
#include <mutex>

#include "http/socket.hpp"

namespace gpuvet::http {
namespace {

namespace fs = std::filesystem;

// The first error in OpenSSL's queue is the cause; the rest are its callers'.
Error tls_failure(const std::string& what) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return Error{what + ": " + std::generic_category().message(ERR_GET_REASON(code))};
  const char* reason = ERR_reason_error_string(code);
  return Error{what + ": " + (reason ? reason : "the connection was closed")};
}

TlsContext new_context() {
  // The host's configuration is for its own OpenSSL, and may name modules that this one cannot load.
  // Cleaning up at exit would pull the library from under threads that still use it.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  ERR_clear_error();
  TlsContext context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context) throw tls_failure("cannot start TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  return context;
}

// The paths built into OpenSSL are those of the distribution that built it.
std::string system_authorities() {
  for (const char* variable : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const char* path = std::getenv(variable); path && *path) return path;
  }
  // From a folder of hashed names only the one needed is read; a bundle is parsed whole.
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/etc/ssl/certs", ignored)) {
    if (entry.path().extension() == ".0") return "/etc/ssl/certs";
  }
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (fs::exists(bundle, ignored)) return bundle;
  }
  throw Error("this system has no trusted certificates: install ca-certificates");
}

// Reading authorities costs more than a handshake, so they are kept until their file changes.
TlsContext client_context(const std::string& authorities) {
  struct Kept {
    fs::file_time_type changed;
    TlsContext context;
  };
  static std::mutex mutex;
  static auto& contexts = *new std::map<std::string, Kept>;  // outlives threads that run during exit

  std::error_code ignored;
  const fs::file_time_type changed = fs::last_write_time(authorities, ignored);
  const std::scoped_lock lock(mutex);
  Kept& kept = contexts[authorities];
  if (kept.context && kept.changed == changed) return kept.context;

  TlsContext context = new_context();
  const auto load = fs::is_directory(authorities, ignored) ? SSL_CTX_load_verify_dir : SSL_CTX_load_verify_file;
  if (load(context.get(), authorities.c_str()) != 1) throw tls_failure("cannot read the authorities in " + authorities);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  kept = {changed, context};
  return context;
}

class TlsStream : public Stream {
 public:
  TlsStream(int socket, const TlsContext& context) : socket_(socket), session_(SSL_new(context.get()), SSL_free) {
    static const BIO_METHOD* const method = transport_method();
    BIO* transport = session_ ? BIO_new(method) : nullptr;
    if (!transport) throw tls_failure("cannot start TLS");
    BIO_set_data(transport, this);
    SSL_set_bio(session(), transport, transport);
  }

  SSL* session() const { return session_.get(); }

  Received read(ReadBuffer& buffer) override {
    ERR_clear_error();
    size_t got = 0;
    if (SSL_read_ex(session(), buffer.data(), buffer.size(), &got) != 1) return {obstacle()};
    return {Step::done, {buffer.data(), got}};
  }

  Step write(Unsent& unsent) override {
    ERR_clear_error();
    for (size_t sent = 0; unsent.size() > 0; unsent.advance(sent)) {
      const std::string_view part = unsent.head.empty() ? unsent.body : unsent.head;
      if (SSL_write_ex(session(), part.data(), part.size(), &sent) != 1) return obstacle();
    }
    return Step::done;
  }

  void finish() override {
    SSL_shutdown(session());
    ::shutdown(socket_, SHUT_WR);
  }

 private:
  Step obstacle() const {
    switch (SSL_get_error(session(), 0)) {
      case SSL_ERROR_WANT_READ: return Step::needs_input;
      case SSL_ERROR_WANT_WRITE: return Step::needs_room;
      case SSL_ERROR_ZERO_RETURN: return Step::ended;
      case SSL_ERROR_SYSCALL: throw system_failure("TLS failed");
      default: break;
    }
    if (const long verdict = SSL_get_verify_result(session()); verdict != X509_V_OK) {
      throw Error(std::string("the server's certificate is not trusted: ") + X509_verify_cert_error_string(verdict));
    }
    throw tls_failure("TLS failed");
  }

  static TlsStream& owner(BIO* transport) { return *static_cast<TlsStream*>(BIO_get_data(transport)); }

  // OpenSSL's own socket transport calls write, which raises SIGPIPE.
  static const BIO_METHOD* transport_method() {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "quiet socket");
    BIO_meth_set_write(method, [](BIO* transport, const char* bytes, int size) {
      const ssize_t sent = ::send(owner(transport).socket_, bytes, static_cast<size_t>(size), MSG_NOSIGNAL);
      BIO_clear_retry_flags(transport);
      if (sent < 0 && errno == EAGAIN) BIO_set_retry_write(transport);
      return static_cast<int>(sent);
    });
    BIO_meth_set_read(method, [](BIO* transport, char* bytes, int size) {
      const ssize_t got = ::recv(owner(transport).socket_, bytes, static_cast<size_t>(size), 0);
      BIO_clear_retry_flags(transport);
      if (got < 0 && errno == EAGAIN) BIO_set_retry_read(transport);
      owner(transport).ended_ = got == 0;
      return static_cast<int>(got);
    });
    BIO_meth_set_ctrl(method, [](BIO* transport, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && owner(transport).ended_);
    });
    return method;
  }

  int socket_;
  bool ended_ = false;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_;
};

}  // namespace

TlsContext server_context(const std::string& certificate, const std::string& key) {
  if (certificate.empty() || key.empty()) throw Error("TLS needs both a certificate and its key");
  TlsContext context = new_context();
  // Without this, OpenSSL would ask the terminal for an encrypted key's passphrase.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  // The key goes first, so that one that is unreadable can be told from one that does not match.
  if (SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) != 1) {
    const std::string failure = "cannot read the key " + key;
    if (ERR_SYSTEM_ERROR(ERR_peek_error())) throw tls_failure(failure);
    throw Error(failure + ": expected a private key in PEM, without a passphrase");
  }
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()) != 1) {
    throw tls_failure("cannot read the certificate " + certificate);
  }
  if (SSL_CTX_check_private_key(context.get()) != 1) {
    throw Error("the key " + key + " does not match the certificate " + certificate);
  }
  return context;
}

std::unique_ptr<Stream> tls_server_stream(int socket, const TlsContext& context) {
  auto stream = std::make_unique<TlsStream>(socket, context);
  SSL_set_accept_state(stream->session());
  return stream;
}

std::unique_ptr<Stream> tls_client_stream(int socket, const std::string& host, const std::string& authorities) {
  const TlsContext context = client_context(authorities.empty() ? system_authorities() : authorities);
  auto stream = std::make_unique<TlsStream>(socket, context);
  SSL* session = stream->session();
  SSL_set_connect_state(session);
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // Only a name may be sent as SNI.
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1;
  if (!is_address &&
      (SSL_set1_host(session, host.c_str()) != 1 || SSL_set_tlsext_host_name(session, host.c_str()) != 1)) {
    throw tls_failure("cannot start TLS");
  }
  return stream;
}

}  // namespace gpuvet::http
