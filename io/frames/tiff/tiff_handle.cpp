#include "io/frames/tiff/tiff_handle.h"

#include <algorithm>
#include <array>
#include <cstdio>

namespace beadtrack {
namespace {

int keep_error(TIFF* /*tiff*/, void* user_data, const char* /*module*/, const char* format, va_list arguments) {
  std::string& fault = *static_cast<std::string*>(user_data);
  std::array<char, 256> text{};
  if (fault.empty() && std::vsnprintf(text.data(), text.size(), format, arguments) > 0) {
    fault = text.data();
    std::ranges::replace(fault, '\n', ' ');
  }
  return 1;
}

}  // namespace

TiffOptions make_quiet_tiff_options(std::string& fault) {
  TiffOptions options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &fault);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  return options;
}

}  // namespace beadtrack
