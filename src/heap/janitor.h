/* The one background thread. It gets idle memory to other processes when the program makes no more
 * calls: blocks that have decayed, and any while the device or the host is short of headroom.
 *
 * While the program keeps the GPU busy, it only marks the context, and the program's next free does
 * the work. It stalls the program's launches for nothing but a shortage that outlasts that. */
#pragma once

/* Both may unlock. */
void janitor_start(void);
void janitor_stop(void);
