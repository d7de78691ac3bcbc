#pragma once

#include <functional>

#include "io/frame_source.h"

namespace beadtrack {

using OpenSeriesFile = std::function<std::unique_ptr<FrameSource>(const std::filesystem::path&)>;

/// Several files as one recording, called `name`. Those without the chosen channel or position are passed over.
std::unique_ptr<FrameSource> join_files(const std::filesystem::path& name,
                                        const std::vector<std::filesystem::path>& files, OpenSeriesFile open);

}  // namespace beadtrack
