#include "command/compare/sentence.h"

#include "command/analysis/text.h"

#include <string.h>
#include <sys/wait.h>

struct cell status_text(int status)
{
    return WIFEXITED(status) ? cell_of("%d", WEXITSTATUS(status))
                             : cell_of("signal %d", WTERMSIG(status));
}

static struct cell ending_text(int status)
{
    return cell_of("%s%s", WIFEXITED(status) ? "status " : "", status_text(status).text);
}

/* A small gain must not read 1.0. */
static struct cell ratio_text(double ratio)
{
    return cell_of("%.*f×", ratio < 1.1 ? 2 : 1, ratio);
}

static const char *calls_of(enum kind kind)
{
    static const char *const calls[KIND_COUNT] = {
        [KIND_DEVICE] = "cudaMalloc and cudaFree",
        [KIND_PINNED] = "cudaHostAlloc and cudaFreeHost",
        [KIND_MANAGED] = "cudaMallocManaged and cudaFree",
        [KIND_ARRAY] = "cudaMallocArray and cudaFreeArray",
        [KIND_VMM] = "cuMemCreate, cuMemMap and their kin",
        [KIND_VMM_PINNED] = "cuMemCreate, cuMemMap and their kin",
        [KIND_GRAPH] = "the allocation nodes of graphs",
        [KIND_REGISTERED] = "cudaHostRegister and cudaHostUnregister",
    };
    return calls[kind] ? calls[kind] : "cudaMallocAsync and cudaFreeAsync";
}

/* The reports have each kind's time in the driver, but for the stream-ordered kinds. What is left
 * of the time in calls is theirs, or that of the calls that the pools served. */
static void name_costliest_calls(FILE *out, const struct figures *figures)
{
    enum kind costliest = KIND_DEVICE;
    uint64_t rest = figures->call_time;
    uint64_t async = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        rest = excess(rest, figures->kinds[kind].driver_time);
        async += kind_is_async(kind) ? figures->kinds[kind].allocations : 0;
        if (figures->kinds[kind].driver_time > figures->kinds[costliest].driver_time)
            costliest = kind;
    }
    uint64_t allocations = figures->kinds[costliest].allocations;
    bool is_the_rest = figures->hits + async > 0 && rest > figures->kinds[costliest].driver_time;
    if (is_the_rest && async > figures->hits)
        fprintf(out, "%s, which the driver serves", calls_of(KIND_ASYNC));
    else if (is_the_rest)
        fputs("calls that the pools served, where a free still waits for the GPU", out);
    else if (kind_is_external(costliest))
        fprintf(out, "%s, which cupool doesn't pool", calls_of(costliest));
    else
        fprintf(out, "%s, where %s of %s found no block to reuse", calls_of(costliest),
                text_count(excess(allocations, figures->kinds[costliest].hits)).text,
                text_plural(allocations, "allocation").text);
}

static void print_time_in_calls(FILE *out, const struct runs *runs)
{
    uint64_t calls = median_of(runs->call_times, runs->count);
    uint64_t wall = median_of(runs->wall_times, runs->count);
    fprintf(out, "%s%s %s", text_time(calls).text,
            calls > wall ? ", summed over threads, in a run of" : " of", text_time(wall).text);
}

static void print_costly_calls(FILE *out, const char *whose, const struct runs *pooled)
{
    fprintf(out, "%s allocation calls still take ", whose);
    print_time_in_calls(out, pooled);
    fputs(", chiefly in ", out);
    name_costliest_calls(out, &pooled->figures);
    fputc('.', out);
}

static void print_no_gain(FILE *out, const struct evidence *evidence, enum finding finding)
{
    const struct runs *pooled = &evidence->sides[SIDE_POOLED];
    fputs("No gain: ", out);
    if (finding == FOUND_NO_ALLOCATIONS) {
        fputs("this program starts CUDA, but no allocation was seen.", out);
    } else if (finding == FOUND_OWN_POOL) {
        fprintf(out, "this program has its own pool, from %s.",
                evidence->framework ? evidence->framework : "cudaMemPoolCreate");
        if (verdict_has_costly_calls(pooled))
            print_costly_calls(out, " Its", pooled);
    } else if (finding == FOUND_NOTHING_POOLABLE) {
        fputs("this program makes no allocation of a kind that cupool pools.", out);
    } else if (finding == FOUND_CHEAP_CALLS) {
        fputs("without cupool, allocation calls take ", out);
        print_time_in_calls(out, &evidence->sides[SIDE_BARE]);
        fprintf(out, ", and with it %s.",
                text_time(median_of(pooled->call_times, pooled->count)).text);
    } else {
        print_costly_calls(out, "this program's", pooled);
    }
}

