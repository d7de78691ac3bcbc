#pragma once

#include <string>
#include <vector>

#include "core/error.h"

namespace beadtrack {

/// The file leaves something open that only the user knows. The text names the options; a form can ask for them.
class MissingOptionsError : public Error {
 public:
  MissingOptionsError(std::vector<std::string> options, const std::string& text)
      : Error("{}", text), options_(std::move(options)) {}

  /// Such as "--xy-unit". Each field of TraceImport, TableImport and TraceExport is named after its option.
  [[nodiscard]] const std::vector<std::string>& get_options() const { return options_; }

 private:
  std::vector<std::string> options_;
};

}  // namespace beadtrack
