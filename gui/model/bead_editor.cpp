#include "gui/model/bead_editor.h"

#include <algorithm>
#include <set>

namespace beadtrack {
namespace {

constexpr std::size_t max_undo_steps = 200;

bool holds(std::span<const Bead> sorted, std::int32_t id) {
  return std::ranges::binary_search(sorted, id, {}, &Bead::id);
}

}  // namespace

std::string format_bead_count(std::size_t count) { return fmt::format("{} bead{}", count, count == 1 ? "" : "s"); }

std::vector<std::int32_t> BeadEditor::add(std::span<const PointPx> centres) {
  if (centres.empty()) {
    return {};
  }
  const std::scoped_lock lock(editing_);
  std::vector<Bead> beads;
  for (const PointPx centre : centres) {
    beads.push_back({0, centre.x, centre.y});
  }
  require_inside(beads, acquisition_.get_camera().format);
  std::vector<std::int32_t> ids;
  std::int32_t id = acquisition_.add_bead(centres.front());
  for (Bead& bead : beads) {
    bead.id = ids.emplace_back(id++);
  }
  acquisition_.add_beads(std::span(beads).subspan(1));
  const Side before = capture_state({});
  remember({"add " + format_bead_count(beads.size()), before, {beads, before.references}});
  return ids;
}

void BeadEditor::replace_all(std::vector<Bead> beads) {
  const std::scoped_lock lock(editing_);
  require_inside(beads, acquisition_.get_camera().format);
  std::ranges::sort(beads, {}, &Bead::id);
  const BeadSetup setup = acquisition_.get_setup();
  std::vector<std::int32_t> references = setup.references;
  std::erase_if(references, [&](std::int32_t id) { return !holds(beads, id); });
  run_task({"load " + format_bead_count(beads.size()), {setup.beads, setup.references}, {beads, references}});
}

void BeadEditor::remove(std::span<const std::int32_t> ids) {
  const std::scoped_lock lock(editing_);
  const Side before = capture_state(ids);
  Side after{{}, before.references};
  std::erase_if(after.references, [&](std::int32_t id) { return holds(before.beads, id); });
  if (!before.beads.empty()) {
    run_task({"delete " + format_bead_count(before.beads.size()), before, after});
  }
}

void BeadEditor::move(std::span<const std::int32_t> ids, PointPx step) {
  const std::scoped_lock lock(editing_);
  const Side before = capture_state(ids);
  Side after = before;
  for (Bead& bead : after.beads) {
    bead = {bead.id, bead.x_px + step.x, bead.y_px + step.y};
  }
  require_inside(after.beads, acquisition_.get_camera().format);
  if (!before.beads.empty()) {
    run_task({"move " + format_bead_count(before.beads.size()), before, after});
  }
}

void BeadEditor::mark_references(std::span<const std::int32_t> ids, bool reference) {
  const std::scoped_lock lock(editing_);
  const Side now = capture_state(ids);
  std::set<std::int32_t> references(now.references.begin(), now.references.end());
  for (const Bead& bead : now.beads) {
    if (reference) {
      references.insert(bead.id);
    } else {
      references.erase(bead.id);
    }
  }
  if (references.size() != now.references.size()) {
    run_task({"change references", {{}, now.references}, {{}, {references.begin(), references.end()}}});
  }
}

void BeadEditor::note_references(std::vector<std::int32_t> before) {
  const std::scoped_lock lock(editing_);
  remember({"pick references", {{}, std::move(before)}, capture_state({})});
}

void BeadEditor::undo() { step(done_, undone_, true); }
void BeadEditor::redo() { step(undone_, done_, false); }

BeadEditor::Labels BeadEditor::get_labels() const {
  const std::scoped_lock lock(labels_mutex_);
  return labels_;
}

BeadEditor::Side BeadEditor::capture_state(std::span<const std::int32_t> ids) {
  BeadSetup setup = acquisition_.get_setup();
  const std::set<std::int32_t> requested(ids.begin(), ids.end());
  std::erase_if(setup.beads, [&](const Bead& bead) { return !requested.contains(bead.id); });
  return {std::move(setup.beads), std::move(setup.references)};
}

/// The beads that leave get their last positions in `from`, so that they come back there.
void BeadEditor::apply(Side& from, const Side& to) {
  const std::vector<Bead> now = acquisition_.get_setup().beads;
  first_unused_id_ = std::max(first_unused_id_, now.empty() ? 0 : now.back().id + 1);
  std::vector<std::int32_t> leaving;
  for (Bead& bead : from.beads) {
    if (!holds(to.beads, bead.id) && holds(now, bead.id)) {
      bead = *std::ranges::lower_bound(now, bead.id, {}, &Bead::id);
      leaving.push_back(bead.id);
    }
  }
  std::vector<Bead> coming;
  for (const Bead& bead : to.beads) {
    if (holds(now, bead.id)) {
      acquisition_.move_bead(bead.id, {bead.x_px, bead.y_px});
    } else {
      coming.push_back(bead);
    }
  }
  if (!leaving.empty()) {
    acquisition_.remove_beads(leaving);
  }
  if (!coming.empty()) {
    const auto first_new = std::ranges::lower_bound(coming, first_unused_id_, {}, &Bead::id);
    acquisition_.restore_beads({coming.begin(), first_new});
    acquisition_.add_beads({first_new, coming.end()});
  }
  if (from.references != to.references) {
    acquisition_.set_references(to.references);
  }
}

void BeadEditor::run_task(Edit edit) {
  apply(edit.before, edit.after);
  remember(std::move(edit));
}

void BeadEditor::remember(Edit edit) {
  undone_.clear();
  if (done_.size() == max_undo_steps) {
    done_.pop_front();
  }
  done_.push_back(std::move(edit));
  const std::scoped_lock lock(labels_mutex_);
  labels_ = {done_.back().label};
}

void BeadEditor::step(std::deque<Edit>& from, std::deque<Edit>& to, bool backwards) {
  const std::scoped_lock lock(editing_);
  if (from.empty()) {
    return;
  }
  Edit& edit = from.back();
  apply(backwards ? edit.after : edit.before, backwards ? edit.before : edit.after);
  to.push_back(std::move(edit));
  from.pop_back();
  const std::scoped_lock labelling(labels_mutex_);
  labels_ = {done_.empty() ? "" : done_.back().label, undone_.empty() ? "" : undone_.back().label};
}

}  // namespace beadtrack
