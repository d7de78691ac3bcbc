#include <gmock/gmock.h>

#include <random>

#include "core/bounded_queue.h"
#include "core/error.h"
#include "core/thread_pool.h"

namespace beadtrack {
namespace {

TEST(ThreadPool, RunsEachIndexOnceAndSurvivesAnException) {
  ThreadPool pool(4);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> calls(random() % 40);
    pool.run(calls.size(), [&](std::size_t index) { ++calls[index]; });
    ASSERT_THAT(calls, testing::Each(1));
    const auto fail_at_7 = [](std::size_t index) { return index == 7 ? throw Error("index 7") : void(); };
    ASSERT_THROW(pool.run(20, fail_at_7), Error);
  }
}

TEST(BoundedQueue, KeepsTheOrderAndTheBoundBetweenThreads) {
  constexpr int item_count = 5000;
  constexpr int capacity = 16;
  BoundedQueue<int> queue(capacity, capacity / 2);
  std::atomic<int> pushed_count = 0;
  const std::jthread producer([&] {
    for (; pushed_count < item_count; ++pushed_count) {
      queue.wait_for_capacity(no_deadline);
      queue.push(pushed_count);
    }
    queue.close();
  });
  int expected = 0;
  for (; const std::optional<int> item = queue.pop(no_deadline); ++expected) {
    EXPECT_EQ(*item, expected);
    EXPECT_LE(pushed_count, expected + 1 + capacity);
  }
  EXPECT_EQ(expected, item_count);
}

TEST(BoundedQueue, CountsCostsAndHonoursDeadlines) {
  BoundedQueue<char> queue(10);
  EXPECT_EQ(queue.pop(make_deadline(std::chrono::milliseconds(1))), std::nullopt);
  queue.push('a', 9);
  EXPECT_TRUE(queue.wait_for_capacity(no_wait));
  queue.push('b', 9);
  EXPECT_FALSE(queue.wait_for_capacity(no_wait));
  EXPECT_EQ(queue.pop(no_wait), 'a');
  EXPECT_TRUE(queue.wait_for_capacity(no_wait));
}

}  // namespace
}  // namespace beadtrack
