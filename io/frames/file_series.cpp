#include "io/frames/file_series.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/parse_number.h"
#include "io/format_table.h"
#include "io/frames/frame_formats.h"
#include "io/paths.h"
#include "io/text/text_table.h"

namespace beadtrack {
namespace {

namespace fs = std::filesystem;

struct SeriesFile {
  fs::path path;
  std::uint64_t frame_count = 1;
  double start_s = NAN;  ///< on the clock that the files share
  double end_s = NAN;
  std::uint64_t first_frame = 0;
  std::uint64_t missing_before = 0;  ///< frames of files that the numbering skips
};

constexpr double max_missing_frames = 1e6;

template <class Files, class GetPath>
std::vector<double> parse_file_numbers(const Files& files, const GetPath& get_path, bool signed_decimals) {
  std::vector<std::string> names;
  for (const auto& file : files) {
    names.push_back(std::invoke(get_path, file).filename().string());
  }
  return parse_name_numbers(names, signed_decimals);
}

/// By the signed decimal in which the names differ. Values that repeat, as in run1.1 and run1.10, are not decimals.
std::vector<fs::path> sort_by_name_value(const std::vector<fs::path>& paths) {
  std::map<double, const fs::path*> by_value;
  for (std::size_t index = 0; const double value : parse_file_numbers(paths, std::identity{}, true)) {
    by_value.emplace(value, &paths[index++]);
  }
  std::vector<fs::path> sorted = paths;
  if (by_value.size() == paths.size()) {
    std::ranges::transform(by_value, sorted.begin(), [](const auto& entry) { return *entry.second; });
  }
  return sorted;
}

/// For each number, how many are skipped before it. Empty unless they count in even steps, which time stamps do not.
std::vector<double> count_skipped_numbers(const std::vector<double>& numbers) {
  std::vector<double> steps(numbers.size());
  std::adjacent_difference(numbers.begin(), numbers.end(), steps.begin());
  if (steps.size() < 3) {
    return {};
  }
  const double unit = steps[0] = *std::min_element(steps.begin() + 1, steps.end());
  // The seconds of HHMMSS skip from 59 to the next hundred.
  bool is_clock = numbers.front() >= 1e4;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const double seconds = std::fmod(numbers[index], 100);
    is_clock = is_clock && seconds < 60 && (steps[index] == unit || seconds < unit);
    if (!(unit > 0) || std::abs(std::remainder(steps[index], unit)) > 1e-3 * unit) {
      return {};
    }
    steps[index] = std::round(steps[index] / unit) - 1;
  }
  return is_clock ? std::vector<double>() : steps;
}

/// The last run of digits in the file's name; NaN without one.
double parse_number_in_name(const fs::path& path) {
  constexpr std::string_view digits = "0123456789";
  const std::string stem = path.stem().string();
  const std::size_t last = stem.find_last_of(digits);
  if (last == std::string::npos) {
    return NAN;
  }
  const std::size_t first = stem.find_last_not_of(digits, last) + 1;
  return parse_number<double>(stem.substr(first, last + 1 - first)).value_or(NAN);
}

/// From BeadTracker's frametime.txt: each image's number, and its time in milliseconds.
void read_frame_times(const fs::path& list, std::vector<SeriesFile>& files) {
  const std::vector<ColumnSpec> requested{{{{"frame"}, {"number"}, {"image"}}},
                                          {{{"time_ms", 1}, {"time_s", 1000}, {"time", 1}, {"timestamp", 1}}}};
  const TextTable table = read_text_table(list, requested);
  std::vector<double> times_ms = table.columns[1];
  // No program saves images at 10 kHz, so such steps are seconds.
  constexpr double min_step_ms = 0.1;
  if (times_ms.size() > 1 && times_ms.back() - times_ms.front() <= min_step_ms * static_cast<double>(times_ms.size()) &&
      !has_table_header(list, requested)) {
    std::ranges::for_each(times_ms, [](double& time) { time *= 1000; });
  }
  std::map<double, double> time_of;
  for (std::size_t row = 0; row < times_ms.size(); ++row) {
    time_of[table.columns[0][row]] = times_ms[row];
  }
  bool complete = true;
  for (SeriesFile& file : files) {
    const double number = parse_number_in_name(file.path);
    const bool listed = !std::isnan(number) && time_of.contains(number);
    file.start_s = file.end_s = listed ? time_of[number] / 1000 : NAN;
    complete = complete && listed;
  }
  // MATLAB rounds long numbers when it writes them.
  for (std::size_t row = 0; !complete && times_ms.size() == files.size() && row < files.size(); ++row) {
    files[row].start_s = files[row].end_s = times_ms[row] / 1000;
  }
}

/// Has one file open at a time.
class FileSeries final : public FrameSource {
 public:
  FileSeries(const fs::path& name, const std::vector<fs::path>& paths, OpenSeriesFile open)
      : FrameSource(name), claim_(paths), open_file_(std::move(open)) {
    survey_files(sort_by_name_value(paths));
    const std::uint64_t count = number_frames();
    const fs::path times = files_.front().path.parent_path() / "frametime.txt";
    if (std::error_code ignored;
        count == files_.size() && fs::is_regular_file(times, ignored) && !fs::is_empty(times, ignored)) {
      read_frame_times(times, files_);
    } else {
      settle_clock();
    }
    find_missing_files();
    describe(format(), number_frames());
    Geometry joined = get_geometry();
    joined.volume = joined.volume && files_.size() == 1;
    set_geometry(joined);
  }

