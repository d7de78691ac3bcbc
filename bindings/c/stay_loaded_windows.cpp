// LabVIEW unloads a DLL when the last VI that names it closes, even if a tracker's threads still run in it.

#include <windows.h>

namespace {

bool pin_module() noexcept {
  static const char inside = 0;
  HMODULE module = nullptr;
  return GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, &inside, &module) !=
         0;
}

[[maybe_unused]] const bool pinned = pin_module();

}  // namespace
