#include "analysis/references.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "io/reference_mean.h"

namespace beadtrack {
namespace {

class ReferencedTraces final : public TraceSource {
 public:
  ReferencedTraces(std::unique_ptr<TraceSource> traces, std::span<const std::int32_t> references)
      : traces_(std::move(traces)),
        references_(get_columns_of(traces_->get_contents(), references)),
        mean_(*traces_, references_),
        contents_(traces_->get_contents()) {
    std::ranges::copy(mean_.get_warnings(), std::back_inserter(contents_.warnings));
  }

  [[nodiscard]] const TraceContents& get_contents() const override { return contents_; }

  std::vector<FrameRecord> read(std::uint64_t first, std::size_t count, std::span<const int> columns) override {
    std::vector<int> requested(columns.begin(), columns.end());
    std::vector<int> positions = references_;
    for (std::size_t index = 0; !columns.empty() && index < positions.size(); ++index) {
      positions[index] = static_cast<int>(std::ranges::find(requested, references_[index]) - requested.begin());
      if (positions[index] == std::ssize(requested)) {
        requested.push_back(references_[index]);
      }
    }
    std::vector<FrameRecord> frames = traces_->read(first, count, requested);
    std::vector<Result> detected(positions.size());
    for (FrameRecord& frame : frames) {
      std::ranges::transform(positions, detected.begin(), [&](int position) { return frame.results.at(position); });
      const Origin origin = mean_(detected);
      frame.info.drift = {origin.position[0], origin.position[1], origin.position[2], origin.reference_count};
      frame.results.resize(frame.results.size() - (requested.size() - columns.size()));
    }
    return frames;
  }

 private:
  std::unique_ptr<TraceSource> traces_;
  std::vector<int> references_;
  ReferenceMean mean_;
  TraceContents contents_;
};

}  // namespace

std::vector<int> get_columns_of(const TraceContents& contents, std::span<const std::int32_t> beads) {
  std::unordered_map<std::int32_t, int> all;
  for (const Bead& bead : contents.description.beads) {
    all.emplace(bead.id, static_cast<int>(&bead - contents.description.beads.data()));
  }
  std::vector<int> columns;
  for (const std::int32_t bead : beads) {
    if (!all.contains(bead)) {
      throw Error("the traces have no bead {}", bead);
    }
    columns.push_back(all[bead]);
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  return columns;
}

std::unique_ptr<TraceSource> with_references(std::unique_ptr<TraceSource> traces,
                                             std::span<const std::int32_t> references) {
  if (references.empty()) {
    return traces;
  }
  return std::make_unique<ReferencedTraces>(std::move(traces), references);
}

}  // namespace beadtrack
