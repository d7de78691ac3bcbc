#pragma once

// A live recording is a journal while it is written, and HDF5 traces under the same name afterwards.

#include <filesystem>
#include <optional>

#include "core/progress.h"
#include "io/journal.h"

namespace beadtrack {

struct RecordingSummary {
  FrameCounts counts;
  std::size_t beads = 0;
  bool damaged = false;                 ///< whether parts of the journal failed their checksums
  std::vector<std::string> warnings{};  ///< one line each: what was lost, and where the journal is kept
};

/// Turns the records of a journal into traces, in which every bead has a row in every frame.
class JournalConverter final : public RecordSink {
 public:
  /// Reads the bead lists of `journal` first. Writes CSV if `output` is so named, and otherwise HDF5. `reader` supplies
  /// the records, and must outlive this object.
  JournalConverter(const std::filesystem::path& journal, const JournalReader& reader, const RecordingHeader& header,
                   OutputFile output, ProgressCallback progress);

  void append(const Record& record) override;
  void close() override;
  [[nodiscard]] RecordingSummary get_summary() const {
    return {counts_, beads_.size(), reader_.get_damaged_bytes() > 0, warnings_};
  }

 private:
  void write_row(const FrameRecord& frame);
  void set_listed_beads(const auto& items, const auto& get_id);
  /// If the reader has skipped bytes since the last call. `next` is the first frame after them, if there is one.
  void report_damage(std::optional<std::uint64_t> next);

  const JournalReader& reader_;
  std::uint64_t reported_bytes_ = 0;
  std::vector<std::string> warnings_;
  ProgressCallback progress_;
  std::vector<Bead> beads_;           ///< all that were ever tracked, by id
  std::vector<bool> listed_;          ///< whether each is in the current bead list
  std::vector<std::size_t> columns_;  ///< the index in `beads_` of each bead of that list
  Record row_{FrameRecord{}};
  std::optional<std::uint64_t> next_frame_;
  FrameCounts counts_;
  std::unique_ptr<RecordSink> sink_;
};

/// In constant memory. The journal is left unchanged.
RecordingSummary convert_journal(const std::filesystem::path& journal, OutputFile output,
                                 const ProgressCallback& progress = {});

/// Replaces a journal with its HDF5 traces, once those are whole and on the disk. A damaged journal is kept beside
/// them as NAME.damaged, with a number if that exists. Throws if the file is still being recorded, or holds pixels,
/// which would be lost.
RecordingSummary finish_recording(const std::filesystem::path& path, const ProgressCallback& progress = {});

/// Whether the file is a live recording, finished or not.
bool is_live_recording(const std::filesystem::path& path);
/// Of a finished one.
RecordingSummary read_recording_summary(const std::filesystem::path& path);

}  // namespace beadtrack
