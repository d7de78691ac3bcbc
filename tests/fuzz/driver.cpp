// Feeds libFuzzer's inputs, as files, to the parser that BEADTRACK_FUZZ_PARSER names. Without one, lists them all.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "core/error.h"
#include "tests/fuzz/parsers.h"

namespace {

const beadtrack::FuzzedParser* chosen = nullptr;
std::filesystem::path input_file;

std::string get_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

/// Every checksum matches, or no changed record would get past the journal's.
extern "C" unsigned long __wrap_crc32_z(unsigned long /*crc*/, const unsigned char* /*bytes*/, std::size_t /*count*/) {
  return 0;
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const auto parsers = beadtrack::get_fuzzed_parsers();
  const auto found =
      std::ranges::find(parsers, get_environment("BEADTRACK_FUZZ_PARSER"), &beadtrack::FuzzedParser::name);
  if (found == parsers.end()) {
    for (const beadtrack::FuzzedParser& parser : parsers) {
      fmt::print("{} {}\n", parser.name, parser.extension);
    }
    std::exit(0);
  }
  chosen = &*found;
  input_file =
      std::filesystem::path(get_environment("BEADTRACK_FUZZ_SCRATCH")) / fmt::format("input{}", chosen->extension);
  if (const std::filesystem::path corpus = get_environment("BEADTRACK_FUZZ_CORPUS");
      chosen->write_example && !corpus.empty()) {
    chosen->write_example(corpus / "example");
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::filesystem::remove(input_file);
  std::ofstream(input_file, std::ios::binary).write(reinterpret_cast<const char*>(data), static_cast<long>(size));
  try {
    chosen->parse(input_file);
  } catch (const beadtrack::Error&) {
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
