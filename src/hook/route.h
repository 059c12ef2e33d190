/* Leads a program from a driver function to its hook. route.c also has the hooks of
 * cuGetProcAddress, which have to lead to every hook, themselves included. */
#pragma once

#include <stdbool.h>

/* Whether a function of this name is hooked. It is safe in any process, at any time. */
bool route_is_hooked(const char *name);

bool route_is_hook(const void *function);

/* The hook that stands for one of the driver's functions; any other pointer unchanged. Functions
 * are matched by address, because the version that a program asks for doesn't tell them apart. */
void *route_to_hook(void *function);
