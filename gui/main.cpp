#include <QApplication>
#include <QCommandLineParser>
#include <QScreen>
#include <QSettings>
#include <clocale>

#include "gui/main_window.h"
#include "gui/widgets/widgets.h"

namespace {

struct Arguments {
  QString config;
  QString camera;
  QString directory;
  QString file;
};

/// Before the display is opened, so that --help works without one.
Arguments read_arguments(int argc, char** argv) {
  const QCoreApplication console(argc, argv);
  QCommandLineParser parser;
  parser.setApplicationDescription("The live view of beadtrack. Without arguments it opens on a simulated rig.");
  parser.addHelpOption();
  parser.addVersionOption();
  parser.addOptions({{"config", "A rig's settings, as File > Save rig writes them.", "FILE"},
                     {"camera", "sim or genicam:ID, with their options.", "CAMERA"},
                     {"folder", "Where recordings go [the one used last].", "FOLDER"}});
  parser.addPositionalArgument("FILE", "A recording, traces, tables, a bead list or settings to open.", "[FILE]");
  parser.process(console);
  if (parser.positionalArguments().size() > 1) {
    fmt::print(stderr, "beadtrack-gui: give one file, or a directory of images\n");
    std::exit(EXIT_FAILURE);
  }
  return {parser.value("config"), parser.value("camera"), parser.value("folder"),
          parser.positionalArguments().value(0)};
}

bool has_display() {
#ifdef __linux__
  return !qEnvironmentVariableIsEmpty("DISPLAY") || !qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") ||
         !qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM");
#else
  return true;
#endif
}

}  // namespace

int main(int argc, char** argv) {
  using namespace beadtrack;
  QCoreApplication::setOrganizationName("beadtrack");
  QCoreApplication::setApplicationName("beadtrack-gui");
  QCoreApplication::setApplicationVersion(BEADTRACK_VERSION);
  QGuiApplication::setDesktopFileName("beadtrack");
  const Arguments arguments = read_arguments(argc, argv);
  if (!has_display()) {
    fmt::print(stderr, "beadtrack-gui: there is no display; `beadtrack acquire` records without one\n");
    return EXIT_FAILURE;
  }
  const QApplication application(argc, argv);
  std::setlocale(LC_NUMERIC, "C");  // Qt has set the user's, and our files have decimal points
  apply_theme(QSettings().value("dark", true).toBool() ? Theme::dark : Theme::light);

  MainWindow window(to_path(arguments.directory));
  window.get_ui().controller.connect_devices_and_start([arguments](RigConfig config) {
    if (!arguments.config.isEmpty()) {
      config = read_rig_config(to_path(arguments.config));
    }
    if (!arguments.camera.isEmpty()) {
      config.devices.camera = arguments.camera.toStdString();
    }
    return config;
  });
  if (!arguments.file.isEmpty()) {
    window.get_opener().open_any(to_path(arguments.file));
  }
  if (QSettings().contains("geometry")) {
    window.show();
  } else {
    window.showMaximized();
  }
  // Until the panels have been laid out once, Qt takes the window to need more space than a small screen has.
  QTimer::singleShot(200, &window, [&] { window.resize(window.size().boundedTo(window.screen()->availableSize())); });
  return QApplication::exec();
}
