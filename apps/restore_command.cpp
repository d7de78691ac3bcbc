#include <fmt/ranges.h>

#include "apps/command.h"
#include "apps/volume_options.h"
#include "stages/stack_restoration.h"

namespace beadtrack {
namespace {

class RestoreCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "HALF1", "The first half map, or with --stack a focus stack");
    options.add("HALF2", second_path_, "The second half map");
    options.add("--stack", is_stack_, "The halves are the even and odd frames of one focus stack; writes one stack");
    options.add("--mask", mask_path_, "A volume that is not zero where there may be signal");
    output_.declare(options, "The start of the files' names; an extension such as .mrc chooses their format");

    // Each is checked as it is set, so that an error names the option.
    const auto add = [&](const std::string& name, auto& target, const std::string& help) -> Option& {
      return options.add(name, target, help).with_check([this] { validate(settings_); });
    };
    options.group("Stages, in the order that they run");
    add("--denoise", settings_.denoise_iterations, "Iterations of denoising");
    add("--deconvolve", settings_.deconvolve_iterations, "Iterations of deconvolution by a fitted Gaussian");
    add("--filter-bank", settings_.band_step, "The bands' width in cycles per voxel, such as 0.01")
        .with_value_name("STEP");
    add("--difference", settings_.difference_iterations, "Iterations of shrinking the halves' differences");

