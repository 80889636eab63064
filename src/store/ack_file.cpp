#include "store/ack_file.hpp"

#include <cstring>
#include <filesystem>

#include "os/file.hpp"
#include "store/store.hpp"
#include "wire/wire.hpp"

namespace gpuvet::store {
namespace {

constexpr const char* file_name = "/acks.json";

}  // namespace

std::vector<Ack> read_acks(const std::string& folder) {
  const std::string path = folder + file_name;
  const os::Contents contents = os::read_file(path, size_t{16} << 20);
  if (contents.absent()) return {};
  if (!contents) throw Error(fmt::format("cannot read {}: {}", path, std::strerror(contents.error)));
  try {
    return wire::decode_acks(contents.text);
  } catch (const wire::Malformed& error) {
    throw Error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

void edit_acks(const std::string& folder, const std::function<void(std::vector<Ack>&)>& edit) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error(fmt::format("cannot make {}: {}", folder, error.message()));
  const os::Descriptor lock = os::lock_directory(folder);
  std::vector<Ack> acks = read_acks(folder);
  edit(acks);
  os::replace_file(folder + file_name, wire::encode_acks(acks) + '\n', 0644);  // every user's check heeds root's
}

}  // namespace gpuvet::store
