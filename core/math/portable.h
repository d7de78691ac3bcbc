#pragma once

// The headers in core/math compile as plain C++, as SIMD code and as CUDA device code.

#if defined(__CUDACC__)
#define BT_INLINE __host__ __device__ __forceinline__
#define BT_FUNCTION __host__ __device__ __forceinline__
#define BT_LAMBDA
#else
#define BT_INLINE inline __attribute__((always_inline))
#define BT_FUNCTION inline
#define BT_LAMBDA __attribute__((always_inline))

#endif

#if defined(__CUDA_ARCH__)
#define BT_UNROLL _Pragma("unroll")
#elif !defined(__CUDACC__)
#define BT_UNROLL _Pragma("GCC unroll 128")
#else
#define BT_UNROLL
#endif

// Each instruction set compiles the maths into a namespace of its own, so that the linker cannot hand AVX-512 code
// to a caller on another processor.
#ifndef BT_ISA
#define BT_ISA baseline
#endif
