#include "engine/retrack.h"

#include <algorithm>

#include "core/error.h"
#include "engine/tracking_pipeline.h"

namespace beadtrack {
namespace {

void paste_regions(const PixelRecord& record, int roi_px, Image& frame) {
  const ImageView whole = frame.view();
  std::span<const std::byte> remaining = record.pixels;
  for (const Region& region : record.regions) {
    const ImageView part = whole.crop(region.left, region.top, roi_px, roi_px);
    if (part.bytes() > remaining.size()) {
      throw Error("a frame has fewer pixels than its regions");
    }
    for (int row = 0; row < part.height && part.width > 0; ++row) {
      std::copy_n(remaining.begin(), part.row_bytes(), frame.data() + (part.address(0, row) - whole.data));
      remaining = remaining.subspan(part.row_bytes());
    }
  }
}

/// Passes on only the frames: the journal's own records describe the live run's setup, with its stages.
struct FrameForwarder final : RecordSink {
  void append(const Record& record) override {
    if (std::holds_alternative<FrameRecord>(record)) {
      target->append(record);
    }
  }
  RecordSink* target = nullptr;
};

void apply_setup_record(const Record& record, TrackingPipeline& pipeline) {
  if (const auto* tables = std::get_if<TablesRecord>(&record)) {
    pipeline.set_tables(tables->tables);
  } else if (const auto* calibration = std::get_if<CalibrationRecord>(&record)) {
    pipeline.set_calibration(*calibration);
  } else if (const auto* processing = std::get_if<ProcessingRecord>(&record)) {
    pipeline.set_radial_weights(processing->radial_weights);
  } else if (const auto* list = std::get_if<BeadListRecord>(&record)) {
    pipeline.set_beads(list->beads);
  }
}

void track_journal(JournalReader& reader, TrackingPipeline& pipeline, RecordSink& output) {
  Image image(reader.get_header().format);
  std::vector<Region> regions;
  std::uint64_t damaged_bytes = 0;
  while (const auto record = reader.read_next()) {
    if (damaged_bytes != reader.get_damaged_bytes()) {
      damaged_bytes = reader.get_damaged_bytes();
      pipeline.flush_frames();
      regions.clear();  // they may be another frame's
    }
    if (const auto* pixels = std::get_if<PixelRecord>(&*record)) {
      paste_regions(*pixels, reader.get_header().settings.roi_px, image);
      regions = pixels->regions;
      std::erase_if(regions, [](const Region& region) { return region.bead < 0; });  // the pipeline adds neighbours
    } else if (const auto* frame = std::get_if<FrameRecord>(&*record); frame != nullptr && !frame->results.empty()) {
      if (damaged_bytes > 0 && regions.empty()) {
        continue;
      }
      if (damaged_bytes > 0 && !std::ranges::equal(regions, pipeline.get_regions(), {}, &Region::bead, &Region::bead)) {
        std::vector<Bead> beads;  // their list was among the damaged records
        for (const Region& region : regions) {
          const double half_px = (reader.get_header().settings.roi_px - 1) / 2.0;
          beads.push_back({region.bead, region.left + half_px, region.top + half_px});
        }
        pipeline.set_beads(std::move(beads));
      }
      if (regions.size() != frame->results.size() || regions.size() != pipeline.get_regions().size()) {
        throw Error("it has no pixels for frame {}", frame->info.number);
      }
      pipeline.submit_frame({.info = frame->info,
                             .image = image.view(),
                             .regions = regions,
                             .regions_were_followed = true,
                             .columns = frame->columns});
      regions.clear();
    } else {
      pipeline.flush_frames();
      apply_setup_record(*record, pipeline);
      output.append(*record);
    }
  }
  pipeline.flush_frames();
}

}  // namespace

RecordingSummary retrack(const std::filesystem::path& pixels, OutputFile output, TrackerSettings hardware,
                         const ProgressCallback& progress) {
  JournalReader reader(pixels);
  RecordingHeader header = reader.get_header();
  if (!std::exchange(header.has_pixels, false)) {
    throw Error("{}: it holds no pixels; `beadtrack acquire --pixels` saves them", pixels.string());
  }
  validate(header.format);
  static_cast<MethodSettings&>(hardware) = header.settings;
  hardware.queue_capacity_frames = RegionFollower::lag_frames;
  FrameForwarder forwarder;
  TrackingPipeline pipeline(hardware, {.follow = header.follow}, forwarder);
  header.backend = pipeline.get_tracker().description();
  try {
    JournalConverter converter(pixels, reader, header, std::move(output), progress);
    forwarder.target = &converter;
    track_journal(reader, pipeline, converter);
    converter.close();
    return converter.get_summary();
  } catch (const Error& error) {
    throw Error("{}: {}", pixels.string(), error.what());
  }
}

}  // namespace beadtrack
