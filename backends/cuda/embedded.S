/* The core's kernels as nvcc built them, and runtime.cuh as preprocessed text. */
	.section .rodata
	.balign 16
	.globl kd_cuda_kernels
	.hidden kd_cuda_kernels
kd_cuda_kernels:
	.incbin "backends/cuda/kernels.fatbin"

	.globl kd_cuda_runtime_source
	.hidden kd_cuda_runtime_source
kd_cuda_runtime_source:
	.incbin "backends/cuda/runtime.txt"
	.byte 0

	.section .note.GNU-stack,"",%progbits
