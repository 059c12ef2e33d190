/* dlsym(library, name): jumps to dlsym_choose(library, name, return address) with the arguments and
 * the return address untouched. C can't promise a tail call.
 *
 * It is exported under glibc's versions too, because another preload that hooks dlsym has to find
 * the next one with dlvsym, and that sees only versioned names. */

    .macro function name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    .endm

    .macro end name
    .cfi_endproc
    .size \name, . - \name
    .endm

    .text

#if defined(__x86_64__)

    .macro alias name, version
function \name
    endbr64
    jmp .Ldlsym
end \name
    .symver \name, dlsym@\version
    .endm

function dlsym
    endbr64
.Ldlsym:
    mov (%rsp), %rdx
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call dlsym_choose
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
end dlsym

alias dlsym_first, GLIBC_2.2.5

#elif defined(__aarch64__)

    .macro alias name, version
function \name
    hint #34 /* bti c */
    b .Ldlsym
end \name
    .symver \name, dlsym@\version
    .endm

function dlsym
    hint #34 /* bti c */
.Ldlsym:
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x0, x1, [sp, #16]
    mov x2, x30
    bl dlsym_choose
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x29, x30, [sp], #32
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
end dlsym

alias dlsym_first, GLIBC_2.17

#else
#error "cupool supports x86-64 and aarch64"
#endif

alias dlsym_in_libc, GLIBC_2.34

    .section .note.GNU-stack, "", %progbits
