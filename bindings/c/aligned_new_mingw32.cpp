// GCC, and with it Eigen and the kernels, counts on `new` to align to 16 bytes, but 32-bit Windows aligns to 8. The
// other forms of new and delete call these. They apply inside the DLL only.

#include <malloc.h>

#include <new>

void* operator new(std::size_t bytes) {
  if (void* memory = _aligned_malloc(bytes > 0 ? bytes : 1, __STDCPP_DEFAULT_NEW_ALIGNMENT__)) {
    return memory;
  }
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { _aligned_free(memory); }

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { _aligned_free(memory); }