static void print_ending_differs(FILE *out, const struct evidence *evidence, enum side side)
{
    int expected = evidence->warm_up_status;
    int found = evidence->sides[side].status;
    if (found == expected)
        fputs("in how many of their CUDA processes finished", out);
    else
        fprintf(out, "with %s and then %s%s", ending_text(expected).text, ending_text(found).text,
                side == SIDE_BARE ? "" : " under cupool");
}

void sentence_print(FILE *out, const struct evidence *evidence, const struct verdict *verdict,
                    const char *options)
{
    const struct runs *bare = &evidence->sides[SIDE_BARE];
    const struct runs *runs = &evidence->sides[verdict->side];
    const char *mode = strcmp(runs->name, "fast") == 0 ? " in fast mode" : "";
    struct cell ratio = ratio_text(verdict->speedup.ratio);
    switch (verdict->finding) {
    case FOUND_FASTER:
        if (evidence->printed_nothing)
            fprintf(out,
                    "%s faster%s, but the results were not checked, since the program prints "
                    "nothing on stdout. Add 2>&1, or print a checksum of its files.",
                    ratio.text, mode);
        else
            fprintf(out, "%s faster%s with the same output%s.", ratio.text, mode,
                    runs->output == MATCH_SAME ? ""
                                               : ", but for numbers that vary without cupool too");
        break;
    case FOUND_SLOWER:
        fprintf(out, "%s slower", ratio_text(1 / verdict->speedup.ratio).text);
        if (*options)
            fprintf(out, " with%s: compare again with no options.", options);
        else
            fputs(": run this program without cupool.", out);
        break;
    case FOUND_NOISE:
        fprintf(out,
                "Can't tell: after %s, the speed%s is anywhere from %.2f× to %.2f× the bare one%s. "
                "Try more --runs, a longer input or a quieter machine.",
                text_plural(runs->count, "round").text, mode, verdict->speedup.low,
                verdict->speedup.high,
                verdict->side == SIDE_FAST ? ", and not clearly above default mode's" : "");
        break;
    case FOUND_UNEXPLAINED:
        fprintf(
            out,
            "Can't tell: the runs were %s faster%s, but allocation calls took %s without cupool "
            "and %s with it, which doesn't explain that. The counters don't show where else time "
            "went, so try cupool run on a real job.",
            ratio.text, mode, text_time(median_of(bare->call_times, bare->count)).text,
            text_time(median_of(runs->call_times, runs->count)).text);
        break;
    case FOUND_OUTPUT_DIFFERS:
        fprintf(out,
                "Not recommended: the output changes under cupool%s. If that is only a printed "
                "time, filter it out and compare again.",
                mode);
        break;
    case FOUND_ENDING_DIFFERS:
        fputs("Not recommended: the runs ended differently, ", out);
        print_ending_differs(out, evidence, SIDE_POOLED);
        fputc('.', out);
        break;
    case FOUND_BARE_OUTPUT_VARIES:
        fprintf(out,
                "%s faster%s, but the output can't be checked, since it varies without cupool too. "
                "Have the program print only its results, and compare again.",
                ratio.text, mode);
        break;
    case FOUND_BARE_ENDING_VARIES:
        fputs("Can't tell: even the bare runs ended differently, ", out);
        print_ending_differs(out, evidence, SIDE_BARE);
        fputs(". The program must be able to run again and again.", out);
        break;
    case FOUND_FAILURE:
        fprintf(out, "Can't tell: the program fails with %s, with or without cupool.",
                ending_text(bare->status).text);
        break;
    case FOUND_NO_CUDA:
        fputs("No CUDA was seen: the program didn't start CUDA, it dropped LD_PRELOAD, or the disk "
              "is full.",
              out);
        break;
    default:
        print_no_gain(out, evidence, verdict->finding);
    }
}
