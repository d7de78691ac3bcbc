#pragma once

#include <deque>
#include <mutex>

#include "acquire/acquisition.h"

namespace beadtrack {

/// Changes to the beads and references, with undo. A bead that comes back has its old id, and so its table. Any thread
/// may call any function.
class BeadEditor {
 public:
  /// What undo and redo would act on, such as "delete 3 beads"; empty if there is nothing.
  struct Labels {
    std::string undo{};
    std::string redo{};
  };

  explicit BeadEditor(Acquisition& acquisition) : acquisition_(acquisition) {}

  /// Returns the new ids.
  std::vector<std::int32_t> add(std::span<const PointPx> centres);
  /// With the ids that they have, instead of all present beads.
  void replace_all(std::vector<Bead> beads);
  // These three pass over ids that no bead has.
  void remove(std::span<const std::int32_t> ids);
  void move(std::span<const std::int32_t> ids, PointPx step);
  void mark_references(std::span<const std::int32_t> ids, bool reference);
  /// For references that something else has set already.
  void note_references(std::vector<std::int32_t> before);

  void undo();
  void redo();
  [[nodiscard]] Labels get_labels() const;

 private:
  /// The beads that an edit touches, by rising id, and all references.
  struct Side {
    std::vector<Bead> beads{};
    std::vector<std::int32_t> references{};
  };
  struct Edit {
    std::string label;
    Side before;
    Side after;
  };

  [[nodiscard]] Side capture_state(std::span<const std::int32_t> ids);
  void apply(Side& from, const Side& to);
  void run_task(Edit edit);
  void remember(Edit edit);
  void step(std::deque<Edit>& from, std::deque<Edit>& to, bool backwards);

  Acquisition& acquisition_;
  std::mutex editing_;
  std::int32_t first_unused_id_ = 0;
  std::deque<Edit> done_;
  std::deque<Edit> undone_;
  mutable std::mutex labels_mutex_;
  Labels labels_;
};

/// "1 bead" or "3 beads".
std::string format_bead_count(std::size_t count);

}  // namespace beadtrack
