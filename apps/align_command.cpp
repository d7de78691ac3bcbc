#include <fmt/format.h>

#include <future>
#include <optional>

#include "apps/command.h"
#include "apps/compute_options.h"
#include "core/thread_pool.h"
#include "io/frame_writer.h"
#include "io/paths.h"
#include "stages/align/warp.h"

namespace beadtrack {
namespace {

/// Frames back to back, which reach a GPU in one copy.
struct FrameBatch {
  std::vector<std::byte> bytes;
  std::vector<ImageView> frames;

  void read(FrameSource& source, std::uint64_t first, std::size_t count) {
    const ImageFormat& format = source.format();
    bytes.resize(count * format.bytes());
    frames.clear();
    for (std::size_t i = 0; i < count; ++i) {
      source.read(first + i, &bytes[i * format.bytes()]);
      frames.emplace_back(format, &bytes[i * format.bytes()]);
    }
  }
};

class AlignCommand : public Command {
 public:
  void declare(Options& options) override {
    const auto valid = [this] { validate(settings_); };
    input_.declare(options, "FRAMES", "A file, a directory or a pattern");
    options.add("--reference", reference_path_, "Each of its frames is a reference").required();
    options.add("--reference-frame", reference_frame_, "Only this frame of --reference, from 0");
    output_.declare(options, "The pose that carries the best reference onto each frame: .csv");
    options.add("--aligned", aligned_path_, "Also write each frame, carried back onto its best reference");
    options.add("--averages", averages_path_, "Also write each reference's class average");

    options.group("What is searched");
    options.add("--rotation", settings_.rotation, "Every angle too");
    options.add("--mirror", settings_.mirror, "The references' mirror images too");
    options.add("--max-shift", settings_.max_shift_px, "The longest shift, in px; by default 1/4 of the shorter side")
        .with_check(valid);
    options.add("--min-overlap", settings_.min_overlap, "The share of the mask that must overlap").with_check(valid);
    options.add("--mask", mask_path_, "An image, not zero where pixels count; by default a centred ellipse");
    options.add("--keep-best", settings_.keep_best, "Rows for each frame, the best first").with_check(valid);
    options.add("--search-binning", settings_.search_binning, "A power of two for the coarse search; 0 chooses it")
        .with_check(valid);
    compute_.declare(options);
  }

  void run() override {
    const auto source = input_.open();
    const std::uint64_t count = input_.range.count_frames_in(*source);
    const auto reference_source = open_beside(reference_path_, *source);
    if (reference_frame_ && *reference_frame_ >= reference_source->get_frame_count()) {
      throw Error("--reference-frame: {} has only {}", reference_path_.string(),
                  format_count(reference_source->get_frame_count(), "frame"));
    }
    const std::size_t reference_count = reference_frame_ ? 1 : reference_source->get_frame_count();
    const Image mask = mask_path_.empty() ? Image() : open_beside(mask_path_, *source)->read(0);
    open_outputs(*source, count, reference_count);

    FrameBatch references;
    references.read(*reference_source, reference_frame_.value_or(0), reference_count);
    Aligner aligner = make_aligner(references.frames, mask, count);
    references = {};

    ProgressLine progress("aligning frame", output_.quiet);
    std::array<FrameBatch, 2> batches;
    const auto read_ahead = [&](std::uint64_t done, FrameBatch& batch) {
      return std::async(std::launch::async, &FrameBatch::read, &batch, std::ref(*source), input_.range.first + done,
                        std::min<std::uint64_t>(aligner.get_batch_images(), count - done));
    };
    std::future<void> reading = read_ahead(0, batches[0]);
    for (std::uint64_t done = 0, turn = 0; done < count; ++turn) {
      reading.get();
      const std::vector<ImageView>& frames = batches[turn % 2].frames;
      reading = read_ahead(done + frames.size(), batches[(turn + 1) % 2]);
      record(input_.range.first + done, frames, aligner.align(frames));
      progress(done += frames.size(), count);
    }
    close_outputs(reference_count);
    report(count, reference_count, aligner, progress.get_elapsed_s());
  }

 private:
  /// It shares the frames' size, and their raw layout, channel and position where it needs them.
  [[nodiscard]] std::unique_ptr<FrameSource> open_beside(const std::filesystem::path& path,
                                                         const FrameSource& frames) const {
    const std::string layout = is_named_as_frames(path) ? "" : input_.raw_layout;
    std::unique_ptr<FrameSource> source;
    try {
      source = open_frames(path, layout);
    } catch (const AmbiguousSourceError&) {
      source = open_frames(path, layout, input_.choice);
    }
    const ImageFormat& own = source->format();
    if (own.width != frames.format().width || own.height != frames.format().height) {
      throw Error("{} has {} x {} pixels, but {} has {} x {}", path.string(), own.width, own.height,
                  input_.path.string(), frames.format().width, frames.format().height);
    }
    if (!source->get_truncation_warning().empty() && path != input_.path) {
      print_message(source->get_truncation_warning());
    }
    return source;
  }

