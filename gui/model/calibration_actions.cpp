#include <algorithm>

#include "engine/bead_matching.h"
#include "engine/focus_stack.h"
#include "engine/table_import.h"
#include "engine/table_provenance.h"
#include "gui/model/actions.h"
#include "gui/model/sweep_stacks.h"
#include "io/frame_writer.h"
#include "io/lists.h"
#include "io/paths.h"
#include "io/table_file.h"

namespace beadtrack {
namespace {

std::vector<Bead> get_swept_beads(std::vector<Bead> beads, const SweepSettings& sweep) {
  std::erase_if(
      beads, [&](const Bead& bead) { return !sweep.beads.empty() && std::ranges::count(sweep.beads, bead.id) == 0; });
  if (beads.empty()) {
    throw Error("there are no beads; find some first");
  }
  return beads;
}

void sweep_focus(GuiController& controller, RigConnection& rig, Task& task, SweepSettings sweep) {
  const std::vector<Bead> beads = get_swept_beads(rig.acquisition.get_setup().beads, sweep);
  const std::size_t frames =
      sweep_planes_um(rig.acquisition.get_stage(Axis::focus), sweep).size() * sweep.frames_per_plane;
  const auto stacks = std::make_shared<SweepStacks>();
  sweep.frame = [&](const LiveFrame& frame) {
    stacks->add(frame.image.view(), frame.info.focus_um, beads, rig.acquisition.get_settings().tracker.roi_px, frames);
  };
  sweep.progress = [&](std::uint64_t done, std::uint64_t planes) {
    task.report(done < planes ? "Sweeping the focus" : "Building tables", done, done < planes ? planes : 0);
  };
  sweep.fitting = [&](std::uint64_t done, std::uint64_t all) { task.report("Building tables", done, all); };
  if (!sweep_tables(rig.acquisition, sweep, task.get_stop_token())) {
    task.end_if_cancelled();
  }
  controller.update([&](ControllerState& state) { state.last_sweep = stacks; });
}

void build_from_recording(RigConnection& rig, Task& task, const SweepSettings& sweep) {
  const auto stack = rig.player->get_display_name().open();
  const std::uint64_t frames = stack->get_frame_count();
  if (frames > max_stack_frames) {
    throw Error("{} frames are more than the {} that a focus stack may have", frames, max_stack_frames);
  }
  std::vector<double> z_um = get_recorded_z_um(*stack, {});
  if (z_um.empty()) {
    z_um = get_stepped_z_um(0, sweep.step_um, sweep.frames_per_plane, frames);
  }
  BeadSetup setup = rig.acquisition.get_setup();
  setup.beads = get_swept_beads(setup.beads, sweep);
  TableBuilder builder(setup.beads, get_build_settings(rig.acquisition, sweep));
  add_stack(builder, *stack, 0, z_um, [&](std::uint64_t done, std::uint64_t all) {
    task.end_if_cancelled();
    task.report("Reading the stack", done, all);
  });
  LookupTables tables = builder.finish([&](std::uint64_t done, std::uint64_t all) {
    task.end_if_cancelled();
    task.report("Building tables", done, all);
  });
  require_usable_table(tables);
  rig.acquisition.update_tables(std::move(tables));
}

void report_tables(GuiController& controller, const BeadSetup& setup) {
  const auto served = static_cast<std::size_t>(std::ranges::count_if(
      setup.beads, [&](const Bead& bead) { return get_table_for(setup.tables.get(), bead.id) != nullptr; }));
  const bool all = served == setup.beads.size();
  controller.post_message(all ? Severity::info : Severity::warning,
                          fmt::format("There are tables for {} of {}.{}", served, format_bead_count(setup.beads.size()),
                                      all ? "" : " Select one of the others to see why it has none."));
}

/// The tables of `loaded`, each under the id of the bead that is now where it was built. The others get the lender's.
LookupTables get_tables_by_position(const LookupTables& loaded, std::span<const Bead> beads) {
  LookupTables matched{loaded.roi_px, loaded.z_scale, {}, {}, loaded.min_radius_px, loaded.provenance, loaded.gain_map};
  const std::vector<int> indices = find_table_indices(beads, loaded);
  PointPx shift;
  for (std::size_t i = 0; const Bead& bead : beads) {
    if (const int index = indices[i++]; index >= 0) {
      matched.beads.emplace_back(loaded.beads[index]).bead = bead;
      shift = {bead.x_px - loaded.beads[index].bead.x_px, bead.y_px - loaded.beads[index].bead.y_px};
    } else if (loaded.lender && !matched.lender) {
      matched.beads.emplace_back(get_table_of(loaded, *loaded.lender)).bead = bead;
      matched.lender = bead.id;
    }
  }
  if (matched.beads.empty()) {
    throw Error("no lookup table of the file was built where a bead is now; delete the beads to take the file's own");
  }
  // The rest are still neighbours.
  matched.unlisted = loaded.unlisted;
  for (int index = 0; const BeadTable& table : loaded.beads) {
    if (std::ranges::count(indices, index++) == 0 && is_joint(table, loaded.roi_px)) {
      matched.unlisted.push_back(table);
    }
  }
  for (std::int32_t id = 0; BeadTable& table : matched.unlisted) {
    table.bead = {id++, table.bead.x_px + shift.x, table.bead.y_px + shift.y};
  }
  return matched;
}

/// QTrk pairs its tables with the bead list by their order, so every bead gets an entry, and the table that it uses.
LookupTables get_tables_in_order(const LookupTables& tables, std::span<const Bead> beads) {
  LookupTables ordered{tables.roi_px, tables.z_scale, {}, {}, tables.min_radius_px};
  for (const Bead& bead : beads) {
    const auto own = std::ranges::find(tables.beads, bead.id, [](const BeadTable& table) { return table.bead.id; });
    BeadTable& table = ordered.beads.emplace_back();
    if (own != tables.beads.end() && own->is_usable()) {
      table = *own;
    } else if (tables.lender) {
      table = get_table_of(tables, *tables.lender);
    } else {
      table.failure = "it was not calibrated";
    }
    table.bead = bead;
  }
  return ordered;
}

/// The simulated rig does by itself what a user does before a dark or a flat.
class SceneChange {
 public:
  SceneChange(std::shared_ptr<SimulatedRig> rig, Field field) : rig_(std::move(rig)) {
    show(field == Field::dark ? RigScene::dark : RigScene::flat);
  }
  SceneChange(const SceneChange&) = delete;
  SceneChange& operator=(const SceneChange&) = delete;
  ~SceneChange() { show(RigScene::beads); }

