/* Goes before each file that is built here. glibc 2.35 and 2.38 gave these functions new versions,
 * with the same results, which would keep a bundle or a wheel from starting on an older host. */
#ifndef __ASSEMBLER__
__asm__(".symver hypot, hypot@GLIBC_2.2.5\n"
        ".symver hypotf, hypotf@GLIBC_2.2.5\n"
        ".symver fmod, fmod@GLIBC_2.2.5\n"
        ".symver fmodf, fmodf@GLIBC_2.2.5");
#endif
