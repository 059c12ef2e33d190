/* A barrier makes a context's later work, on every stream, wait on the GPU for its earlier work. So
 * device memory that was freed before it can have a new owner at once, with no wait by the CPU.
 *
 * It would keep independent streams from overlapping, so it is used only while one stream has the
 * work. That is a matter of speed alone: work that no hook sees is held back too.
 *
 * It orders nothing outside the context. So it is used only while the process has a single one, and
 * whatever lets others reach the memory first calls barriers_finish_unlocking(). */
#pragma once

#include "gpu/contexts.h"

/* For each launch or long copy. It needs no lock. */
void barriers_note_work(CUstream stream);

bool barriers_are_worthwhile(void);

/* Puts a barrier in the entered context, and returns the fence that it stands for, or 0.
 *
 * It gives up if the count of launches is no longer `launches`. A barrier may cover only what a
 * free would have waited for: a later kernel might be waiting for the work that it holds back. */
uint64_t barrier_put_unlocking(struct context *context, uint64_t launches);

/* Whether the GPU is known to have passed the context's last barrier. */
bool barriers_have_passed(const struct context *context);

/* Asks the driver that, for the entered context. */
void barriers_poll_unlocking(struct context *context);

/* Waits until it is so in every context. */
void barriers_finish_unlocking(void);