 private:
  void show(RigScene scene) {
    if (rig_) {
      rig_->set_scene(scene);
    }
  }

  std::shared_ptr<SimulatedRig> rig_;
};

void use_calibration(GuiController& controller, RigConnection& rig, const CalibrationFiles& files) {
  rig.set_calibration(files);
  controller.update([&](ControllerState& state) { state.config.calibration = files; });
}

}  // namespace

void calibrate(GuiController& controller, BeadIds beads) {
  controller.start(Activity::job, "Calibrating",
                   {"calibrate", "Any earlier tables stay in use. Check the focus, and the sweep under Calibration."},
                   [&controller, beads = std::move(beads)](RigConnection& rig, Task& task) {
                     SweepSettings sweep = controller.get_state().config.sweep;
                     sweep.beads = beads;
                     if (rig.player) {
                       build_from_recording(rig, task, sweep);
                     } else {
                       sweep_focus(controller, rig, task, sweep);
                     }
                     report_tables(controller, rig.acquisition.get_setup());
                   });
}

void use_tables(GuiController& controller, std::shared_ptr<const LookupTables> loaded) {
  controller.start(Activity::job, "Loading tables", {"use the tables"},
                   [&controller, loaded = std::move(loaded)](RigConnection& rig, Task&) {
                     LookupTables tables = *loaded;
                     require_usable_table(tables);
                     require_same_pixel_size(tables, {controller.get_state().config.nm_per_px.value_or(0)});
                     const CameraState camera = rig.acquisition.get_camera();
                     const std::vector<Bead> listed = beads_of(tables);
                     std::erase_if(tables.beads, [](const BeadTable& table) { return !table.is_usable(); });
                     // As for `track`, a lone table serves all beads if it says nothing of where it was made.
                     if (tables.beads.size() == 1 && !has_positions(tables)) {
                       tables.lender = tables.beads.front().bead.id;
                     }
                     if (const int roi_px = rig.acquisition.get_settings().tracker.roi_px; tables.roi_px != roi_px) {
                       throw Error("they are for regions of {0} px, not {1}; set the region to {0} px under Setup",
                                   tables.roi_px, roi_px);
                     }
                     if (const std::vector<Bead> beads = rig.acquisition.get_setup().beads; beads.empty()) {
                       if (!has_positions(tables)) {
                         throw Error("the lookup tables have no bead positions; find the beads first");
                       }
                       require_same_crop(tables, {camera.left, camera.top});
                       rig.editor.replace_all(tables.lender ? listed : beads_of(tables));
                     } else {
                       tables = get_tables_by_position(tables, beads);
                       tables.provenance.crop_origin_px = {camera.left, camera.top};
                     }
                     rig.acquisition.update_tables(std::move(tables));
                     report_tables(controller, rig.acquisition.get_setup());
                   });
}

void save_tables(GuiController& controller, std::filesystem::path path) {
  controller.start(Activity::job, "Saving tables", {"save the tables"},
                   [&controller, path = std::move(path)](RigConnection& rig, Task&) {
                     const BeadSetup setup = rig.acquisition.get_setup();
                     if (!setup.tables) {
                       throw Error("no lookup tables are loaded; build or load them first");
                     }
                     LookupTables tables = *setup.tables;
                     std::erase_if(tables.beads, [&](const BeadTable& table) {
                       return table.bead.id != tables.lender &&
                              !std::ranges::binary_search(setup.beads, table.bead.id, {}, &Bead::id);
                     });
                     OutputFile file(path, IfExists::overwrite);
                     std::vector<std::string> warnings;
                     if (get_extension(path) == ".radialzlut") {
                       warnings = export_radialzlut(std::move(file), get_tables_in_order(tables, setup.beads));
                     } else {
                       write_lookup_tables(std::move(file), tables);
                     }
                     controller.post_message(Severity::info, fmt::format("Saved {}", path.string()));
                     controller.post_messages(Severity::warning, warnings);
                   });
}

void set_radial_weights(GuiController& controller, std::vector<float> weights) {
  controller.post_command({"use the radial weights", "The earlier ones stay in use."},
                          [&controller, weights = std::move(weights)](RigConnection& rig) {
                            rig.acquisition.set_radial_weights(weights);
                            controller.update([&](ControllerState& state) { state.config.radial_weights = weights; });
                          });
}

void load_radial_weights(GuiController& controller, std::filesystem::path path) {
  controller.post({"load the radial weights", "The file needs one number on each line."},
                  [&controller, path = std::move(path)] { set_radial_weights(controller, read_radial_weights(path)); });
}

void capture_field(GuiController& controller, Field field, int frames) {
  const std::string name = field == Field::dark ? "dark" : "flat";
  controller.start(
      Activity::job, fmt::format("Averaging {} frames", name),
      {fmt::format("capture the {} frame", name), "A dark needs the light off, and a flat an empty field."},
      [&controller, field, frames, name](RigConnection& rig, Task& task) {
        const ControllerState state = controller.get_state();
        const std::filesystem::path path = make_unique_path(state.recording_options.directory, name, ".tif");
        const ImageFormat format{state.camera.format.width, state.camera.format.height, PixelType::f32};
        const auto writer = make_frame_writer(OutputFile(path, IfExists::refuse), format, 1);
        std::optional<SceneChange> scene(std::in_place, rig.acquisition.get_devices().rig, field);
        const std::vector<float> mean = compute_mean_of_next_frames(rig.acquisition, frames, task.get_stop_token());
        scene.reset();
        task.end_if_cancelled();
        writer->write({format, mean.data()});
        writer->close();
        use_calibration(controller, rig, with_field(state.config.calibration, field, path));
        controller.post_message(Severity::info, fmt::format("Saved {}", path.string()));
      });
}

CalibrationFiles with_field(CalibrationFiles files, Field field, const std::filesystem::path& path) {
  (field == Field::dark ? files.dark : files.flat) = path;
  (field == Field::dark ? files.offset : files.gain).clear();
  return files;
}

void set_calibration_files(GuiController& controller, CalibrationFiles files) {
  controller.start(
      Activity::job, "Loading dark and flat frames", {"use the dark and flat frames"},
      [&controller, files = std::move(files)](RigConnection& rig, Task&) { use_calibration(controller, rig, files); });
}

}  // namespace beadtrack
