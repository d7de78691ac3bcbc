#pragma once

// A journal is an append-only file of checksummed records, so any beginning of one is readable.

#include <filesystem>
#include <mutex>
#include <optional>
#include <vector>

#include "io/input_file.h"
#include "io/output_file.h"
#include "io/recording.h"

namespace beadtrack {

/// An open file, locked against other beadtrack programs. Throws if one of them holds it.
class LockedFile : public SystemFile {
 public:
  LockedFile(const std::filesystem::path& path, Mode mode);
};

/// The text of the event that a JournalWriter adds when it has restored its file.
inline constexpr std::string_view file_restored_event =
    "the file was deleted or moved while recording, and was restored whole";

class JournalWriter final : public RecordSink {
 public:
  /// The file appears with its header whole, or not at all.
  JournalWriter(OutputFile file, const RecordingHeader& header);

  void append(const Record& record) override;
  /// Restores the file if it was deleted. If its path is taken, saves a copy and throws an Error that names it.
  void flush() override;
  void sync() override;
  void close() override { flush(); }

 private:
  void restore_file();

  std::mutex file_mutex_;  ///< lets `sync` copy `file_` while `flush` replaces it
  std::shared_ptr<LockedFile> file_;
  FrameInfo last_frame_{.time_s = 0};
  std::vector<std::byte> buffer_;
};

/// Whether the file exists and begins as a journal does.
bool is_journal(const std::filesystem::path& path);

class JournalReader {
 public:
  enum class Frames : bool { skip, read };

  explicit JournalReader(const std::filesystem::path& path);

  [[nodiscard]] const RecordingHeader& get_header() const { return header_; }
  /// Nothing at the end of the file, or at a last record that was cut short. Damaged records are skipped. After any,
  /// frames are no longer skipped, since they may be all that tells of a bead list.
  std::optional<Record> read_next(Frames frames = Frames::read);
  /// Skipped so far, because their checksums failed.
  [[nodiscard]] std::uint64_t get_damaged_bytes() const { return damaged_bytes_; }

 private:
  /// The offset of the next valid label, or the file's size.
  std::uint64_t find_next_label();

  InputFile file_;
  std::uint64_t offset_ = 0;
  std::vector<std::byte> payload_;
  RecordingHeader header_;
  std::uint64_t damaged_bytes_ = 0;
};

}  // namespace beadtrack
