#include "engine/merge.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.h"
#include "engine/replay/range_record.h"
#include "io/table_file.h"
#include "io/trace_source.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {
namespace {

constexpr std::size_t results_per_read = 100'000;
constexpr std::uint64_t never_dropped = std::numeric_limits<std::uint64_t>::max();

struct Part : RangeRecord {
  std::filesystem::path path;
  /// Added to its shifts. Each part has chained them through key frames of its own, and would leave a step at the
  /// boundary.
  FrameShift shift_offset{0, 0};

  [[nodiscard]] std::string get_display_name() const { return fmt::format("{} ({}:{})", path.string(), first, end); }
};

FrameShift add_offset(FrameShift shift, FrameShift offset) {
  return {shift.x_px + offset.x_px, shift.y_px + offset.y_px};
}

void require_alike(const Part& model, const Part& part) {
  const auto [ours, theirs] = std::ranges::mismatch(model.made_with, part.made_with);
  if (ours != model.made_with.end() || theirs != part.made_with.end()) {
    throw Error("{} was made with '{}', but {} with '{}'", part.path.string(),
                theirs != part.made_with.end() ? *theirs : "", model.path.string(),
                ours != model.made_with.end() ? *ours : "");
  }
}

void require_adjoining(const Part& before, const Part& after) {
  if (before.end < after.first) {
    throw Error("frames {}:{} are missing between {} and {}", before.end, after.first, before.get_display_name(),
                after.get_display_name());
  }
  if (before.end > after.first) {
    throw Error("{} and {} overlap", before.get_display_name(), after.get_display_name());
  }
}

void require_whole(const Part& first, const Part& last) {
  constexpr std::string_view advice = "--partial merges the parts without them";
  if (first.first > 0) {
    throw Error("frames 0:{} are missing before {}; {}", first.first, first.get_display_name(), advice);
  }
  if (last.end < last.recording_frames) {
    throw Error("frames {}:{} are missing after {}; {}", last.end, last.recording_frames, last.get_display_name(),
                advice);
  }
}

std::vector<Part> read_parts(std::span<const std::filesystem::path> paths, bool partial) {
  if (paths.empty()) {
    throw Error("there are no parts to merge");
  }
  std::vector<Part> parts;
  for (const std::filesystem::path& path : paths) {
    parts.push_back({read_range_record(path), path});
  }
  std::ranges::stable_sort(parts, {}, &Part::first);
  for (const Part& part : parts) {
    require_alike(parts.front(), part);
  }
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Part& before = parts[i - 1];
    Part& after = parts[i];
    require_adjoining(before, after);
    const FrameShift step{before.exit.shift.x_px - after.entry.shift.x_px,
                          before.exit.shift.y_px - after.entry.shift.y_px};
    after.shift_offset =
        std::isfinite(step.x_px + step.y_px) ? add_offset(before.shift_offset, step) : before.shift_offset;
  }
  if (!partial) {
    require_whole(parts.front(), parts.back());
  }
  return parts;
}

TraceDescription get_description_of(const Part& part) { return open_traces(part.path)->get_contents().description; }

std::string describe_position(const FollowedBead& bead, int roi_px) {
  return bead.detected ? fmt::format("near ({}, {})", bead.region.left + roi_px / 2, bead.region.top + roi_px / 2)
                       : "lost";
}

class Merger {
 public:
  Merger(std::vector<Part> parts, const MergeSettings& settings)
      : parts_(std::move(parts)),
        settings_(settings),
        description_(get_description_of(parts_.front())),
        summary_{.first = parts_.front().first, .end = parts_.back().end, .beads = description_.beads.size()},
        dropped_from_(summary_.beads, never_dropped) {
    for (std::size_t i = 1; i < parts_.size(); ++i) {
      check_boundary(parts_[i - 1], parts_[i]);
      note_backend(get_description_of(parts_[i]).backend);
    }
  }

  MergeSummary write(OutputFile file) {
    const Part& first = parts_.front();
    if (std::ranges::count(first.made_with, "lookup tables: none") == 0) {
      description_.tables = std::make_shared<LookupTables>(read_lookup_tables(first.path));
    }
    description_.command = settings_.command;
    const auto sink = make_trace_sink(std::move(file), description_);
    for (const Part& part : parts_) {
      copy(part, *sink);
    }
    if (const auto* hdf5 = dynamic_cast<const Hdf5TraceSink*>(sink.get())) {
      write_range_record(hdf5->get_root(), make_merged_record());
    }
    sink->close();
    return summary_;
  }

