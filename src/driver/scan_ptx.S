/* kernels/find_damage.ptx, as a string. The path starts from src/, which is searched for includes. */

    .section .rodata
    .globl scan_ptx
    .hidden scan_ptx
scan_ptx:
    .incbin "../kernels/find_damage.ptx"
    .byte 0

    .section .note.GNU-stack, "", %progbits
