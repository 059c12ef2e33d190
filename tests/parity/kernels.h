/* The scenarios' device code, as PTX, so that they need no CUDA compiler. */
#pragma once

#define PTX_HEADER ".version 7.0\n.target sm_50\n.address_size 64\n"

/* `fault` writes to its argument. `deep` needs 8 KiB of local memory for each thread. */
#define KERNELS                                                                        \
    PTX_HEADER ".visible .entry fault(.param .u64 p) {\n"                              \
               "  .reg .u64 a; ld.param.u64 a, [p]; st.global.u64 [a], a; ret; }\n"    \
               ".visible .entry deep(.param .u64 p) {\n"                               \
               "  .local .align 8 .b8 frame[8192]; .reg .u64 a, b, c; .reg .pred q;\n" \
               "  ld.param.u64 a, [p]; mov.u64 b, frame; add.u64 c, b, a;\n"           \
               "  st.local.u64 [c], a; ld.local.u64 c, [b];\n"                         \
               "  setp.eq.u64 q, c, 1; @q st.global.u64 [a], c; ret; }\n"

#define LARGE_MODULE PTX_HEADER ".visible .global .b8 large[268435456];\n"
#define LARGE_MODULE_BYTES (256 * MIB)
