#pragma once

#include <unordered_map>
#include <vector>

#include "core/lookup_table.h"

namespace beadtrack {

/// Lookup tables in the form that the tracking maths reads. Immutable.
class PackedTables {
 public:
  struct Choice {
    std::int32_t index = -1;  ///< for RegionJob::table
    bool borrowed = false;
  };
  struct ZAxis {
    double first_um;
    double step_um;
  };

  /// Validates the tables.
  explicit PackedTables(const LookupTables& tables);

  [[nodiscard]] Choice select(std::int32_t bead) const {
    const auto found = index_of_.find(bead);
    return found != index_of_.end() ? Choice{found->second, false} : Choice{lender_, lender_ >= 0};
  }
  [[nodiscard]] const std::vector<TableHeader>& get_headers() const { return headers_; }
  [[nodiscard]] const std::vector<float>& data() const { return data_; }
  /// The header for a first estimate of a bead that is fitted jointly; -1 for a lone bead.
  [[nodiscard]] std::int32_t get_core_index(std::int32_t index) const { return core_indices_[index]; }
  [[nodiscard]] bool has_joint_tables() const { return headers_.size() > core_indices_.size(); }
  /// Sets the pointers of the tables and the gain map, to host memory.
  void fill_setup(KernelSetup& setup) const;
  /// Turns a Measurement's z into micrometres.
  [[nodiscard]] const ZAxis& get_z_axis(std::int32_t index) const { return z_axes_[index]; }

 private:
  void append(const BeadTable& table, int roi_px);
  void append_gain_map(const GainMap& map);

  std::vector<TableHeader> headers_;
  std::vector<ZAxis> z_axes_;
  std::vector<float> data_;
  std::unordered_map<std::int32_t, std::int32_t> index_of_;
  std::vector<std::int32_t> core_indices_;
  std::int32_t lender_ = -1;
  std::size_t gain_map_offset_ = 0;
  std::array<int, 2> gain_map_size_px_{};
};

}  // namespace beadtrack
