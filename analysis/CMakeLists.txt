add_library(beadtrack_analysis STATIC
  figures/figure.cpp
  figures/force_figures.cpp
  figures/svg.cpp
  force/bead_force.cpp
  force/fluctuations.cpp
  force/force.cpp
  force/force_table.cpp
  force/magnet_steps.cpp
  force/references.cpp
  force/step_checks.cpp
  force/step_reader.cpp
  force/step_trace.cpp
  force/trap_fit.cpp
  force/trap_model.cpp
  history/trace_history.cpp
  history/trace_view.cpp
  history/trace_viewer.cpp
  tethers/worm_like_chain.cpp
)
target_link_libraries(beadtrack_analysis PUBLIC beadtrack_io PRIVATE Eigen3::Eigen)
beadtrack_optimize(beadtrack_analysis LOOPS)
