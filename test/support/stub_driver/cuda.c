/* As much of CUDA's driver, runtime and compiler as CuPy 12 calls. Memory is the host's and no kernel runs, so CuPy
   checks the calls and their types, and this counts them. A call that is missing here ends the process by name. */

#include <stdlib.h>
#include <string.h>

int launches, compilations, transfers, waits, device_fills;

#define SUCCEEDS(name) int name() { return 0; }
#define COUNTS(name, counter) int name() { ++counter; return 0; }
#define ANSWERS(name, type, value) int name(type* answer) { *answer = value; return 0; }
#define MAKES_HANDLE(name) ANSWERS(name, void*, &launches)

ANSWERS(cudaGetDevice, int, 0)
ANSWERS(cudaGetDeviceCount, int, 1)
ANSWERS(cudaRuntimeGetVersion, int, 11080)
ANSWERS(cudaDriverGetVersion, int, 11080)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
MAKES_HANDLE(cuCtxGetCurrent)

int cudaGetDeviceProperties(char* properties) {
    strcpy(properties, "a stub"); /* The name comes first. */
    return 0;
}

int cudaDeviceGetAttribute(int* value, int attribute) {
    *value = attribute == 75 ? 7 : attribute == 76 ? 2 : 1024; /* Compute capability 7.2, a Jetson Xavier's. */
    return 0;
}

int cudaMalloc(void** memory, size_t size) { return !(*memory = calloc(size, 1)); }
int cudaHostAlloc(void** memory, size_t size) { return cudaMalloc(memory, size); }
int cudaMemGetInfo(size_t* free, size_t* total) { return !(*free = *total = 1UL << 33); }
SUCCEEDS(cudaFree)
SUCCEEDS(cudaFreeHost)

int cudaMemcpyAsync(void* to, const void* from, size_t size, int kind) {
    ++*(kind == 1 || kind == 2 ? &transfers : &device_fills); /* To or from the host. */
    memmove(to, from, size);
    return 0;
}

int cudaMemcpy(void* to, const void* from, size_t size, int kind) {
    ++waits;
    return cudaMemcpyAsync(to, from, size, kind);
}

int cudaMemsetAsync(void* memory, int value, size_t size) {
    ++device_fills;
    memset(memory, value, size);
    return 0;
}

COUNTS(cudaStreamSynchronize, waits)
COUNTS(cudaDeviceSynchronize, waits)
MAKES_HANDLE(cudaEventCreateWithFlags)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventDestroy)

int cudaStreamIsCapturing(void* stream, int* status) { return *status = 0; }

int nvrtcVersion(int* major, int* minor) {
    *major = 11, *minor = 8;
    return 0;
}

int nvrtcGetCUBINSize(void* program, size_t* size) {
    *size = 2;
    return 0;
}

ANSWERS(nvrtcGetNumSupportedArchs, int, 1)
ANSWERS(nvrtcGetSupportedArchs, int, 72)
MAKES_HANDLE(nvrtcCreateProgram)
COUNTS(nvrtcCompileProgram, compilations)
SUCCEEDS(nvrtcGetCUBIN)
SUCCEEDS(nvrtcDestroyProgram)
int nvrtcGetPTXSize(void* program, size_t* size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetPTX(void* program, char* text) { return !strcpy(text, " "); }

MAKES_HANDLE(cuModuleLoadData)
MAKES_HANDLE(cuModuleGetFunction)
SUCCEEDS(cuModuleUnload)
COUNTS(cuLaunchKernel, launches)
