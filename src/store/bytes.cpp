#include "store/bytes.hpp"

#include <zstd.h>

namespace gpuvet::store {
namespace {

// Small tables find repeats that lie close together, and keep the agent's memory small.
constexpr int window_log = 14;

std::string frame_of(const std::vector<std::string_view>& parts,
                     std::initializer_list<std::pair<ZSTD_cParameter, int>> settings, std::string_view base = {}) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, window_log);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  for (const auto& [parameter, value] : settings) ZSTD_CCtx_setParameter(context.get(), parameter, value);
  if (!base.empty()) ZSTD_CCtx_refPrefix(context.get(), base.data(), base.size());
  size_t total = 0;
  for (const std::string_view part : parts) total += part.size();
  ZSTD_CCtx_setPledgedSrcSize(context.get(), total);

  std::string packed;
  packed.reserve(total);
  const auto feed = [&](std::string_view part, ZSTD_EndDirective end) {
    ZSTD_inBuffer input{part.data(), part.size(), 0};
    std::array<char, 4096> buffer{};
    for (size_t left = 1; left != 0;) {
      ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
      left = ZSTD_compressStream2(context.get(), &output, &input, end);
      if (ZSTD_isError(left)) throw Error(ZSTD_getErrorName(left));
      packed.append(buffer.data(), output.pos);
    }
  };
  for (const std::string_view part : parts) feed(part, ZSTD_e_flush);
  feed("", ZSTD_e_end);
  return packed;
}

}  // namespace

std::string compress(std::string_view text) {
  return frame_of({text}, {{ZSTD_c_compressionLevel, 6}, {ZSTD_c_hashLog, 12}, {ZSTD_c_chainLog, 12}});
}

// A chance match in noise costs more than it saves, so this hardly looks for any.
std::string compress_noise(const std::vector<std::string>& parts) {
  return frame_of({parts.begin(), parts.end()},
                  {{ZSTD_c_compressionLevel, 1}, {ZSTD_c_hashLog, 6}, {ZSTD_c_minMatch, 7}});
}

std::string compress_against(std::string_view base, std::string_view text) {
  return frame_of({text},
                  {{ZSTD_c_compressionLevel, 3}, {ZSTD_c_windowLog, 20}, {ZSTD_c_hashLog, 14}, {ZSTD_c_chainLog, 13}},
                  base);
}

uint64_t plain_size(std::string_view packed) { return ZSTD_getFrameContentSize(packed.data(), packed.size()); }

std::string decompress(std::string_view packed, std::string_view base) {
  const uint64_t size = plain_size(packed);
  if (size > most_record_bytes) throw Unreadable();
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  if (!base.empty()) ZSTD_DCtx_refPrefix(context.get(), base.data(), base.size());
  std::string plain(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), plain.data(), size, packed.data(), packed.size()) != size) throw Unreadable();
  return plain;
}

}  // namespace gpuvet::store
