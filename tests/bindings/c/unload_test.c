/* Loads the library by name and unloads it with a tracker alive, as LabVIEW does when an aborted VI is closed. The
 * tracker's threads keep their code, and the next run finds the handle and can release it. */

#include <beadtrack.h>
#include <stdio.h>

#ifdef _WIN32
#include <windows.h>
#define LOAD(path) (void*)LoadLibraryA(path)
#define FIND(library, name) GetProcAddress((HMODULE)library, name)
#define UNLOAD(library) FreeLibrary((HMODULE)library)
#else
#include <dlfcn.h>
#define LOAD(path) dlopen(path, RTLD_NOW)
#define FIND(library, name) dlsym(library, name)
#define UNLOAD(library) dlclose(library)
#endif

#define CALL(library, name, ...) (__extension__(__typeof__(name)*)(void*) FIND(library, #name))(__VA_ARGS__)

int main(int argc, char** argv) {
  void* library = argc == 2 ? LOAD(argv[1]) : NULL;
  bt_settings settings;
  bt_handle tracker = 0;
  if (library == NULL || CALL(library, bt_default_settings, &settings, sizeof settings) != BT_OK ||
      CALL(library, bt_create_tracker, &settings, sizeof settings, NULL, 0, &tracker) != BT_OK) {
    puts("no tracker could be made");
    return 1;
  }
  UNLOAD(library);
  library = LOAD(argv[1]);
  return CALL(library, bt_release, tracker) == BT_OK ? 0 : 1;
}
