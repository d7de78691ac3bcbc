#pragma once

// What the readers and writers of QTrk's files share. Its binary files are little-endian and unpadded.

#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>

#include "io/recording.h"

namespace beadtrack {

static_assert(std::endian::native == std::endian::little);

template <class Number>
Number load_unaligned(const void* bytes) {
  Number value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class Number>
void append_bytes(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

struct MotorColumn {
  std::string_view name;
  double FrameInfo::* field;  ///< null if we have no such stage
};

/// In the order of BeadTracker's files.
inline constexpr std::array<MotorColumn, 7> motor_columns{{{"Magnet Z", &FrameInfo::magnet_height_mm},
                                                           {"Magnet R", &FrameInfo::magnet_turns},
                                                           {"Piezo X", nullptr},
                                                           {"Piezo Y", nullptr},
                                                           {"Piezo Z", &FrameInfo::focus_um},
                                                           {"Camera X", nullptr},
                                                           {"Camera Y", nullptr}}};

/// NAME_motors.txt beside NAME.bin, for the `suffix` "_motors.txt".
inline std::filesystem::path get_file_beside(const std::filesystem::path& trace, std::string_view suffix) {
  return std::filesystem::path(trace).replace_extension() += suffix;
}

inline bool has_content(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::file_size(path, error) > 0 && !error;
}

/// QTrk writes a result that never came as zeros.
inline void mark_if_lost_by_qtrk(Result& result) {
  if (result.x_px == 0 && result.y_px == 0 && result.z_um == 0) {
    result.x_px = result.y_px = result.z_um = not_measured;
    result.status = Status::frame_missing;
  }
}

}  // namespace beadtrack
