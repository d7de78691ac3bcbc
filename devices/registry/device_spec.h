#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace beadtrack {

/// The user's words for one device: `KIND[:TARGET][,OPTION=VALUE...]`, or `KIND:OPTION=VALUE,...`.
class DeviceSpec {
 public:
  /// Throws for control characters, and for an option that is given twice.
  explicit DeviceSpec(std::string_view text);

  [[nodiscard]] const std::string& get_kind() const { return kind_; }
  [[nodiscard]] const std::string& get_target() const { return target_; }

  std::optional<std::string> take(const std::string& option);
  // Each of these leaves `value` as it is if the option is absent.
  void read(const std::string& option, double& value);
  template <class Whole>
    requires std::is_integral_v<Whole>
  void read(const std::string& option, Whole& value) {
    if (const std::optional<int> whole = take_whole(option, std::is_same_v<Whole, bool> ? 1 : max_whole)) {
      value = static_cast<Whole>(*whole);
    }
  }
  /// Throws if an option was not read.
  void finish() const;

 private:
  static constexpr int max_whole = 2'000'000'000;

  std::optional<int> take_whole(const std::string& option, int maximum);

  std::string text_;
  std::string kind_;
  std::string target_;
  std::map<std::string, std::string> unread_;
  std::string known_;
};

}  // namespace beadtrack