  [[nodiscard]] bool is_missing(std::uint64_t index) const override {
    const SeriesFile& file = get_file_of(index);
    return index - file.first_frame >= file.frame_count;
  }

  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index) const override {
    const SeriesFile& file = get_file_of(index);
    const double offset_s = files_.size() == 1 ? 0 : file.start_s - files_.front().start_s;
    if (std::isnan(offset_s) || is_missing(index)) {
      return std::nullopt;
    }
    if (file.frame_count == 1 && files_.size() > 1) {
      return offset_s;
    }
    const std::optional<double> within_s = select(file).get_time_s(index - file.first_frame);
    return within_s ? std::optional(offset_s + *within_s) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> get_z_um(std::uint64_t index) const override {
    const SeriesFile& file = get_file_of(index);
    return is_single_frame(format_named(file.path).format) || is_missing(index)
               ? std::nullopt
               : select(file).get_z_um(index - file.first_frame);
  }

 private:
  /// Images between the first and the last are not opened, since a directory may have millions.
  void survey_files(const std::vector<fs::path>& paths) {
    std::map<int, std::string> channels;
    std::map<int, std::string> positions;
    std::exception_ptr absent;
    for (const fs::path& path : paths) {
      const bool last = &path == &paths.back();
      const bool image = is_single_frame(format_named(path).format);
      if (image && !files_.empty() && !last) {
        files_.push_back({path});
        continue;
      }
      std::unique_ptr<FrameSource> source;
      try {
        source = open_file_(path);
        if (image && last && !files_.empty()) {
          static_cast<void>(source->read(0));
        }
      } catch (const MissingSourceError&) {
        absent = std::current_exception();
        continue;
      } catch (const AmbiguousSourceError&) {
        throw;
      } catch (const Error& error) {
        if (!last || files_.empty()) {
          throw;
        }
        set_truncation_warning(
            fmt::format("the recording is truncated, and its last file is left out: {}", error.what()));
        continue;
      }
      channels[source->get_part().channel] = source->get_part().channel_name;
      positions[source->get_part().position] = source->get_part().position_name;
      if (channels.size() == 1 && positions.size() == 1) {
        add(std::move(source));
      }
    }
    require_one(AmbiguousSourceError::Axis::position, positions);
    require_one(AmbiguousSourceError::Axis::channel, channels);
    if (files_.empty()) {
      std::rethrow_exception(absent);
    }
  }

  void add(std::unique_ptr<FrameSource> source) {
    if (files_.empty()) {
      describe(source->format(), 1);
      set_geometry(source->get_geometry());
      set_colour(source->is_colour());
    }
    require_alike(*source);
    if (!source->get_truncation_warning().empty() && !source->get_part().continued &&
        get_truncation_warning().empty()) {
      set_truncation_warning(source->get_truncation_warning());
    }
    const double start_s = source->get_part().start_s.value_or(NAN);
    const double duration_s = source->get_time_s(source->get_frame_count() - 1).value_or(0);
    files_.push_back({source->get_path(), source->get_frame_count(), start_s, start_s + duration_s});
    open_ = std::move(source);
  }

  void require_one(AmbiguousSourceError::Axis axis, const std::map<int, std::string>& held) const {
    if (held.size() > 1) {
      std::vector<std::string> names(held.rbegin()->first + 1);
      for (const auto& [number, name] : held) {
        names[number] = name;
      }
      throw AmbiguousSourceError(get_path(), axis, std::move(names));
    }
  }

  void require_alike(const FrameSource& source) const {
    if (const ImageFormat& found = source.format(); found != format()) {
      throw Error("{}: its frames are {} x {} {}, but those of {} are {} x {} {}", source.get_path().string(),
                  found.width, found.height, get_name(found.type), files_.front().path.string(), format().width,
                  format().height, get_name(format().type));
    }
  }

  /// The files' times count only if they follow one another. A calendar's times also set the order, since MagScope's
  /// names go back to 00 h in the middle of a day.
  void settle_clock() {
    constexpr double year_2001_s = 1e9;
    const auto consecutive = [](const std::vector<SeriesFile>& files) {
      const auto overlap = [](const SeriesFile& one, const SeriesFile& next) { return !(one.end_s < next.start_s); };
      return std::ranges::adjacent_find(files, overlap) == files.end();
    };
    if (std::ranges::all_of(files_, [](const SeriesFile& file) { return file.start_s > year_2001_s; })) {
      std::vector<SeriesFile> by_time = files_;
      std::ranges::sort(by_time, {}, &SeriesFile::start_s);
      if (consecutive(by_time)) {
        files_ = std::move(by_time);
      }
    }
    if (!consecutive(files_)) {
      files_.front().start_s = NAN;
    }
  }

  void find_missing_files() {
    std::vector<double> skipped = count_skipped_numbers(parse_file_numbers(files_, &SeriesFile::path, false));
    if (skipped.empty()) {
      skipped = count_skipped_numbers(parse_file_numbers(files_, &SeriesFile::path, true));
    }
    const auto gap = std::ranges::find_if(skipped, [](double count) { return count > 0; });
    if (gap == skipped.end()) {
      return;
    }
    const fs::path& after_gap = files_[gap - skipped.begin()].path;
    const std::uint64_t frames_per_file = files_.front().frame_count;
    const double missing = std::accumulate(gap, skipped.end(), 0.0) * static_cast<double>(frames_per_file);
    const bool even = std::all_of(files_.begin(), files_.end() - 1,
                                  [&](const SeriesFile& file) { return file.frame_count == frames_per_file; });
    if (!even || missing > max_missing_frames) {
      // Their own clock shows the gaps, or the numbers are too sparse to be a count.
      if (std::isfinite(files_.front().start_s) || missing > static_cast<double>(files_.size() * frames_per_file)) {
        return;
      }
      throw Error(
          "{}: files are missing before {}, and their frames cannot be counted; choose consecutive files with a "
          "pattern",
          get_path().string(), after_gap.filename().string());
    }
    for (std::size_t index = 0; index < files_.size(); ++index) {
      files_[index].missing_before = static_cast<std::uint64_t>(skipped[index]) * frames_per_file;
    }
    set_truncation_warning(fmt::format(
        "{}: files are missing from the numbering, the first before {}; they count as {} missing frame{}{}{}",
        get_path().string(), after_gap.filename().string(), missing, missing == 1 ? "" : "s",
        get_truncation_warning().empty() ? "" : "; ", get_truncation_warning()));
  }

  std::uint64_t number_frames() {
    std::uint64_t count = 0;
    for (SeriesFile& file : files_) {
      file.first_frame = count + file.missing_before;
      count = file.first_frame + file.frame_count;
    }
    return count;
  }

  [[nodiscard]] const SeriesFile& get_file_of(std::uint64_t index) const {
    return std::ranges::upper_bound(files_, index, {}, &SeriesFile::first_frame)[-1];
  }

  FrameSource& select(const SeriesFile& file) const {
    if (open_->get_path().native() != file.path.native()) {
      std::unique_ptr<FrameSource> next = open_file_(file.path);
      require_alike(*next);
      open_ = std::move(next);
    }
    return *open_;
  }

  void read_frame(std::uint64_t index, std::byte* destination) override {
    const SeriesFile& file = get_file_of(index);
    if (is_missing(index)) {
      std::fill_n(destination, format().bytes(), std::byte{});
    } else {
      select(file).read(index - file.first_frame, destination);
    }
  }

  void read_colour_frame(std::uint64_t index, std::byte* destination) override {
    const SeriesFile& file = get_file_of(index);
    if (is_missing(index)) {
      std::fill_n(destination, 3 * format().bytes(), std::byte{});
    } else {
      select(file).read_rgb(index - file.first_frame, destination);
    }
  }

  InputClaim claim_;
  OpenSeriesFile open_file_;
  std::vector<SeriesFile> files_;
  mutable std::unique_ptr<FrameSource> open_;
};

}  // namespace

std::unique_ptr<FrameSource> join_files(const fs::path& name, const std::vector<fs::path>& files, OpenSeriesFile open) {
  return std::make_unique<FileSeries>(name, files, std::move(open));
}

}  // namespace beadtrack
