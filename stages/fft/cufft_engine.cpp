// cuFFT is loaded when it is first needed: it is hundreds of megabytes, and many machines do not have it.

#include <cufftXt.h>
#include <dlfcn.h>

#include <array>
#include <numeric>

#include "cudatrack/runtime.h"
#include "stages/compute/gpu.h"
#include "stages/fft/fft_engine.h"

namespace beadtrack {
namespace {

class Cufft {
  /// Never closed.
  void* library_ = open();

  static void* open() {
    const std::string name = fmt::format("libcufft.so.{}", CUFFT_VER_MAJOR);
    for (const std::string& path : {name, BEADTRACK_CUDA_LIBRARY_DIR "/" + name}) {
      if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
        return library;
      }
    }
    throw Error("CUDA cannot be used for Fourier transforms: {} was not found; install cuFFT, or use the CPU", name);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) {
      throw Error("CUDA cannot be used for Fourier transforms: cuFFT has no {}", name);
    }
    return reinterpret_cast<Function*>(address);
  }

 public:
  decltype(&cufftCreate) create = find<decltype(cufftCreate)>("cufftCreate");
  decltype(&cufftDestroy) destroy = find<decltype(cufftDestroy)>("cufftDestroy");
  decltype(&cufftSetAutoAllocation) set_auto_allocation =
      find<decltype(cufftSetAutoAllocation)>("cufftSetAutoAllocation");
  decltype(&cufftXtMakePlanMany) make_plan = find<decltype(cufftXtMakePlanMany)>("cufftXtMakePlanMany");
  decltype(&cufftSetStream) set_stream = find<decltype(cufftSetStream)>("cufftSetStream");
  decltype(&cufftSetWorkArea) set_work_area = find<decltype(cufftSetWorkArea)>("cufftSetWorkArea");
  decltype(&cufftXtExec) execute = find<decltype(cufftXtExec)>("cufftXtExec");
};

const Cufft& get_cufft() {
  static const Cufft library;
  return library;
}

void check_cufft(cufftResult status, std::string_view action) {
  if (status == CUFFT_ALLOC_FAILED) {
    throw OutOfMemoryError("{}: the GPU has too little memory", action);
  }
  if (status != CUFFT_SUCCESS) {
    throw Error("{}: cuFFT gave error {}", action, static_cast<int>(status));
  }
}

/// Made and used with its GPU current.
class CufftPlan {
 public:
  explicit CufftPlan(int ordinal) : ordinal_(ordinal) {
    check_cufft(get_cufft().create(&handle), "planning a transform");
  }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() {
    try {
      const DeviceScope scope(ordinal_);
      get_cufft().destroy(handle);
    } catch (const Error&) {
      // A GPU that has failed gives everything back when the program ends.
    }
  }

  cufftHandle handle = 0;
  std::size_t work_bytes = 0;

 private:
  int ordinal_;
};

class CufftEngine final : public FftEngine {
 public:
  CufftEngine(Compute& compute, FftLayout layout) : compute_(compute), layout_(std::move(layout)) { require_cufft(); }

  void run(bool inverse, void* from, void* to) override {
    const DeviceScope scope(compute_.get_gpu().get_ordinal());
    std::unique_ptr<CufftPlan>& plan = plans_[layout_.real && inverse];
    if (!plan) {
      plan = make_plan(inverse);
    }
    // Borrowed for each transform, so that plans hold no large memory.
    const Buffer<std::byte> work(compute_, plan->work_bytes);
    check_cufft(get_cufft().set_work_area(plan->handle, work.data()), "starting a transform");
    const std::size_t value_bytes = layout_.doubles ? sizeof(cufftDoubleComplex) : sizeof(cufftComplex);
    const std::size_t step_bytes =
        std::accumulate(layout_.sizes.begin(), layout_.sizes.end(), layout_.inner * value_bytes, std::multiplies());
    for (std::size_t i = 0; i < (layout_.inner > 1 ? layout_.batch : 1); ++i) {
      check_cufft(
          get_cufft().execute(plan->handle, static_cast<std::byte*>(from) + i * step_bytes,
                              static_cast<std::byte*>(to) + i * step_bytes, inverse ? CUFFT_INVERSE : CUFFT_FORWARD),
          "starting a transform");
    }
  }

 private:
  [[nodiscard]] std::unique_ptr<CufftPlan> make_plan(bool inverse) const {
    const cudaDataType complex_type = layout_.doubles ? CUDA_C_64F : CUDA_C_32F;
    const cudaDataType real_type = layout_.doubles ? CUDA_R_64F : CUDA_R_32F;
    const cudaDataType from_type = layout_.real && !inverse ? real_type : complex_type;
    const cudaDataType to_type = layout_.real && inverse ? real_type : complex_type;
    std::vector<long long> sizes(layout_.sizes.begin(), layout_.sizes.end());
    const auto inner = static_cast<long long>(layout_.inner);
    // Without this, cuFFT takes the arrays as dense, and ignores the strides.
    long long* storage = inner > 1 ? sizes.data() : nullptr;
    const long long count = inner > 1 ? inner : static_cast<long long>(layout_.batch);

    auto plan = std::make_unique<CufftPlan>(compute_.get_gpu().get_ordinal());
    constexpr std::string_view action = "planning a transform";
    check_cufft(get_cufft().set_auto_allocation(plan->handle, 0), action);
    check_cufft(get_cufft().make_plan(plan->handle, static_cast<int>(sizes.size()), sizes.data(), storage, inner, 1,
                                      from_type, storage, inner, 1, to_type, count, &plan->work_bytes, complex_type),
                action);
    check_cufft(get_cufft().set_stream(plan->handle, static_cast<cudaStream_t>(compute_.get_stream())), action);
    return plan;
  }

  Compute& compute_;
  FftLayout layout_;
  std::array<std::unique_ptr<CufftPlan>, 2> plans_;  ///< made on first use; the second is the way back to reals
};

}  // namespace

void require_cufft() { get_cufft(); }

std::unique_ptr<FftEngine> make_cufft_engine(Compute& compute, const FftLayout& layout) {
  return std::make_unique<CufftEngine>(compute, layout);
}

}  // namespace beadtrack
