#include "io/async_sink.h"

#include "core/error.h"

namespace beadtrack {

AsyncSink::AsyncSink(RecordSink& target, std::size_t backlog_bytes, std::size_t batch_bytes)
    : target_(target), queue_(backlog_bytes, batch_bytes) {}

void AsyncSink::append(const Record& record) {
  queue_.wait_for_capacity(no_deadline);
  throw_if_failed();
  enqueue(record);
}

void AsyncSink::enqueue(Record record) {
  const auto* frame = std::get_if<FrameRecord>(&record);
  const auto* pixels = std::get_if<PixelRecord>(&record);
  const std::size_t bytes = sizeof record + (frame != nullptr ? frame->results.size() * sizeof(Result) : 0) +
                            (pixels != nullptr ? pixels->pixels.size() : 0);
  queue_.push(std::move(record), bytes);
}

void AsyncSink::close() {
  queue_.close();
  writer_ = {};
  throw_if_failed();
}

void AsyncSink::write_records() {
  try {
    while (std::optional<Record> record = queue_.pop(no_deadline)) {
      for (; record; record = queue_.pop(no_wait)) {
        target_.append(*record);
      }
      target_.flush();
    }
  } catch (const std::exception& error) {
    failure_ = error.what();
    failed_ = true;
    queue_.close();
  }
}

void AsyncSink::throw_if_failed() const {
  if (failed_) {
    throw Error("{}", failure_);
  }
}

}  // namespace beadtrack
