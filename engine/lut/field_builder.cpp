#include "engine/lut/field_builder.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "core/thread_pool.h"
#include "engine/lut/bead_builder.h"
#include "engine/lut/gain_map.h"
#include "engine/lut/unlisted_beads.h"

namespace beadtrack {
namespace {

/// The variance of the finite values.
double compute_pixel_variance(std::span<const float> values) {
  std::array<double, 3> sums{1e-30};
  for (const double value : values) {
    if (std::isfinite(value)) {
      sums = {sums[0] + 1, sums[1] + value, sums[2] + value * value};
    }
  }
  return sums[2] / sums[0] - sums[1] / sums[0] * sums[1] / sums[0];
}

/// Backfitting: each bead's table is built with the others' rings subtracted and the dust divided out, in rounds.
class FieldBuilder {
 public:
  FieldBuilder(const StackData& stack, std::span<const Bead> beads, int threads, const ProgressCallback& progress)
      : stack_(stack),
        field_(beads, stack.get_roi_px(), stack.spool.format()),
        listed_count_(static_cast<int>(beads.size())),
        threads_(threads),
        progress_(progress) {
    update_joint();
  }

  void build(LookupTables& tables) {
    build_alone();
    draft_jointly(0.5);
    if (add_unlisted_beads()) {
      update_joint();
      draft_jointly(0.6);
    }
    finish_lone_drafts();
    // Drafts are round, so what they leave of asymmetric beads may hide the dust until the second round.
    const bool has_joint = std::ranges::count(joint_, true) > 0;
    for (int round = 0, round_count = 2; round < round_count; ++round) {
      const bool had_map = gain_map_ != nullptr;
      if (round == 0 || had_map || has_joint) {
        set_gain_map(estimate_gain_map(stack_, field_, threads_));
      }
      round_count += round == 1 && gain_map_ && !had_map ? 1 : 0;
      build_round({.joint = true}, had_map || gain_map_, round + 1 < round_count ? 0.8 + 0.1 * round : 1);
    }
    report_fraction(1);

    tables.gain_map = gain_map_;
    for (int index = 0; BeadModel& model : field_.get_models()) {
      if (index++ < listed_count_) {
        tables.beads.push_back(model.failure.empty() ? std::move(model.table) : BeadTable{model.bead, model.failure});
      } else if (model.failure.empty() && is_joint(model.table, stack_.get_roi_px())) {
        model.table.bead.id = static_cast<std::int32_t>(tables.unlisted.size());
        tables.unlisted.push_back(std::move(model.table));
      }
    }
  }

 private:
  [[nodiscard]] int get_count() const { return static_cast<int>(field_.get_models().size()); }

  void report_fraction(double fraction) {
    const std::scoped_lock lock(progress_mutex_);
    fraction_ = std::max(fraction_, fraction);
    report_progress(progress_, static_cast<std::uint64_t>(fraction_ * listed_count_), listed_count_);
  }

  /// The new models take effect together, so that they do not depend on the order of the threads.
  void build_batch(std::span<const int> indices, double fraction_step, const std::function<BeadModel(int)>& build_one) {
    std::vector<BeadModel> built(indices.size());
    const double start = fraction_;
    std::atomic<int> done = 0;
    parallel_for(static_cast<int>(indices.size()), threads_, [&](int i) {
      built[i] = build_one(indices[i]);
      report_fraction(std::min(start + ++done * fraction_step, 0.999));
    });
    for (std::size_t i = 0; i < indices.size(); ++i) {
      BeadModel& model = field_.get_models()[indices[i]];
      model = std::move(built[i]);
      // An object that nobody listed and that does not follow the focus is debris.
      if (indices[i] >= listed_count_ && !model.failure.empty()) {
        model.poses.clear();
      }
    }
  }

  [[nodiscard]] const Bead& get_bead(int index) const { return field_.get_models()[index].bead; }

  void build_alone() {
    std::vector<int> indices(get_count());
    std::iota(indices.begin(), indices.end(), 0);
    build_batch(indices, 0.4 / get_count(),
                [&](int index) { return build_bead_model(stack_, get_bead(index), {}, {.draft = joint_[index]}); });
  }

  /// Adds those that give a sound table, once the listed beads are subtracted. Returns whether there are any.
  bool add_unlisted_beads() {
    constexpr double min_used_fraction = 0.8;
    const std::vector<Bead> beads = find_unlisted_beads(stack_, field_, threads_);
    std::vector<BeadModel> models(beads.size());
    parallel_for(static_cast<int>(beads.size()), threads_, [&](int i) {
      models[i] = build_bead_model(stack_, beads[i],
                                   field_.find_rings_in(BeadModel{beads[i]}.get_region(stack_.get_roi_px())), {});
      report_fraction(0);
    });
    for (BeadModel& model : models) {
      if (model.failure.empty() &&
          model.table.frames_used >= min_used_fraction * static_cast<double>(stack_.z_um.size())) {
        field_.add(std::move(model));
      }
    }
    return get_count() > listed_count_;
  }

