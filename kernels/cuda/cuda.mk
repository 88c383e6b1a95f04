# The CUDA part of the build.

ifeq ($(NVCC),)
$(error CUDA=1 needs nvcc: put it on PATH, name it with NVCC=, or build with CUDA=0)
endif
CUDA_ROOT := $(abspath $(dir $(realpath $(NVCC)))..)

# Machine code runs on later cards of its own generation, so the first of each is enough, but for
# the Jetson Orin's 87. The PTX of the newest serves cards that this toolkit has not heard of.
ifndef CUDA_ARCHS
CUDA_ARCHS := $(shell $(NVCC) --list-gpu-code | sed 's/sm_//' | sort -n | \
	awk '$$1 >= 60 && (!seen[int($$1 / 10)]++ || $$1 == 87)')
endif
NEWEST_ARCH := $(lastword $(CUDA_ARCHS))
NVCC_WARNINGS := -Wno-deprecated-gpu-targets -Xcompiler -Wall,-Wextra \
	$(if $(WERROR),-Werror all-warnings -Xcompiler -Werror)
# Division to two units in the last place has no branch, so several overlap.
NVCCFLAGS := -O3 -std=c++17 --extended-lambda -lineinfo -prec-div=false -I. $(CPPFLAGS) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(NEWEST_ARCH),code=compute_$(NEWEST_ARCH)

# Debian's own toolkit lies under /usr, where the compiler looks already. With the static runtime,
# and cuBLAS loaded on demand, the program starts on a machine that has no CUDA at all.
CUDA_INCLUDE := $(if $(filter-out /usr,$(CUDA_ROOT)),-isystem $(CUDA_ROOT)/include) \
	-DCUDA_LIBRARY_FOLDER='"$(CUDA_ROOT)/lib64"'
CUDA_LIBRARIES := -L$(CUDA_ROOT)/lib64 -lcudart_static -lstdc++

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "  NVCC  $<"
	@$(NVCC) $(NVCCFLAGS) $(NVCC_WARNINGS) -MMD -MP -c -o $@ $<
