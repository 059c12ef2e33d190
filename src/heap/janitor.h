/* The one background thread. It gets idle memory to other processes when the program makes no more
 * calls: blocks that have decayed, and any while the device or the host is short of headroom.
 *
 * While the program is launching, it marks the context, and the program's next free does the work.
 * If none comes, it uses moments when the GPU is idle. Only for a shortage does it make one. */
#pragma once

/* Both may unlock. The first does nothing the second time. */
void janitor_start(void);
void janitor_stop(void);
