#pragma once

#include <filesystem>
#include <vector>

namespace beadtrack {

/// Marks files as inputs for its lifetime, in the whole process, so that no OutputFile replaces them.
class InputClaim {
 public:
  explicit InputClaim(std::vector<std::filesystem::path> paths);
  InputClaim(const InputClaim&) = delete;
  InputClaim& operator=(const InputClaim&) = delete;
  ~InputClaim();

 private:
  std::vector<std::filesystem::path> paths_;
};

/// From now on claims never expire. For a process that runs one command.
void retain_input_claims();
/// Throws if `output` is a claimed file, by any name.
void require_unclaimed(const std::filesystem::path& output);

}  // namespace beadtrack