 private:
  /// Both parts have followed the beads to the last frame before the boundary.
  void check_boundary(const Part& before, const Part& after) {
    const bool followed = !before.exit.beads.empty() || !after.entry.beads.empty();
    if (followed && (before.exit.beads.size() != summary_.beads || after.entry.beads.size() != summary_.beads)) {
      throw Error("{} or {} is damaged: its range does not list every bead", before.get_display_name(),
                  after.get_display_name());
    }
    const int roi_px = description_.settings.roi_px;
    for (std::size_t i = 0; i < after.entry.beads.size(); ++i) {
      const FollowedBead& left = before.exit.beads[i];
      const FollowedBead& entered = after.entry.beads[i];
      const double apart_px = compute_distance_px(left.region, entered.region);
      if ((!left.detected && !entered.detected) || dropped_from_[i] != never_dropped) {
        continue;
      }
      if (apart_px <= roi_px / 4.0) {
        summary_.inexact_regions += apart_px > 0 ? 1 : 0;
      } else if (settings_.drop_disputed) {
        dropped_from_[i] = after.first;
        summary_.dropped_beads.push_back(left.region.bead);
      } else {
        throw Error(
            "bead {} is {} at the end of {}, but {} at the start of {}; track that part again with a longer --run-up "
            "({} is certain), or give the bead up with --drop-disputed",
            left.region.bead, describe_position(left, roi_px), before.get_display_name(),
            describe_position(entered, roi_px), after.get_display_name(), after.first);
      }
    }
  }

  void note_backend(const std::string& backend) {
    if (description_.backend.find(backend) == std::string::npos) {
      description_.backend += "; " + backend;
    }
  }

  void copy(const Part& part, RecordSink& sink) const {
    const auto source = open_traces(part.path);
    const std::size_t frames_per_read = results_per_read / std::max<std::size_t>(summary_.beads, 1) + 1;
    for (std::uint64_t frame = part.first; frame < part.end;) {
      std::vector<FrameRecord> records = source->read(frame - part.first, frames_per_read);
      if (records.empty()) {
        throw Error("{} is damaged: it lacks frame {}", part.get_display_name(), frame);
      }
      for (FrameRecord& record : records) {
        if (record.info.number != frame || frame == part.end || record.results.size() != summary_.beads) {
          throw Error("{} is damaged: its frame {} does not belong", part.get_display_name(), record.info.number);
        }
        record.info.shift = add_offset(record.info.shift, part.shift_offset);
        if (!summary_.dropped_beads.empty()) {
          drop(record);
        }
        sink.append(std::move(record));
        ++frame;
      }
      report_progress(settings_.progress, frame - summary_.first, summary_.end - summary_.first);
    }
  }

  void drop(FrameRecord& record) const {
    for (std::size_t i = 0; i < record.results.size(); ++i) {
      if (record.info.number >= dropped_from_[i]) {
        record.results[i] = make_unmeasured_result(record.info, record.results[i].bead, Status::lost);
      }
    }
  }

  /// So that merged files can be merged again.
  [[nodiscard]] RangeRecord make_merged_record() const {
    RangeRecord record = parts_.back();
    record.first = summary_.first;
    record.entry = parts_.front().entry;
    record.exit.shift = add_offset(record.exit.shift, parts_.back().shift_offset);
    for (std::size_t i = 0; i < std::min(record.exit.beads.size(), summary_.beads); ++i) {
      if (dropped_from_[i] != never_dropped) {
        record.exit.beads[i] = {{record.exit.beads[i].region.bead, -max_frame_side_px, -max_frame_side_px}, false};
      }
    }
    return record;
  }

  std::vector<Part> parts_;
  const MergeSettings& settings_;
  TraceDescription description_;
  MergeSummary summary_;
  std::vector<std::uint64_t> dropped_from_;  ///< a frame for each bead
};

}  // namespace

MergeSummary merge_traces(std::span<const std::filesystem::path> parts, OutputFile file,
                          const MergeSettings& settings) {
  return Merger(read_parts(parts, settings.partial), settings).write(std::move(file));
}

}  // namespace beadtrack
