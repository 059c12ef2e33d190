#include "heap/findings.h"

#include "os/message.h"
#include "os/quote.h"

#include <stdio.h>

/* Short of what message() would cut. */
enum { LONGEST_COMMAND = 3000 };

static _Atomic uint64_t count;

uint64_t heap_finding_count(void)
{
    return count;
}

/* Only the cupool command reads debug information, so this is a call of it to paste. */
static void write_command(FILE *out, const struct stack *stack)
{
    const struct loaded_module *last = NULL;
    fputs("cupool where", out);
    for (unsigned i = 0; i < stack->count && ftell(out) < LONGEST_COMMAND; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        if (!frame->module)
            continue;
        if (frame->module != last) {
            fputc(' ', out);
            quote_for_shell(out, frame->module->path);
        }
        fprintf(out, "%c0x%zx", frame->module == last ? ',' : '+',
                frame->address - frame->module->bias);
        last = frame->module;
    }
}

static void show_stack(const char *label, const struct stack *stack)
{
    char *command = NULL;
    size_t length;
    FILE *out = stack ? open_memstream(&command, &length) : NULL;
    if (!out)
        return;
    write_command(out, stack);
    if (fclose(out) == 0)
        message("  for where it was %s, run: %s", label, command);
    free(command);
}

void findings_report(const struct finding *finding, const char *when)
{
    count++;
    journal_finding(finding);
    struct stack *site = finding->allocated;
    if (site && site->findings & 1U << finding->bug)
        return;
    if (site)
        site->findings |= 1U << finding->bug;

    static const char *const bugs[] = {[BUG_OVERRUN] = "write past the end of",
                                       [BUG_WRITE_AFTER_FREE] = "write after free to",
                                       [BUG_DOUBLE_FREE] = "double free of"};
    char offset[48] = "";
    if (finding->bug != BUG_DOUBLE_FREE)
        snprintf(offset, sizeof offset, ", at offset %zu", finding->offset);
    const struct subject *subject = &finding->subject;
    message("%s a %s block of %zu bytes at 0x%zx%s; found %s", bugs[finding->bug],
            kind_name(subject->pool->kind), subject->size, subject->address, offset, when);
    show_stack("allocated", site);
    show_stack("freed", finding->freed);
    if (finding->bug == BUG_DOUBLE_FREE)
        show_stack("freed again", stacks_current());
}
