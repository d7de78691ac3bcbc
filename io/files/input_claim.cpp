#include "io/input_claim.h"

#include <map>
#include <mutex>

#include "io/paths.h"

namespace beadtrack {
namespace {

namespace fs = std::filesystem;

struct ClaimRegistry {
  std::mutex mutex;
  std::map<fs::path::string_type, int> counts;
  bool retains = false;
};

/// Never destroyed, since other threads may still read at exit.
ClaimRegistry& get_claim_registry() {
  static auto* const registry = new ClaimRegistry;
  return *registry;
}

}  // namespace

InputClaim::InputClaim(std::vector<fs::path> paths) : paths_(std::move(paths)) {
  std::error_code ignored;
  const fs::path directory = fs::current_path(ignored);
  ClaimRegistry& registry = get_claim_registry();
  const std::scoped_lock lock(registry.mutex);
  for (fs::path& path : paths_) {
    path = directory / path;
    ++registry.counts[path.native()];
  }
}

InputClaim::~InputClaim() {
  ClaimRegistry& registry = get_claim_registry();
  const std::scoped_lock lock(registry.mutex);
  for (const fs::path& path : paths_) {
    if (const auto entry = registry.counts.find(path.native()); --entry->second == 0 && !registry.retains) {
      registry.counts.erase(entry);
    }
  }
}

void retain_input_claims() {
  ClaimRegistry& registry = get_claim_registry();
  const std::scoped_lock lock(registry.mutex);
  registry.retains = true;
}

void require_unclaimed(const fs::path& output) {
  ClaimRegistry& registry = get_claim_registry();
  const std::scoped_lock lock(registry.mutex);
  for (const auto& [input, count] : registry.counts) {
    if (std::error_code missing; fs::equivalent(input, output, missing)) {
      throw Error("{}: the output is also an input; choose another name", to_utf8(output));
    }
  }
}

}  // namespace beadtrack