  void update_joint() {
    joint_.resize(get_count());
    for (int i = 0; i < get_count(); ++i) {
      joint_[i] = !field_.find_neighbours(i).empty();
    }
  }

  void draft_jointly(double end_fraction) {
    if (std::ranges::count(joint_, true) > 0 && do_rings_overlap()) {
      build_round({.joint = true, .draft = true}, false, end_fraction);
    } else {
      joint_.assign(joint_.size(), false);
    }
  }

  void finish_lone_drafts() {
    std::vector<int> indices;
    for (int i = 0; i < listed_count_; ++i) {
      if (field_.get_models()[i].is_draft && !joint_[i]) {
        indices.push_back(i);
      }
    }
    build_batch(indices, 0.2 / get_count(),
                [&](int index) { return build_bead_model(stack_, get_bead(index), {}, {}); });
  }

  /// Builds the joint beads again, and with `lone_too` the other listed ones. No two neighbours are in one batch.
  void build_round(BeadBuildOptions options, bool lone_too, double end_fraction) {
    std::vector<std::vector<int>> batches;
    std::vector<std::size_t> batch_of(get_count(), get_count());
    for (int i = 0; i < get_count(); ++i) {
      if (joint_[i] || (lone_too && i < listed_count_)) {
        const std::vector<int> neighbours = joint_[i] ? field_.find_neighbours(i) : std::vector<int>{};
        std::size_t batch = 0;
        while (std::ranges::any_of(neighbours, [&](int other) { return batch_of[other] == batch; })) {
          ++batch;
        }
        batches.resize(std::max(batches.size(), batch + 1));
        batches[batch].push_back(i);
        batch_of[i] = batch;
      }
    }
    const double fraction_step = (end_fraction - fraction_) / get_count();
    for (const std::vector<int>& batch : batches) {
      build_batch(batch, fraction_step, [&](int index) {
        if (!joint_[index]) {
          return build_bead_model(stack_, get_bead(index), {}, {});
        }
        const auto [left, top, side] = field_.get_models()[index].get_region(stack_.get_roi_px());
        return build_bead_model(stack_, get_bead(index),
                                field_.find_rings_in({left - side, top - side, 3 * side}, index), options);
      });
    }
  }

  /// False if subtracting the neighbours' drafts does harm, as in a mosaic of regions that were cut from a frame.
  [[nodiscard]] bool do_rings_overlap() const {
    constexpr int sampled_frames = 16;
    const auto frame_count = static_cast<int>(stack_.z_um.size());
    std::vector<double> changes(get_count());
    parallel_for(get_count(), threads_, [&](int index) {
      const BeadModel& model = field_.get_models()[index];
      if (!joint_[index] || model.poses.empty()) {
        return;
      }
      const SquarePx region = model.get_region(stack_.get_roi_px());
      StackReader alone(stack_, {&model});
      StackReader among_others(stack_, field_.find_rings_in(region));
      std::vector<float> pixels(static_cast<std::size_t>(region.side) * region.side);
      stack_.spool.replay(region, [&](int frame, const StackSpool::Part& part) {
        if (frame * sampled_frames % frame_count < sampled_frames) {
          alone.export_region(frame, part, region.left, region.top, nullptr, pixels.data());
          const double before = compute_pixel_variance(pixels);
          among_others.export_region(frame, part, region.left, region.top, nullptr, pixels.data());
          const double after = compute_pixel_variance(pixels);
          changes[index] += (after - before) / (after + before + 1e-30);
        }
      });
    });
    return std::accumulate(changes.begin(), changes.end(), 0.0) < 1e-6 * get_count();
  }

  void set_gain_map(std::shared_ptr<const GainMap> map) {
    gain_map_ = std::move(map);
    stack_.setup.gain_map = nullptr;
    packed_gain_map_.emplace(LookupTables{.roi_px = stack_.get_roi_px(), .beads = {}, .gain_map = gain_map_})
        .fill_setup(stack_.setup);
  }

  StackData stack_;
  StackField field_;
  int listed_count_;  ///< they come first
  int threads_;
  const ProgressCallback& progress_;
  std::vector<bool> joint_;  ///< per bead
  std::shared_ptr<const GainMap> gain_map_;
  std::optional<PackedTables> packed_gain_map_;
  std::mutex progress_mutex_;
  double fraction_ = 0;
};

}  // namespace

void build_field(const StackData& stack, std::span<const Bead> beads, int threads, const ProgressCallback& progress,
                 LookupTables& tables) {
  FieldBuilder(stack, beads, threads, progress).build(tables);
}

}  // namespace beadtrack
