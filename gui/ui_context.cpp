#include "gui/ui_context.h"

#include <algorithm>
#include <utility>

namespace beadtrack {

void UiContext::poll() {
  state = controller.get_state();
  view = controller.get_mailbox().view();
  // A view without an image is of an engine that has only just been made.
  if (view->image) {
    std::erase_if(selection_, [this](std::int32_t bead) { return view->get_bead(bead) == nullptr; });
  }
  const BeadRow* current = get_current_bead();
  controller.get_mailbox().inspected_bead = current != nullptr ? current->id : -1;
}

bool UiContext::is_selected(std::int32_t bead) const { return std::ranges::binary_search(selection_, bead); }

void UiContext::select(BeadIds beads) {
  std::ranges::sort(beads);
  beads.erase(std::unique(beads.begin(), beads.end()), beads.end());
  selection_ = std::move(beads);
}

void UiContext::select_if(const std::function<bool(const BeadRow&)>& requested) {
  BeadIds beads;
  for (const BeadRow& row : view->beads) {
    if (requested(row)) {
      beads.push_back(row.id);
    }
  }
  selection_ = std::move(beads);
}

const BeadRow* UiContext::get_current_bead() const {
  if (!selection_.empty()) {
    return view->get_bead(selection_.front());
  }
  return view->beads.empty() ? nullptr : &*std::ranges::min_element(view->beads, {}, &BeadRow::reference);
}

bool Panel::is_refresh_due(int interval_ms) {
  if (since_refresh_.isValid() && since_refresh_.elapsed() < interval_ms) {
    return false;
  }
  since_refresh_.start();
  return true;
}

bool Panel::have_settings_changed() {
  const std::uint64_t revision = ui_.state.settings_revision;
  return !ui_.state.commands_waiting && std::exchange(settings_revision_, revision) != revision;
}

}  // namespace beadtrack
