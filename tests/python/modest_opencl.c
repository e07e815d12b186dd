/* Stands in front of the OpenCL loader, and makes its devices look like a modest GPU's: no doubles,
 * and 1 MiB in one allocation. With NO_SVM set, they lack shared virtual memory too. */

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                       size_t* written) {
  if (name == CL_DEVICE_DOUBLE_FP_CONFIG ||
      (name == CL_DEVICE_SVM_CAPABILITIES && getenv("NO_SVM"))) {
    *(cl_ulong*)value = 0;
    return CL_SUCCESS;
  }
  if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE) {
    *(cl_ulong*)value = 1 << 20;
    return CL_SUCCESS;
  }
  __typeof__(&clGetDeviceInfo) real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
  return real(device, name, size, value, written);
}
