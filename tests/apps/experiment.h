#pragma once

#include <functional>
#include <string>
#include <vector>

#include "devices/bead_simulator.h"
#include "tests/apps/program.h"

namespace beadtrack {

/// A directory with stack.tif, z.csv, beads.csv and movie.tif, of three beads of different sizes in a 192x64 frame.
class Experiment : public ProgramTest {
 protected:
  static constexpr int stack_frames = 60;  ///< two a plane, from z = 2 um in steps of 0.1
  static constexpr int movie_frames = 40;
  static constexpr const char* lut_command = "lut stack.tif --z z.csv --beads beads.csv --roi 48";

  explicit Experiment(const Sensor& sensor = {});

  using Scene = std::function<std::vector<SimulatedBead>(int frame)>;
  void record(const std::string& name, int frames, const Scene& scene);
  [[nodiscard]] std::vector<SimulatedBead> get_beads_at(double z_um) const;
  [[nodiscard]] std::vector<SimulatedBead> get_movie_truth(int frame) const;

  struct Errors {
    double xy_px;
    double z_um;
  };
  /// The RMS errors of traces of the movie. Expects every status to be ok.
  [[nodiscard]] Errors get_errors(const std::string& name, double z_scale = 1) const;
  /// Expects errors within what the noise explains.
  void expect_precise(const std::string& name, double z_scale = 1) const;

  RingPattern large_rings_;
  BeadSimulator simulator_;

 private:
  std::uint64_t frames_rendered_ = 0;
};

}  // namespace beadtrack
