/* Stream captures in progress, anywhere in the process.
 *
 * What an allocation or a free does to a capture depends on the capture's mode and thread, so while
 * there is one, the driver gets every such call. And to wait for a context, or to poll it,
 * invalidates any capture. So cupool does neither while there is one, and a capture that is about
 * to begin waits for those that are under way. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

bool captures_active(void);

/* Comes before a wait or a poll. If there is a capture, it returns false and keeps the lock. */
bool captures_exclude_and_unlock(void);

/* Comes after the wait or the poll. */
void captures_lock_and_allow(void);

/* Keeps captures from beginning on behalf of another thread, which is already in a wait or a poll.
 * That thread then calls captures_lock_and_allow(). */
void captures_exclude(void);

/* Comes before the call that begins a capture. NULL if the host is out of memory. */
struct capture *capture_add_unlocking(CUstream stream);

/* Comes after that call. It takes the lock itself. */
void capture_note_begun(struct capture *capture, CUresult result);

/* Comes after a call that ends the stream's capture if it succeeds, and may do so if it fails. It
 * takes the lock itself. */
void capture_note_ended(CUstream stream, CUresult result);

/* Drops the captures of a context that has gone. */
void captures_forget(CUcontext context);
