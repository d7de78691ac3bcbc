#include <algorithm>

#include "engine/bead_matching.h"
#include "engine/convert.h"
#include "gui/model/actions.h"

namespace beadtrack {
namespace {

constexpr std::uint64_t min_frames_to_see_movement = 40;

}  // namespace

void find_new_beads(GuiController& controller) {
  controller.start(
      Activity::job, "Finding beads", {"find beads", "You can also click on a bead to add it."},
      [&controller](RigConnection& rig, Task& task) {
        Acquisition& acquisition = rig.acquisition;
        const auto frame = acquisition.wait_for_next_frame(acquisition.get_devices().camera->get_first_unexposed_id(),
                                                           Pixels::copy, task.get_stop_token());
        task.end_if_cancelled();
        const TrackerSettings& tracker = acquisition.get_settings().tracker;
        const std::vector<Bead> found =
            get_usable_beads(frame->image.view(), {.roi_px = tracker.roi_px, .threads = tracker.threads});
        task.end_if_cancelled();
        const std::vector<Bead> known = acquisition.get_setup().beads;
        std::vector<PointPx> centres;
        for (const Bead& bead : found) {
          const PointPx centre{bead.x_px, bead.y_px};
          if (std::ranges::none_of(known, [&](const Bead& other) {
                return centre.within(tracker.roi_px / 2.0, {other.x_px, other.y_px});
              })) {
            centres.push_back(centre);
          }
        }
        rig.editor.add(centres);
        controller.post_message(Severity::info, fmt::format("Found {}{}.", format_bead_count(centres.size()),
                                                            known.empty() ? "" : " besides those that are tracked"));
      });
}

void add_bead_at(GuiController& controller, PointPx centre) {
  controller.post_command({"add the bead"}, [centre](RigConnection& rig) { rig.editor.add({&centre, 1}); });
}

void move_beads(GuiController& controller, BeadIds beads, PointPx step) {
  controller.post_command({"move the regions", "Keep them inside the image."},
                          [beads = std::move(beads), step](RigConnection& rig) { rig.editor.move(beads, step); });
}

void delete_beads(GuiController& controller, BeadIds beads) {
  controller.post_command({"delete the beads"},
                          [beads = std::move(beads)](RigConnection& rig) { rig.editor.remove(beads); });
}

void mark_references(GuiController& controller, BeadIds beads, bool reference) {
  controller.post_command({"change the references"}, [beads = std::move(beads), reference](RigConnection& rig) {
    rig.editor.mark_references(beads, reference);
  });
}

void choose_references(GuiController& controller) {
  controller.start(Activity::job, "Watching for stuck beads",
                   {"pick references", "Tick the stuck beads in the Ref column of the bead table."},
                   [&controller](RigConnection& rig, Task& task) {
                     const BeadIds before = rig.acquisition.get_setup().references;
                     if (rig.player) {
                       if (rig.player->get_position().frames < min_frames_to_see_movement) {
                         throw Error("the recording is too short to show which beads move");
                       }
                       // A paused frame shows no movement.
                       rig.player->seek(0);
                       rig.player->play(true);
                     }
                     const BeadIds chosen = pick_references(rig.acquisition, task.get_stop_token());
                     task.end_if_cancelled();
                     rig.editor.note_references(before);
                     if (chosen.empty()) {
                       throw Error("no bead holds still");
                     }
                     controller.post_message(Severity::info,
                                             fmt::format("Took {} as stuck.", format_bead_count(chosen.size())));
                   });
}

void load_bead_list(GuiController& controller, std::filesystem::path path) {
  controller.start(Activity::job, "Loading beads", {"load the beads"},
                   [path = std::move(path)](RigConnection& rig, Task&) {
                     const std::vector<Bead> beads = read_any_beads(path);
                     const std::shared_ptr<const LookupTables> present = rig.acquisition.get_setup().tables;
                     if (!present) {
                       rig.editor.replace_all(beads);
                       return;
                     }
                     // An id must never put a bead under another one's table.
                     LookupTables tables = *present;
                     rig.editor.replace_all(match_beads(beads, false, tables));
                     if (tables.lender != present->lender) {
                       rig.acquisition.update_tables(std::move(tables));
                     }
                   });
}

void undo_edit(GuiController& controller) {
  controller.post_command({"undo"}, [](RigConnection& rig) { rig.editor.undo(); });
}

void redo_edit(GuiController& controller) {
  controller.post_command({"redo"}, [](RigConnection& rig) { rig.editor.redo(); });
}

void save_bead_list(GuiController& controller, std::filesystem::path path) {
  controller.post_command({"save the beads", "Choose another directory."},
                          [&controller, path = std::move(path)](RigConnection& rig) {
                            write_bead_list({path, IfExists::overwrite}, rig.acquisition.get_setup().beads);
                            controller.post_message(Severity::info, fmt::format("Saved {}", path.string()));
                          });
}

void set_surface(GuiController& controller, BeadIds beads) {
  controller.post_command({"set the surface", "Calibrate first, over a range that reaches down to the coverslip."},
                          [beads = std::move(beads)](RigConnection& rig) {
                            if (const std::size_t missed = beads.size() - rig.viewer.set_surfaces(beads); missed > 0) {
                              throw Error("there is no z for {}", format_bead_count(missed));
                            }
                          });
}

}  // namespace beadtrack
