#include "stages/align/matcher.h"

#include <cmath>
#include <numbers>

#include "stages/align/selection.h"

namespace beadtrack {
namespace {

constexpr int alternation_rounds = 3;
/// The second angle of the grid starts a chain if it scores this fraction of the first.
constexpr float competing_angle_fraction = 0.9F;

Image get_mirror_image(const ImageView& image) {
  Image mirrored(static_cast<const ImageFormat&>(image));
  const int bytes = get_bytes_per_pixel(image.type);
  std::byte* to = mirrored.data();
  for (int y = 0; y < image.height; ++y) {
    for (int x = image.width - 1; x >= 0; --x) {
      to = std::copy_n(image.address(x, y), bytes, to);
    }
  }
  return mirrored;
}

Match get_match_of(std::size_t image, const Candidate& pose, int originals) {
  const double angle_deg = std::remainder(pose.angle_rad * 180 / std::numbers::pi, 360);
  return {image,
          pose.reference % originals,
          {pose.x_px, pose.y_px, angle_deg == -180 ? 180 : angle_deg, pose.reference >= originals},
          pose.score};
}

}  // namespace

Matcher::Matcher(const ComputeSettings& settings, const AlignLayout& layout)
    : layout_(layout), compute_(settings), shifts_(compute_, layout) {
  if (layout.settings.rotation) {
    angles_.emplace(compute_, layout.search(), layout.radius_px);
    grid_.emplace(compute_, layout.levels.back(), layout.radius_px,
                  AngleSearch::get_grid_for(layout, layout.levels.back()));
  }
}

std::size_t Matcher::get_bytes_per_image(const AlignLayout& layout) {
  const Level& coarsest = layout.levels.back();
  const std::size_t centres = layout.settings.rotation ? AngleSearch::get_grid_for(layout, coarsest).size() : 0;
  return 2 * layout.pyramid_floats * sizeof(float) + ShiftSearch::get_prepared_bytes(layout) +
         centres * AngleSearch::get_bytes_per_centre(coarsest, layout.radius_px);
}

ReferenceSet Matcher::prepare(std::span<const ImageView> references) {
  const int originals = static_cast<int>(references.size());
  const int count = layout_.settings.mirror ? 2 * originals : originals;
  compute_.require_bytes(count * (layout_.pyramid_floats * sizeof(float) + ShiftSearch::get_prepared_bytes(layout_)),
                         fmt::format("aligning to {} references", originals));
  ReferenceSet set{originals, count, Buffer<float>(compute_, layout_.mask_level(false)),
                   Pyramids(compute_, layout_, count)};
  const std::vector<bool> varied = set.pyramids.load(references, set.mask.data());
  if (const auto flat = std::find(varied.begin(), varied.end(), false); flat != varied.end()) {
    throw Error("reference {} is constant within the mask, or not a number", flat - varied.begin());
  }
  if (layout_.settings.mirror) {
    const Buffer<float> mask(compute_, layout_.mask_level(true));
    for (int i = 0; i < originals; ++i) {
      set.pyramids.load(std::array{get_mirror_image(references[i]).view()}, mask.data(), originals + i);
    }
  }
  set.shifts = shifts_.reserve_capacity(count);
  shifts_.prepare(set.pyramids, count, ShiftSearch::Role::reference, set.shifts);
  if (layout_.settings.rotation) {
    set.rings = angles_->prepare_references(set.pyramids, count);
    set.grid_rings = grid_->prepare_references(set.pyramids, count);
  }
  // Other Matchers read it on streams of their own.
  compute_.wait();
  return set;
}

void Matcher::find_shifts(std::span<Chain> chains, const ReferenceSet& references) {
  std::vector<ShiftSearch::Query> queries;
  for (const Chain& chain : chains) {
    queries.push_back({chain.best.image, chain.best.reference, static_cast<float>(chain.best.angle_rad)});
  }
  const auto peaks = shifts_.search(queries, prepared_, references.shifts, references.pyramids);
  const double binning = layout_.search().binning;
  for (std::size_t i = 0; i < chains.size(); ++i) {
    chains[i].best.x_px = binning * peaks[i].highest.x;
    chains[i].best.y_px = binning * peaks[i].highest.y;
    chains[i].best.score = peaks[i].highest.score;
    chains[i].nearest = peaks[i].nearest;
  }
}

/// Takes the best angle for the shift and the best shift for that angle, while the angle moves and the score rises.
void Matcher::alternate_searches(std::span<Chain> chains, const ReferenceSet& references) {
  const double binning = layout_.search().binning;
  std::vector<Chain*> going;
  for (Chain& chain : chains) {
    going.push_back(&chain);
  }
  for (int round = 0; round < alternation_rounds && !going.empty(); ++round) {
    std::vector<AngleSearch::Query> queries;
    for (const Chain* chain : going) {
      const Candidate& pose = chain->best;
      queries.push_back({pose.image,
                         pose.reference,
                         {static_cast<float>(pose.x_px / binning), static_cast<float>(pose.y_px / binning)}});
    }
    const auto peaks = angles_->search(queries, *pyramids_, references.rings);
    std::vector<Chain*> turned;
    std::vector<Chain> trials;
    for (std::size_t i = 0; i < going.size(); ++i) {
      if (compute_angle_between(peaks[i][0].angle_rad, going[i]->best.angle_rad) > angles_->get_step_rad() / 2) {
        turned.push_back(going[i]);
        trials.push_back(*going[i]);
        trials.back().best.angle_rad = peaks[i][0].angle_rad;
      }
    }
    find_shifts(trials, references);
    going.clear();
    for (std::size_t i = 0; i < trials.size(); ++i) {
      if (trials[i].best.score > turned[i]->best.score) {
        *turned[i] = trials[i];
        going.push_back(turned[i]);
      }
    }
  }
}

/// One order of alternation starts with the shift. The other starts with the angle, and since that needs the centre to
/// within a feature's size, it tries every centre on the coarsest level.
std::vector<Matcher::Chain> Matcher::search(std::span<const int> images, std::size_t loaded,
                                            const ReferenceSet& references) {
  std::vector<Chain> chains;
  for (const int image : images) {
    for (int reference = 0; reference < references.count; ++reference) {
      chains.push_back({{image, reference}});
    }
  }
  shifts_.prepare(*pyramids_, loaded, ShiftSearch::Role::image, prepared_);
  find_shifts(chains, references);
  if (!layout_.settings.rotation) {
    return chains;
  }

  const std::size_t pairs = chains.size();
  std::vector<AngleSearch::GridQuery> queries;
  queries.reserve(pairs);
  for (const Chain& chain : chains) {
    queries.push_back({chain.best.image, chain.best.reference});
  }
  const auto peaks = grid_->search(queries, grid_->prepare_images(*pyramids_, loaded), references.grid_rings);
  for (std::size_t i = 0; i < pairs; ++i) {
    for (const AnglePeakTask::Peak& peak : peaks[i]) {
      if (peak.score >= competing_angle_fraction * peaks[i][0].score) {
        chains.push_back({{queries[i].image, queries[i].reference, peak.angle_rad}});
      }
    }
  }
  find_shifts(std::span(chains).subspan(pairs), references);
  alternate_searches(chains, references);
  return chains;
}

std::vector<Match> Matcher::match(std::span<const ImageView> images, std::size_t first,
                                  const ReferenceSet& references) {
  if (images.size() > capacity_) {
    capacity_ = 0;
    pyramids_.emplace(compute_, layout_, images.size());
    prepared_ = shifts_.reserve_capacity(images.size());
    capacity_ = images.size();
  }
  const std::vector<bool> varied = pyramids_->load(images, references.mask.data());
  std::vector<int> usable;
  for (int image = 0; image < static_cast<int>(images.size()); ++image) {
    if (varied[image]) {
      usable.push_back(image);
    }
  }

  std::vector<std::vector<Candidate>> waiting(images.size());
  const double binning = layout_.search().binning;
  for (const auto& [best, nearest] : search(usable, images.size(), references)) {
    waiting[best.image].push_back(best);
    if (const Candidate near{best.image, best.reference, best.angle_rad, binning * nearest.x, binning * nearest.y,
                             best.score};
        near.x_px != best.x_px || near.y_px != best.y_px) {
      waiting[best.image].push_back(near);
    }
  }

  std::vector<std::vector<Candidate>> refined(images.size());
  std::vector<std::vector<Candidate>> kept(images.size());
  // The second turn is for images whose shortlist lost some of its poses, but not all, to the longest shift.
  for (const bool shortlisting : {true, false}) {
    std::vector<Candidate> turn;
    std::vector<int> changed;
    for (const int image : usable) {
      std::vector<Candidate>& remaining = waiting[image];
      const bool short_of_poses = !kept[image].empty() && std::ssize(kept[image]) < layout_.settings.keep_best;
      const std::size_t count = shortlisting     ? select_candidates(layout_, remaining)
                                : short_of_poses ? remaining.size()
                                                 : 0;
      if (count > 0) {
        changed.push_back(image);
        turn.insert(turn.end(), remaining.begin(), remaining.begin() + count);
        remaining.erase(remaining.begin(), remaining.begin() + count);
      }
    }
    refine(compute_, layout_, *pyramids_, references.pyramids, turn);
    for (const Candidate& candidate : turn) {
      refined[candidate.image].push_back(candidate);
    }
    for (const int image : changed) {
      kept[image] = select_best_candidates(layout_, refined[image]);
    }
  }

  std::vector<Match> matches;
  for (std::size_t image = 0; image < images.size(); ++image) {
    for (const Candidate& pose : kept[image]) {
      matches.push_back(get_match_of(first + image, pose, references.originals));
    }
    if (kept[image].empty()) {
      const bool scored =
          std::ranges::any_of(refined[image], [](const Candidate& pose) { return !std::isnan(pose.score); });
      matches.push_back(
          {first + image, -1, {NAN, NAN, NAN}, NAN, scored ? MatchStatus::out_of_range : MatchStatus::featureless});
    }
  }
  return matches;
}

}  // namespace beadtrack
