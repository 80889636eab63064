#pragma once

// What a process needs to run for months.

#include <string>

#include "os/bell.hpp"

namespace gpuvet::serve {

// Raises the limit on open files, keeps the heap small, and takes over SIGTERM, SIGINT and SIGHUP.
void become_daemon();
// Whether one of those has come. It rings the bell, if one is given, which must stay until the next call.
bool asked_to_stop(const os::Bell* bell);

// Makes a folder that only this user can enter, in a state folder, and locks it for as long as the result lives.
// Throws.
os::Descriptor claim_folder(const std::string& state, const std::string& name);

}  // namespace gpuvet::serve
