/* 128-bit FNV-1a. It detects accidental changes, and need not resist forgery: whoever can write to
 * the cache can already choose the code. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef unsigned __int128 digest;

#define DIGEST_START ((digest)0x6c62272e07bb0142 << 64 | 0x62b821756295c58d)

static inline void digest_add(digest *sum, const void *data, size_t size)
{
    const digest prime = (digest)1 << 88 | 0x13b;
    digest value = *sum;
    for (size_t i = 0; i < size; i++)
        value = (value ^ ((const unsigned char *)data)[i]) * prime;
    *sum = value;
}

/* With its NUL, so that "a", "bc" differs from "ab", "c". */
static inline void digest_add_text(digest *sum, const char *text)
{
    digest_add(sum, text, strlen(text) + 1);
}
