#pragma once

// TLS 1.2 and later. OpenSSL is used directly, since Asio's wrapper initialises it in every process, before main.

#include <string>

#include "http/stream.hpp"

struct ssl_ctx_st;

namespace gpuvet::http {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// These throw Error. A stream shakes hands as part of its first read or write.
TlsContext server_context(const std::string& certificate, const std::string& key);
std::unique_ptr<Stream> tls_server_stream(int socket, const TlsContext& context);
// Trusts the PEM file `authorities`, or if that is empty, what the system does.
std::unique_ptr<Stream> tls_client_stream(int socket, const std::string& host, const std::string& authorities);

}  // namespace gpuvet::http
