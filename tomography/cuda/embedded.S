/* kernels.cu as nvcc built it. */
	.section .rodata
	.balign 16
	.globl kd_tomography_kernels
	.hidden kd_tomography_kernels
kd_tomography_kernels:
	.incbin "tomography/cuda/kernels.fatbin"

	.section .note.GNU-stack,"",%progbits