  void open_outputs(const FrameSource& source, std::uint64_t count, std::size_t reference_count) {
    if (get_extension(output_.path) != ".csv") {
      throw Error("{}: the poses' name must end in .csv", output_.path.string());
    }
    if (!aligned_path_.empty() && !averages_path_.empty() &&
        weakly_canonical(absolute(aligned_path_)) == weakly_canonical(absolute(averages_path_))) {
      throw Error("{}: --aligned and --averages need names of their own", aligned_path_.string());
    }
    const auto create = [&](const std::filesystem::path& path) {
      return OutputOptions{path, output_.overwrite}.create();
    };
    poses_.emplace(create(output_.path));
    poses_->write("frame,reference,dx_px,dy_px,angle_deg,mirrored,score\n");
    const ImageFormat& format = source.format();
    if (!aligned_path_.empty()) {
      aligned_ = make_frame_writer(create(aligned_path_), format, count, source.get_geometry());
    }
    if (!averages_path_.empty()) {
      const Geometry pixel{source.get_geometry().pixel_x_um, source.get_geometry().pixel_y_um};
      averages_writer_ = make_frame_writer(create(averages_path_), {format.width, format.height, PixelType::f32},
                                           reference_count, pixel);
      averages_.emplace(static_cast<int>(reference_count), format.width, format.height);
    }
  }

  [[nodiscard]] Aligner make_aligner(std::span<const ImageView> references, const Image& mask,
                                     std::uint64_t count) const {
    // Roughly what the CPU does while a GPU starts.
    constexpr double quick_pixels_per_thread = 5e7;
    const double pixels = static_cast<double>(count) * references.size() * references[0].pixel_count() *
                          (settings_.rotation ? 10 : 1) * (settings_.mirror ? 2 : 1);
    const std::string context =
        reference_path_.string() + (mask_path_.empty() ? "" : " with the mask " + mask_path_.string());
    const auto make = [&](const Compute& chosen) {
      ComputeSettings where = compute_.settings;
      where.backend = chosen.is_on_gpu() ? BackendKind::cuda : BackendKind::cpu;
      try {
        return Aligner(references, settings_, where, mask_path_.empty() ? ImageView() : mask.view());
      } catch (const OutOfMemoryError&) {
        throw;
      } catch (const Error& error) {
        throw Error("{}: {}", context, error.what());
      }
    };
    return compute_.run(make, pixels < quick_pixels_per_thread * get_thread_count(compute_.settings.threads));
  }

  void record(std::uint64_t first, std::span<const ImageView> frames, std::span<const Match> matches) {
    fmt::memory_buffer rows;
    std::vector<const Match*> bests;
    for (const Match& match : matches) {
      const bool ok = match.status == MatchStatus::ok;
      fmt::format_to(std::back_inserter(rows), "{},{},{:.4f},{:.4f},{:.4f},{:d},{:.6f}\n", first + match.image,
                     ok ? match.reference + static_cast<std::int64_t>(reference_frame_.value_or(0)) : -1,
                     match.pose.dx_px, match.pose.dy_px, match.pose.angle_deg, match.pose.mirrored, match.score);
      if (match.image == bests.size()) {
        bests.push_back(&match);
        ++frames_by_status_.at(static_cast<std::size_t>(match.status));
      }
    }
    poses_->write(std::string_view(rows.data(), rows.size()));
    if (averages_) {
      averages_->add(frames, matches, compute_.settings.threads);
    }
    if (aligned_) {
      std::vector<Image> aligned(frames.size());
      parallel_for(static_cast<int>(frames.size()), compute_.settings.threads, [&](int i) {
        aligned[i] = bests[i]->status == MatchStatus::ok ? unwarp(frames[i], bests[i]->pose) : Image(frames[i]);
      });
      for (const Image& frame : aligned) {
        aligned_->write(frame.view());
      }
    }
  }

  void close_outputs(std::size_t reference_count) {
    if (aligned_) {
      aligned_->close();
    }
    if (averages_) {
      for (int reference = 0; reference < static_cast<int>(reference_count); ++reference) {
        averages_writer_->write(averages_->get_average(reference).view());
      }
      averages_writer_->close();
    }
    poses_->commit();
  }

  void report(std::uint64_t count, std::size_t reference_count, const Aligner& aligner, double seconds) const {
    const auto note = [&](MatchStatus status, std::string_view cause) {
      if (const std::uint64_t frames = frames_by_status_.at(static_cast<std::size_t>(status)); frames > 0) {
        print_message(fmt::format("no pose for {}: {}", format_count(frames, "frame"), cause));
      }
    };
    note(MatchStatus::featureless, "constant within the mask, or not a number");
    note(MatchStatus::out_of_range,
         fmt::format("the best shift is longer than {:g} px (--max-shift)", aligner.get_max_shift_px()));
    if (!output_.quiet) {
      fmt::print("Wrote {}: {} against {} in {:.2f} s ({})\n", output_.path.string(), format_count(count, "frame"),
                 format_count(reference_count, "reference"), seconds, aligner.get_description());
    }
  }

  InputOptions input_;
  OutputOptions output_;
  ComputeOptions compute_;
  AlignSettings settings_;
  std::filesystem::path reference_path_;
  std::optional<std::uint64_t> reference_frame_;
  std::filesystem::path mask_path_;
  std::filesystem::path aligned_path_;
  std::filesystem::path averages_path_;

  std::optional<OutputFile> poses_;
  std::unique_ptr<FrameWriter> aligned_;
  std::unique_ptr<FrameWriter> averages_writer_;
  std::optional<ClassAverages> averages_;
  std::array<std::uint64_t, match_status_names.size()> frames_by_status_{};
};

}  // namespace

std::unique_ptr<Command> make_align_command() { return std::make_unique<AlignCommand>(); }

}  // namespace beadtrack