    options.group("Their details");
    add("--start-sigma", settings_.start_sigma, "Deconvolution: where the fit starts, in cycles per voxel");
    options.add("--sigma", sigmas_, "Deconvolution: no fit, but this sigma, or one for each half (and iteration)")
        .with_check([this] { fix_sigmas(); });
    add("--regularisation", settings_.regularisation, "Deconvolution: lambda of the deconvolved map");
    add("--overlap", settings_.band_overlap, "Filter bank: the share of a band that the next one covers");
    options.add_choice("--weight", settings_.band_weight, band_weight_names,
                       "Filter bank, to join the halves' weights");
    add("--power", settings_.band_power, "Filter bank: the power of that weight");
    add("--kappa", settings_.difference_width, "Difference: its scale, in standard deviations");
    options.add("--signed", settings_.signed_signal, "The signal may be negative");
    compute_.declare_with_precision(options);
  }

  void run() override {
    complete_settings();
    if (is_stack_) {
      restore_frames();
    } else if (compute_.precision == VolumeComputeOptions::Precision::single) {
      restore_halves<float>();
    } else {
      restore_halves<double>();
    }
    if (!settings_.has_any_stage()) {
      print_message("nothing was changed; choose --denoise, --deconvolve, --filter-bank or --difference");
    }
    describe_sigmas();
    if (!output_.quiet) {
      fmt::print("Wrote {} ({})\n", fmt::join(written_, ", "), ran_on_);
    }
  }

 private:
  void complete_settings() {
    if (is_stack_ && (!second_path_.empty() || !mask_path_.empty() ||
                      compute_.precision != VolumeComputeOptions::Precision::single)) {
      throw Error("--stack cannot be combined with HALF2, --mask or --precision double");
    }
    if (!is_stack_ && second_path_.empty()) {
      throw Error("HALF2 is required, or --stack for a focus stack; see 'beadtrack restore --help'");
    }
    if (is_stack_ && !settings_.has_any_stage()) {
      settings_.band_step = get_default_stack_settings().band_step;
    }
  }

  void fix_sigmas() {
    if (sigmas_.size() == 1) {
      sigmas_.resize(2, sigmas_.front());
    }
    if (sigmas_.size() % 2 != 0) {
      throw Error("{} values are not whole pairs", sigmas_.size());
    }
    for (std::size_t i = 0; i < sigmas_.size(); i += 2) {
      settings_.fixed_sigmas.push_back({sigmas_[i], sigmas_[i + 1]});
    }
    validate(settings_);
  }

  template <class Job>
  void run_job(const Grid& size, const Job& job) {
    const double bands = settings_.band_step > 0 ? 0.5 / (settings_.band_step * (1 - settings_.band_overlap)) : 0;
    const double passes = 2 * settings_.denoise_iterations + 6 * settings_.deconvolve_iterations + bands;
    compute_.run_with_progress(size, passes, "restoring", output_.quiet, [&](Compute& compute, const auto& progress) {
      ran_on_ = compute.description();
      job(compute, progress);
    });
  }

  void restore_frames() {
    const VolumeInput file(input_, input_.path);
    const auto writer = create_volume(output_, "", {input_.path}, file, written_);
    const Volume<float> stack = file.read<float>();
    RestoredStack restored;
    const Grid half_size{(stack.size.depth + 1) / 2, stack.size.height, stack.size.width};
    run_job(half_size, [&](Compute& compute, const ProgressCallback& progress) {
      restored =
          with_file_context({input_.path}, [&] { return restore_stack(compute, stack.view(), settings_, progress); });
    });
    report_ = restored.report;
    write_volume(*writer, restored.frames.view());
    check_interrupt();
    writer->close();
  }

  [[nodiscard]] Volume<std::uint8_t> read_mask(const VolumeInput& like) const {
    if (mask_path_.empty()) {
      return {};
    }
    InputOptions options = input_;
    options.choice = {};
    const VolumeInput file(options, mask_path_);
    file.require_like(like);
    const Volume<float> values = file.read<float>();
    return with_error_context(file.get_display_name(), [&] { return make_mask_from(values); });
  }

  template <class Real>
  void restore_halves() {
    const VolumeInput first(input_, input_.path);
    const VolumeInput second(input_, second_path_);
    second.require_like(first);
    const Volume<std::uint8_t> mask = read_mask(first);

    using Maps = RestoredMaps<Real>;
    struct Map {
      Real* Maps::* field;
      std::unique_ptr<FrameWriter> writer;
      Volume<Real> volume;
    };
    std::vector<Map> maps;
    const auto add = [&](Real* Maps::* field, const std::string& suffix) {
      maps.push_back(
          {field, create_volume(output_, suffix, {input_.path, second_path_, mask_path_}, first, written_), {}});
    };
    add(&Maps::half1, "_half1");
    add(&Maps::half2, "_half2");
    add(&Maps::mean, "_mean");
    if (settings_.deconvolve_iterations > 0) {
      add(&Maps::signal, "_signal");
      add(&Maps::deconvolved, "_deconvolved");
      add(&Maps::convolved, "_convolved");
    }
    if (settings_.band_step > 0) {
      add(&Maps::filter_bank, "_filter_bank");
    }

    // One more is converted to floats on its way in or out.
    require_memory(first.size(), maps.size() * sizeof(Real) + sizeof(float), "holding the maps");
    Maps output;
    for (std::size_t i = 0; i < maps.size(); ++i) {
      maps[i].volume = i == 0 ? first.read<Real>() : i == 1 ? second.read<Real>() : Volume<Real>(first.size());
      output.*maps[i].field = maps[i].volume.voxels.data();
    }
    run_job(first.size(), [&](Compute& compute, const ProgressCallback& progress) {
      const HalfMaps<Real> halves{maps[0].volume.view(), maps[1].volume.view(), mask.view()};
      report_ = with_file_context({input_.path, second_path_, mask_path_},
                                  [&] { return restore(compute, halves, settings_, output, progress); });
    });
    // All are written before any appears.
    for (Map& map : maps) {
      write_volume(*map.writer, run_in_precision<float>(std::move(map.volume)).view());
      check_interrupt();
    }
    for (const Map& map : maps) {
      map.writer->close();
    }
  }

  void describe_sigmas() const {
    for (std::size_t i = 0; i < report_.sigmas.size() && !output_.quiet; ++i) {
      fmt::print("Deconvolution {}: sigmas {:.6g} and {:.6g}\n", i + 1, report_.sigmas[i][0], report_.sigmas[i][1]);
    }
    if (const double gain = report_.get_greatest_gain(); gain > 1000) {
      print_message(fmt::format("the deconvolution multiplied a half's finest detail, and its noise, by {:.0e}", gain));
    }
  }

  InputOptions input_;
  OutputOptions output_;
  VolumeComputeOptions compute_;
  std::filesystem::path second_path_;
  std::filesystem::path mask_path_;
  bool is_stack_ = false;
  std::vector<double> sigmas_;
  RestoreSettings settings_;
  RestoreReport report_;
  std::vector<std::string> written_;
  std::string ran_on_;
};

}  // namespace

std::unique_ptr<Command> make_restore_command() { return std::make_unique<RestoreCommand>(); }

}  // namespace beadtrack
