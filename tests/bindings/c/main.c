/* usage: capi_test [NAME]. It writes its files to the working directory. */

#include "support.h"

#define TEST(name) void test_##name(void);
#include "tests.h"
/* These two end the program, and the third checks what they left. */
TEST(crash)
TEST(exit_without_release)
TEST(recovery)
#undef TEST

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
    int by_name_only;
  } tests[] = {
#define TEST(name) {#name, test_##name, 0},
#include "tests.h"
      {"crash", test_crash, 1},
      {"exit_without_release", test_exit_without_release, 1},
      {"recovery", test_recovery, 1},
  };
  int ran = 0;
  for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) {
    if (argc > 1 ? strcmp(argv[1], tests[i].name) == 0 : !tests[i].by_name_only) {
      tests[i].run();
      OK(bt_release_all());
      printf("passed: %s\n", tests[i].name);
      ++ran;
    }
  }
  CHECK(ran > 0);
  return EXIT_SUCCESS;
}
