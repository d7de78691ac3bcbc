#include "stages/align/aligner.h"

#include <atomic>

#include "core/thread_pool.h"
#include "stages/align/matcher.h"

namespace beadtrack {
namespace {

/// One's copies and bookkeeping then overlap the others' kernels.
constexpr int gpu_matchers = 4;
constexpr std::size_t gpu_batch_bytes = 320 << 20;
constexpr std::size_t gpu_batch_images = 2048;
constexpr std::size_t gpu_batch_pairs = 16384;
/// Above this the CPU's threads share out an image, since they could not each hold one of their own.
constexpr std::size_t max_pixels_per_thread = 1 << 21;

void require_size(const ImageView& image, int width, int height, std::string_view what, std::size_t index) {
  validate(image);
  if (image.width != width || image.height != height) {
    throw Error("{} {} has {} x {} pixels, but reference 0 has {} x {}", what, index, image.width, image.height, width,
                height);
  }
}

const ImageView& get_first(std::span<const ImageView> references) {
  if (references.empty()) {
    throw Error("there is no reference");
  }
  for (std::size_t i = 0; i < references.size(); ++i) {
    require_size(references[i], references[0].width, references[0].height, "reference", i);
  }
  return references[0];
}

}  // namespace

struct Aligner::State {
  State(std::span<const ImageView> images, const AlignSettings& settings, const ComputeSettings& where,
        const ImageView& mask)
      : layout(get_first(images), mask, settings), compute(where) {
    const Compute chosen(where);
    description = chosen.description();
    compute.backend = chosen.is_on_gpu() ? BackendKind::cuda : BackendKind::cpu;
    const bool large = images[0].pixel_count() > max_pixels_per_thread;
    const int count = chosen.is_on_gpu() ? (large ? 2 : gpu_matchers) : large ? 1 : chosen.threads();
    compute.threads = std::max(1, chosen.threads() / count);
    matchers.resize(count);
    references.emplace(get_matcher(0).prepare(images));
    if (chosen.is_on_gpu()) {
      const std::size_t bytes = std::min(gpu_batch_bytes, chosen.get_available_bytes() / (4 * count));
      batch = std::min(
          {bytes / Matcher::get_bytes_per_image(layout), gpu_batch_images, gpu_batch_pairs / references->count});
      batch = std::max<std::size_t>(batch, 1);
    }
  }

  Matcher& get_matcher(int index) {
    if (!matchers[index]) {
      matchers[index] = std::make_unique<Matcher>(compute, layout);
    }
    return *matchers[index];
  }

  AlignLayout layout;
  ComputeSettings compute;  ///< of each Matcher
  std::string description;
  std::size_t batch = 1;
  std::vector<std::unique_ptr<Matcher>> matchers;
  std::optional<ReferenceSet> references;
};

Aligner::Aligner(std::span<const ImageView> references, const AlignSettings& settings, const ComputeSettings& compute,
                 const ImageView& mask)
    : state_(std::make_unique<State>(references, settings, compute, mask)) {}

Aligner::Aligner(Aligner&& other) noexcept = default;
Aligner& Aligner::operator=(Aligner&& other) noexcept = default;
Aligner::~Aligner() = default;

std::vector<Match> Aligner::align(std::span<const ImageView> images) {
  State& state = *state_;
  for (std::size_t i = 0; i < images.size(); ++i) {
    require_size(images[i], state.layout.width, state.layout.height, "image", i);
  }
  const std::size_t fewest = (images.size() + state.batch - 1) / state.batch;
  const int workers = static_cast<int>(std::clamp<std::size_t>(fewest, 1, state.matchers.size()));
  const std::size_t batches = std::min(images.size(), (fewest + workers - 1) / workers * workers);
  std::vector<std::vector<Match>> parts(batches);
  std::atomic<std::size_t> next = 0;
  parallel_for(workers, workers, [&](int worker) {
    for (std::size_t batch = next++; batch < batches; batch = next++) {
      const std::size_t first = batch * images.size() / batches;
      const std::size_t end = (batch + 1) * images.size() / batches;
      parts[batch] = state.get_matcher(worker).match(images.subspan(first, end - first), first, *state.references);
    }
  });
  std::vector<Match> matches;
  for (const std::vector<Match>& part : parts) {
    matches.insert(matches.end(), part.begin(), part.end());
  }
  return matches;
}

std::size_t Aligner::get_batch_images() const {
  const std::size_t pixels = static_cast<std::size_t>(state_->layout.width) * state_->layout.height;
  // Enough that the threads, which start anew for each call, finish close together.
  const std::size_t turns =
      std::clamp<std::size_t>((1 << 22) / (state_->batch * pixels * state_->references->count), 2, 256);
  return state_->batch * state_->matchers.size() * turns;
}

double Aligner::get_max_shift_px() const { return state_->layout.max_shift_px; }

std::string Aligner::get_description() const { return state_->description; }

}  // namespace beadtrack
