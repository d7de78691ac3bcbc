#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>

#include "core/error.h"
#include "core/image.h"
#include "io/output_file.h"

namespace beadtrack {

namespace fs = std::filesystem;

/// Gives each test an empty directory, and fails it if a library prints.
class FileTest : public testing::Test {
 protected:
  FileTest() {
    fs::create_directory(directory_);
    testing::internal::CaptureStderr();
  }
  ~FileTest() override {
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    for (const auto& entry : fs::directory_iterator(directory_)) {
      keep_as_seed(entry.path());
    }
    fs::remove_all(directory_);
  }

  [[nodiscard]] fs::path get_path(std::string_view name) const { return directory_ / name; }
  [[nodiscard]] OutputFile get_output(std::string_view name) const { return {get_path(name), IfExists::overwrite}; }
  [[nodiscard]] auto get_file_count() const { return std::distance(fs::directory_iterator(directory_), {}); }

  fs::path save(std::string_view name, std::string_view content) {
    fs::remove(get_path(name));  // ext4 flushes a file that is rewritten
    std::ofstream(get_path(name), std::ios::binary) << content;
    if (saved_++ < max_seeds) {
      keep_as_seed(get_path(name));
    }
    return get_path(name);
  }
  [[nodiscard]] std::string load(std::string_view name) const {
    std::ifstream stream(get_path(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

 private:
  static constexpr int max_seeds = 20;

  /// scripts/fuzz.sh starts from the tests' files.
  static void keep_as_seed(const fs::path& file) {
    if (const char* seeds = std::getenv("BEADTRACK_FUZZ_SEEDS")) {
      std::error_code ignored;
      fs::copy_file(file, fs::path(seeds) / fmt::format("{:x}-{}", std::random_device{}(), file.filename().string()),
                    ignored);
    }
  }

  int saved_ = 0;
  fs::path directory_ = fs::temp_directory_path() / fmt::format("beadtrack-io-{:x}", std::random_device{}());
};

/// The one line of the Error that `action` must throw.
inline std::string capture_error(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("\n")));
    return error.what();
  }
  return "(no error)";
}

/// While this lives, a write beyond `bytes` into any file fails, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

inline Image make_random_image(const ImageFormat& format, unsigned seed) {
  std::mt19937 random(seed);
  Image image(format);
  with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    std::generate_n(image.pixels<Pixel>(), format.pixel_count(), [&] { return static_cast<Pixel>(random()); });
  });
  return image;
}

inline std::vector<float> get_values(const Image& image) { return to_floats(image.view()); }

}  // namespace beadtrack
