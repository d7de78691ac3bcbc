# The live view's logic, without Qt.
add_library(beadtrack_gui_model STATIC
  model/bead_actions.cpp
  model/bead_editor.cpp
  model/bead_inspection.cpp
  model/bead_statistics.cpp
  model/calibration_actions.cpp
  model/disk_time.cpp
  model/experiment_actions.cpp
  model/frame_display.cpp
  model/gui_controller.cpp
  model/recording_player.cpp
  model/rig_connection.cpp
  model/sweep_stacks.cpp
  model/task.cpp
  model/viewer.cpp
)
target_link_libraries(beadtrack_gui_model PUBLIC beadtrack_acquire PRIVATE beadtrack_align beadtrack_stages)
beadtrack_optimize(beadtrack_gui_model LOOPS)

option(BEADTRACK_GUI "Build the live view if Qt 6 and QCustomPlot are found" ON)
if(BEADTRACK_GUI)
  find_package(Qt6 6.2 QUIET COMPONENTS Widgets PrintSupport GLOBAL)
  find_path(QCUSTOMPLOT_INCLUDE_DIR qcustomplot.h)
  find_library(QCUSTOMPLOT_LIBRARY NAMES QCustomPlotQt6 qcustomplot-qt6)
endif()
if(NOT (BEADTRACK_GUI AND Qt6_FOUND AND QCUSTOMPLOT_INCLUDE_DIR AND QCUSTOMPLOT_LIBRARY))
  message(STATUS "beadtrack: live view omitted: it needs BEADTRACK_GUI=ON, Qt 6 Widgets and QCustomPlot for Qt 6")
  return()
endif()
message(STATUS "beadtrack: live view with Qt ${Qt6_VERSION}")

add_library(QCustomPlot::QCustomPlot UNKNOWN IMPORTED GLOBAL)
set_target_properties(QCustomPlot::QCustomPlot PROPERTIES
  IMPORTED_LOCATION ${QCUSTOMPLOT_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${QCUSTOMPLOT_INCLUDE_DIR}
  INTERFACE_COMPILE_DEFINITIONS QCUSTOMPLOT_USE_LIBRARY
  INTERFACE_LINK_LIBRARIES "Qt6::Widgets;Qt6::PrintSupport"
)

add_library(beadtrack_gui STATIC
  main_window.cpp
  menus.cpp
  ui_context.cpp
  dialogs/export_dialog.cpp
  dialogs/file_opener.cpp
  dialogs/gain_map_window.cpp
  dialogs/import_forms.cpp
  dialogs/restoration_dialog.cpp
  dialogs/trace_window.cpp
  panels/bead_panel.cpp
  panels/bead_table.cpp
  panels/calibration_panel.cpp
  panels/experiment_panel.cpp
  panels/image_canvas.cpp
  panels/image_panel.cpp
  panels/message_views.cpp
  panels/pixel_image.cpp
  panels/player_bar.cpp
  panels/setup_panel.cpp
  panels/stage_panel.cpp
  panels/status_line.cpp
  panels/step_bar.cpp
  panels/table_panel.cpp
  panels/weights_panel.cpp
  plots/figure_plot.cpp
  plots/force_form.cpp
  plots/force_model.cpp
  plots/force_panel.cpp
  plots/plots_panel.cpp
  plots/time_plot.cpp
  widgets/chart.cpp
  widgets/theme.cpp
  widgets/widgets.cpp
)
target_link_libraries(beadtrack_gui PUBLIC beadtrack_analysis beadtrack_gui_model QCustomPlot::QCustomPlot)

add_executable(beadtrack-gui main.cpp)
target_link_libraries(beadtrack-gui PRIVATE beadtrack_gui)
beadtrack_optimize(beadtrack_gui MINIMAL)
beadtrack_optimize(beadtrack-gui MINIMAL)

beadtrack_install_program(beadtrack-gui)
install(FILES beadtrack.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
install(FILES beadtrack.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
