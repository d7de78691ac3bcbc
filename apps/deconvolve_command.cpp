#include "apps/command.h"
#include "apps/volume_options.h"
#include "stages/deconvolve.h"

namespace beadtrack {
namespace {

class DeconvolveCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "VOLUME", "A volume, a focus stack or an image");
    options.add("--psf", psf_path_, "The point-spread function, centred on voxel size / 2 (rounded down)");
    options.add("--gaussian", sigmas_px_, "Instead of --psf, a Gaussian with these sigmas in voxels")
        .with_value_name("X,Y,Z")
        .with_check([this] {
          if (sigmas_px_.size() != 3) {
            throw Error("three sigmas are required, for x, y and z");
          }
        });
    output_.declare(options, "The result, in floats: TIFF, MRC, SPIDER or raw");

    options.group("Solver");
    const auto check = [this] { validate(settings_); };
    options.add("--regularisation", settings_.regularisation, "Lambda: more is smoother [chosen from the data]")
        .with_check(check);
    options.add_choice("--regulariser", settings_.regulariser, regulariser_names, "What lambda penalises");
    options.add_choice("--boundary", settings_.boundary, boundary_names, "Beyond the volume's faces");
    options.add("--tolerance", settings_.tolerance, "Stop at this relative residual").with_check(check);
    options.add("--iterations", settings_.max_iterations, "Or after this many iterations").with_check(check);
    compute_.declare_with_precision(options);
  }

  void run() override {
    if (psf_path_.empty() == sigmas_px_.empty()) {
      throw Error("either --psf or --gaussian is required; see 'beadtrack deconvolve --help'");
    }
    if (compute_.precision == VolumeComputeOptions::Precision::single) {
      run_in<float>();
    } else {
      run_in<double>();
    }
  }

 private:
  template <class Real>
  [[nodiscard]] Volume<Real> read_psf(const VolumeInput& volume) const {
    if (psf_path_.empty()) {
      return make_gaussian_psf<Real>(sigmas_px_[0], sigmas_px_[1], sigmas_px_[2], volume.size());
    }
    InputOptions options;
    options.raw_layout = input_.raw_layout;
    const VolumeInput file(options, psf_path_);
    file.compare_voxels(volume);
    return file.read<Real>();
  }

  template <class Real>
  void run_in() const {
    const VolumeInput file(input_, input_.path);
    const Volume<Real> psf = read_psf<Real>(file);
    std::vector<std::string> names;
    const auto writer = create_volume(output_, "", {input_.path, psf_path_}, file, names);
    Volume<Real> volume = file.read<Real>();

    std::string ran_on;
    const double passes = settings_.boundary == Boundary::periodic ? 4 : std::min(settings_.max_iterations + 4, 60);
    const DeconvolveReport report = compute_.run_with_progress(
        volume.size, passes, "deconvolving", output_.quiet, [&](Compute& compute, const ProgressCallback& progress) {
          ran_on = compute.description();
          return with_file_context({input_.path, psf_path_}, [&] {
            return deconvolve(compute, volume.view(), psf.view(), settings_, volume.voxels.data(), progress);
          });
        });
    write_volume(*writer, run_in_precision<float>(std::move(volume)).view());
    check_interrupt();
    writer->close();

    const std::string outcome =
        fmt::format("after {}, with a residual of {:.2g} and a regularisation of {:.3g}",
                    format_count(report.iterations, "iteration"), report.residual, report.regularisation);
    if (report.convergence != Convergence::converged) {
      print_message(fmt::format("not converged {}; {}", outcome,
                                report.convergence == Convergence::iteration_limit ? "raise --iterations"
                                : report.convergence == Convergence::stalled
                                    ? "rounding allows no less, so raise --tolerance or --precision"
                                    : "the equations are singular, so raise --regularisation"));
    } else if (!output_.quiet) {
      fmt::print("Converged {}\n", outcome);
    }
    if (!output_.quiet) {
      fmt::print("Wrote {} ({})\n", names.front(), ran_on);
    }
  }

  InputOptions input_;
  OutputOptions output_;
  VolumeComputeOptions compute_;
  std::filesystem::path psf_path_;
  std::vector<double> sigmas_px_;
  DeconvolveSettings settings_;
};

}  // namespace

std::unique_ptr<Command> make_deconvolve_command() { return std::make_unique<DeconvolveCommand>(); }

}  // namespace beadtrack
