#include "io/journal.h"

#include <zlib.h>

#include <cstring>
#include <fstream>
#include <utility>

#include "io/journal/record_codec.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr std::string_view magic = "beadtrack journal\n";
constexpr std::uint32_t journal_version = 2;
constexpr std::size_t max_buffer_bytes = 1 << 20;

std::uint32_t compute_checksum(std::span<const std::byte> bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Precedes each record.
struct Label {
  std::uint64_t bytes = 0;
  std::uint32_t kind = 0;
  std::uint32_t record_checksum = 0;
  std::uint64_t label_checksum = 0;

  [[nodiscard]] std::uint64_t compute_label_checksum() const {
    return compute_checksum(std::as_bytes(std::span(this, 1)).first(offsetof(Label, label_checksum)));
  }
};
static_assert(sizeof(Label) == 24);

template <class Value>
std::span<std::byte> get_bytes_of(Value& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

void append_labelled(const Record& record, std::vector<std::byte>& buffer) {
  const std::size_t start = buffer.size();
  buffer.resize(start + sizeof(Label));
  encode(record, buffer);
  const auto payload = std::span(buffer).subspan(start + sizeof(Label));
  Label label{payload.size(), static_cast<std::uint32_t>(record.index()), compute_checksum(payload)};
  label.label_checksum = label.compute_label_checksum();
  std::memcpy(&buffer[start], &label, sizeof label);
}

bool belongs_to_one_frame(std::size_t kind) {
  return kind == Record(FrameRecord{}).index() || kind == Record(PixelRecord{}).index();
}

}  // namespace

LockedFile::LockedFile(const std::filesystem::path& path, Mode mode) : SystemFile(path, mode) {
  if (!try_lock(Lock::exclusive)) {
    throw Error("{}: the file is still being recorded", to_utf8(path));
  }
}

JournalWriter::JournalWriter(OutputFile file, const RecordingHeader& header) {
  append_labelled(header, buffer_);
  file.write(magic);
  file.write(std::as_bytes(std::span(&journal_version, 1)));
  file.write(std::exchange(buffer_, {}));
  file.commit();
  file_ = std::make_shared<LockedFile>(std::filesystem::absolute(file.get_path()), SystemFile::Mode::append);
}

void JournalWriter::append(const Record& record) {
  if (const auto* frame = std::get_if<FrameRecord>(&record)) {
    last_frame_ = frame->info;
  }
  append_labelled(record, buffer_);
  if (buffer_.size() >= max_buffer_bytes) {
    flush();
  }
}

void JournalWriter::flush() {
  file_->write(buffer_);
  buffer_.clear();
  if (!file_->is_at_path()) {
    restore_file();
  }
}

void JournalWriter::sync() {
  std::unique_lock lock(file_mutex_);
  const std::shared_ptr<LockedFile> file = file_;
  lock.unlock();
  file->sync();
}

void JournalWriter::restore_file() {
  const std::filesystem::path path = file_->get_path();
  std::filesystem::create_directories(path.parent_path());
  const bool taken = std::filesystem::exists(path);
  OutputFile copy(taken ? find_unused_path(path, ".rescued") : path, IfExists::refuse);
  std::vector<std::byte> block(max_buffer_bytes);
  for (std::uint64_t offset = 0;;) {
    const std::size_t count = file_->read_some(offset, block);
    if (count == 0) {
      break;
    }
    offset += count;
    copy.write(std::span(block).first(count));
  }
  copy.commit();
  auto restored = std::make_shared<LockedFile>(copy.get_path(), SystemFile::Mode::append);
  {
    const std::scoped_lock lock(file_mutex_);
    file_ = std::move(restored);
  }
  if (taken) {
    throw Error("{0} was replaced while recording; `beadtrack recover {1}` gives what was recorded", to_utf8(path),
                to_utf8(copy.get_path()));
  }
  append_labelled(Mark{MarkKind::event, last_frame_.number + 1, last_frame_.time_s, std::string(file_restored_event)},
                  buffer_);
  file_->write(std::exchange(buffer_, {}));
}

bool is_journal(const std::filesystem::path& path) {
  std::string start(magic.size(), '\0');
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  }
  return start == magic;
}

JournalReader::JournalReader(const std::filesystem::path& path) : file_(path) {
  if (!is_journal(path)) {
    throw Error("{}: the file is not a journal of `beadtrack acquire`", to_utf8(path));
  }
  std::uint32_t version = 0;
  file_.read(magic.size(), get_bytes_of(version));
  if (version > journal_version) {
    throw Error("{}: the journal has format version {}, but this beadtrack reads up to {}; use a newer beadtrack",
                to_utf8(path), version, journal_version);
  }
  offset_ = magic.size() + sizeof version;
  const std::optional<Record> first = read_next();
  if (!first || !std::holds_alternative<RecordingHeader>(*first)) {
    throw Error("{}: the file is damaged: it has no header", to_utf8(path));
  }
  header_ = std::get<RecordingHeader>(*first);
}

std::uint64_t JournalReader::find_next_label() {
  for (std::uint64_t start = offset_ + 1; file_.size() - start >= sizeof(Label);
       start += payload_.size() - sizeof(Label) + 1) {
    payload_.resize(std::min<std::uint64_t>(64 << 10, file_.size() - start));
    file_.read(start, payload_);
    for (std::size_t index = 0; index + sizeof(Label) <= payload_.size(); ++index) {
      Label label;
      std::memcpy(&label, &payload_[index], sizeof label);
      if (label.bytes > 0 && label.kind < std::variant_size_v<Record> &&
          label.label_checksum == label.compute_label_checksum()) {
        return start + index;
      }
    }
  }
  return file_.size();
}

std::optional<Record> JournalReader::read_next(Frames frames) {
  while (file_.size() - offset_ >= sizeof(Label)) {
    Label label;
    file_.read(offset_, get_bytes_of(label));
    if (label.label_checksum != label.compute_label_checksum()) {
      const std::uint64_t next = find_next_label();
      damaged_bytes_ += next - std::exchange(offset_, next);
      continue;
    }
    const std::uint64_t start = offset_ + sizeof label;
    if (label.bytes > file_.size() - start) {
      break;
    }
    offset_ = start + label.bytes;
    if (frames == Frames::skip && damaged_bytes_ == 0 && belongs_to_one_frame(label.kind)) {
      continue;
    }
    payload_.resize(label.bytes);
    file_.read(start, payload_);
    if (compute_checksum(payload_) == label.record_checksum) {
      return decode(label.kind, payload_);
    }
    damaged_bytes_ += sizeof label + label.bytes;
  }
  offset_ = file_.size();
  return std::nullopt;
}

}  // namespace beadtrack
