#pragma once

#include <span>
#include <vector>

#include "io/recording.h"

namespace beadtrack {

/// Appends the record's fields, little-endian and unpadded.
void encode(const Record& record, std::vector<std::byte>& bytes);

/// `kind` is the index of the record's alternative. Throws if the bytes hold no such record.
Record decode(std::size_t kind, std::span<const std::byte> bytes);

}  // namespace beadtrack
