#pragma once

#include <sys/types.h>

#include "os/file.hpp"

namespace gpuvet::os {

inline constexpr const char* this_program = "/proc/self/exe";

struct Inheritance {
  std::vector<int> descriptors;  // ours that become its 0, 1, 2 and so on; -1 is /dev/null
  bool session = true;           // without ours it has no terminal to ask questions on, and gets no Ctrl-C
  bool environment = true;
};

// Starts a program, found on PATH. Throws std::system_error.
pid_t spawn(const std::vector<std::string>& arguments, const Inheritance& inheritance);
// Kills it, with its children if it has its own session, and does not wait: it may be stuck in the kernel.
void abandon(pid_t pid);
// How many abandoned programs have not ended yet.
int still_abandoned();

// A program whose standard input and output are one socket of ours. It inherits nothing else but `shared`,
// so one that is stuck in the kernel holds nobody's pipe open. It is killed on destruction, and never waited for.
class Child {
 public:
  static constexpr int shared_descriptor = 3;

  explicit Child(const std::vector<std::string>& arguments, const Descriptor& shared = Descriptor());
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  size_t open_files() const;
  void send(std::string_view text) const;
  // Appends what has arrived to `output`. False once the child has closed its end.
  bool receive(std::string& output) const;
  int descriptor() const { return socket_.number(); }

 private:
  pid_t pid_ = -1;
  Descriptor socket_;
};

// A program's output, or nothing if it could not be run, wrote more than `most` bytes or missed the deadline.
std::optional<std::string> output_of(const std::vector<std::string>& arguments, double deadline, size_t most);

// Memory that a parent and its child both see.
class SharedPage {
 public:
  static constexpr size_t size = 4096;

  SharedPage();
  explicit SharedPage(Descriptor inherited);
  SharedPage(const SharedPage&) = delete;
  SharedPage& operator=(const SharedPage&) = delete;
  ~SharedPage();

  const Descriptor& descriptor() const { return descriptor_; }
  template <class Value>
  Value& as() const {
    static_assert(sizeof(Value) <= size);
    return *static_cast<Value*>(memory_);
  }

 private:
  Descriptor descriptor_;
  void* memory_;
};

}  // namespace gpuvet::os
