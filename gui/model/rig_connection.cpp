#include "gui/model/rig_connection.h"

#include <algorithm>

#include "stages/align/frame_stages.h"

namespace beadtrack {
namespace {

constexpr std::size_t viewer_history_frames = 4096;

}  // namespace

RigConnection::RigConnection(Devices devices, std::shared_ptr<RecordingPlayer> recording, const RigConfig& config,
                             ViewMailbox& mailbox)
    : player(std::move(recording)),
      acquisition(
          std::move(devices),
          {.tracker = config.tracker, .history_frames = viewer_history_frames, .follow = config.tracker.follow}),
      editor(acquisition),
      viewer(acquisition, player.get(), mailbox) {
  acquisition.set_radial_weights(config.radial_weights);
  set_stages(config.tracker);
}

bool are_same_pixels(const CameraState& a, const CameraState& b) {
  return get_crop(a) == get_crop(b) && a.pixel_format == b.pixel_format && !(std::abs(a.gain_db - b.gain_db) > 0);
}

std::vector<std::string> RigConnection::adopt(const Sample& sample) {
  const CameraState& camera = acquisition.get_camera();
  const auto shift = [&](Bead& bead) {
    bead.x_px += sample.camera.left - camera.left;
    bead.y_px += sample.camera.top - camera.top;
  };
  std::vector<std::string> losses;
  std::vector<Bead> beads = sample.setup.beads;
  std::ranges::for_each(beads, shift);
  const std::size_t outside = std::erase_if(beads, [&](const Bead& bead) {
    return bead.x_px < 0 || bead.y_px < 0 || bead.x_px > camera.format.width - 1 ||
           bead.y_px > camera.format.height - 1;
  });
  if (outside > 0) {
    losses.push_back(fmt::format("The new crop leaves out {}.", format_bead_count(outside)));
  }
  std::vector<std::int32_t> references = sample.setup.references;
  std::erase_if(references, [&](std::int32_t id) { return !std::ranges::binary_search(beads, id, {}, &Bead::id); });
  acquisition.add_beads(beads);
  acquisition.set_references(references);

  if (sample.setup.tables && sample.setup.tables->roi_px != acquisition.get_settings().tracker.roi_px) {
    losses.emplace_back("The lookup tables were for another region size. Calibrate again.");
  } else if (sample.setup.tables) {
    LookupTables tables = *sample.setup.tables;
    for (BeadTable& table : tables.beads) {
      shift(table.bead);
    }
    if (!are_same_pixels(camera, sample.camera)) {
      if (tables.provenance.calibration) {
        losses.emplace_back(
            "The pixel calibration of the lookup tables is for another crop, gain or pixel format. Take the dark and "
            "the flat again.");
      }
      tables.provenance = {{camera.format.width, camera.format.height},
                           std::array{camera.left, camera.top},
                           tables.provenance.nm_per_px};
    }
    acquisition.update_tables(std::move(tables));
  }
  return losses;
}

void RigConnection::set_calibration(const CalibrationFiles& files) {
  acquisition.set_calibration({describe(files), load_calibration(files, acquisition.get_camera().format)});
}

void RigConnection::set_stages(const FrameStageSettings& stages) { acquisition.set_stages(make_stages(stages)); }

FrameStages RigConnection::make_stages(const FrameStageSettings& stages) const {
  return make_frame_stages(stages, acquisition.get_camera().format, acquisition.get_settings().tracker);
}

}  // namespace beadtrack
