"""cupool report: its figures, its files, and what it makes of broken input."""

import gzip
import json
import os
import pty
import random
import re
from collections import Counter

import harness
import traces
from harness import PROGRAMS, SOURCE
from trace_records import HEADER, MAGIC, encode, framed, record
from traces import BIAS, HIT, KIB, MIB, PINNED, Trace, cupool, everything, rows, section

REPORT = SOURCE / "tests/data/report-v1.json"


class Stored(traces.TestCase):
    """Traces that version 1 wrote. They must open in every later release, so never make them anew."""

    def text(self, command, name):
        run = cupool(command, SOURCE / "tests/data" / name)
        self.assertEqual((run.status, run.err), (0, ""))
        return run.out

    def test_the_counts_are_those_of_its_runs_report(self):
        text = self.text("report", "mixed-v1.trace")
        for row in ("device 0 +83 +62 +37.3%", "pinned +41 +29 +85.3%", "managed 0 +41 +32 +31.7%"):
            self.assertRegex(text, row)
        self.assertRegex(self.text("replay", "mixed-v1.trace"), "in bytes +11629568 ")

    def test_a_finding_and_a_failure_are_there(self):
        text = self.text("report", "finding-v1.trace")
        self.assertIn("Double free of a block of 4194304 bytes", text)
        self.assertRegex(text, "out of memory +1 +16.0 GiB")


class Figures(traces.TestCase):
    def test_each_table(self):
        text = self.report(everything())
        heading = "./app (pid 42 on node7; 2001-09-09 01:46:40 UTC; 16 events in 16.0 ms)"
        self.assertTrue(text.startswith(f"{heading}\n\nWrite"), text)
        self.assertEqual(
            rows(text, "Summary"),
            [
                ["device 0", "4", "3", "1", "50.0%", "4.0 MiB", "8.0 MiB", "3.0 MiB", "0 B"],
                ["pinned", "1", "0", "0", "0.0%", "1.0 KiB", "0 B", "0 B", "1.0 KiB"],
            ],
        )
        first, second = "app+0x10,0x20", "app+0x30"
        self.assertEqual(
            rows(text, "At the peak of device 0: 4.0 MiB after 3.0 ms"),
            [["3.0 MiB", "75.0%", "1", first], ["1.0 MiB", "25.0%", "1", second]],
        )
        self.assertEqual(rows(text, "Leaks"), [["device 0", "3.0 MiB", "1", first]])
        self.assertEqual(rows(text, "Never freed"), [["pinned", "1.0 KiB", "1", second]])
        self.assertEqual(rows(text, "Churn"), [["device 0", "3", "3.0 MiB", "1", second]])
        self.assertEqual(
            rows(text, "Failed"), [["device 0", "out of memory", "1", "1.0 TiB", first]]
        )
        self.assertIn("No names or lines from /gone/app: No such file", text)

    def test_findings_are_grouped_and_say_where(self):
        trace = Trace()
        pool, (a, b, c) = trace.pool(), (trace.stack(n) for n in (0xA, 0xB, 0xC))
        trace.find(traces.WRITE_AFTER_FREE, pool, 4096, 12, a, b, c)
        trace.find(traces.WRITE_AFTER_FREE, pool, 64, 0, a, b, c)
        trace.find(traces.DOUBLE_FREE, pool, 1, 0, a, b, c).end()
        text = self.report(trace)
        title = "Write after free of a block of 4096 bytes (device 0, 0x1000), at offset 12"
        self.assertEqual(
            section(text, f"{title} (the first of 2)\n"),
            [["allocated", "0xa"], ["freed", "0xb"], ["found", "0xc"]],
        )
        self.assertIn("Double free of a block of 1 byte (device 0, 0x1000)\n", text)
        self.assertIn("And 1 more finding,", self.report(trace, "--top=1"))

    def test_a_checked_run_with_no_finding_says_so(self):
        def checked(value):
            trace = Trace().record(2, "CUPOOL_CHECK", value)
            return trace.allocate(trace.pool(), 1, 1).end()

        self.assertIn("CUPOOL_CHECK was on: no findings.", self.report(checked(" Yes")))
        self.assertIn("on in 1 of them: no findings.", self.report(checked("1"), Trace().end()))
        for inputs in ([checked("off")], [Trace().end()], [checked("on"), everything()]):
            self.assertNotIn("no findings", self.report(*inputs))

    def test_no_verdict_is_clean_for_blocks_that_were_not_checked(self):
        def checked(*kinds):
            trace = Trace().record(2, "CUPOOL_CHECK", "on")
            for address, kind in enumerate(kinds, 1):
                trace.allocate(trace.pool(kind), address, 1)
            return trace

        for trace, words in (
            (checked().end(), "no block was checked"),
            (checked(3).end(), "no block was checked"),
            (checked(0).event(41, 0, 1), "no block was checked"),
            (checked(0, 3).end(), "1 of 2 blocks went unchecked"),
            (checked(0, 1, 2).event(41, 0, 2), "2 of 3 blocks went unchecked"),
            (checked(0), "a trace stops short"),
            (checked(0).end(1), "a trace stops short"),
        ):
            self.assertIn(f"CUPOOL_CHECK was on, but {words}", self.report(trace))

    def test_random_traces_agree_with_a_plain_model(self):
        for seed in range(20):
            dice, trace = random.Random(seed), Trace()
            stacks = [trace.stack(n) for n in range(1, 9)]
            pools = {context: trace.pool(context=context) for context in (1, 2)}
            live, peak = {}, []
            for _ in range(1500):
                context, address = dice.choice(list(pools)), dice.randrange(200) << 21
                if (choice := dice.random()) < 0.005:
                    trace.reset(context)
                    live = {key: block for key, block in live.items() if block[2] != context}
                    pools[max(pools) + 1] = trace.pool(context=max(pools) + 1)
                    del pools[context]
                elif choice < 0.45:
                    trace.free(pools[context], address, live.pop(address, [1])[0])
                else:
                    live[address] = (dice.randint(1, 5), dice.choice(stacks), context)
                    trace.allocate(pools[context], address, *live[address][:2])
                peak = max(peak, list(live.values()), key=lambda all: sum(b[0] for b in all))

            text = self.report(trace.end())
            for title, column, blocks in (("At the peak", 0, peak), ("Leaks", 1, live.values())):
                expected = Counter()
                for size, stack, _ in blocks:
                    expected[hex(stack)] += size
                found = {row[-1]: int(row[column][:-2]) for row in rows(text, title)}
                self.assertEqual(found, expected, f"{title}, seed {seed}")

    def test_top_limits_a_table_and_sums_the_rest(self):
        trace = Trace()
        pool = trace.pool()
        for n in range(1, 13):
            trace.allocate(pool, n, n * KIB, trace.stack(n))
        self.assertEqual(
            rows(self.report(trace.end()), "Leaks")[10:], [["And 2 more sites, with 3.0 KiB."]]
        )
        for top in ("1", " 1", "1 \r\n"):
            leaks = [row[-1] for row in rows(self.report("--top", top, trace), "Leaks")]
            self.assertEqual(leaks, ["0xc", "And 11 more sites, with 66.0 KiB."])
        self.assertEqual(len(rows(self.report("--top", "9" * 30, trace), "Leaks")), 12)

    def test_an_address_belongs_to_the_last_module_before_its_stack(self):
        trace = Trace().module("/gone/old", size=0x3000)
        stacks = [trace.stack(BIAS + 0x1010)]
        trace.module("/gone/new", bias=BIAS + 0x1000, size=0x1000)
        stacks += [trace.stack(BIAS + offset) for offset in (0x1010, 0x10, 0x2010, 0x3010)]
        pool = trace.pool()
        for stack in stacks:
            trace.allocate(pool, stack, 100 - stack, stack)
        self.assertEqual(
            [row[-1] for row in rows(self.report(trace.end()), "Leaks")],
            ["old+0x1010", "new+0x10", "old+0x10", "old+0x2010", hex(BIAS + 0x3010)],
        )

    def test_what_a_later_release_adds_is_skipped(self):
        trace = Trace().record(31, "a definition").event(99, "an event")
        trace.allocate(trace.pool(kind=63), 1, MIB).event(32, trace.pool(), 2, KIB, 0, 77, "more")
        text = self.report(trace.end())
        self.assertEqual(
            rows(text, "At the peak of device 0: 1.0 KiB after 3.0 ms"),
            [["1.0 KiB", "100.0%", "1", "an unknown site"]],
        )
        self.assertEqual(len(rows(text, "Summary")), 1)

    def test_no_control_character_reaches_the_terminal(self):
        hostile = b"\x1b[2J\r\x00\xff\xc2\x9b" + "\u202eé".encode()
        trace = Trace(host=hostile, command=hostile).module(b"/gone/" + hostile.replace(b"\0", b""))
        trace.allocate(trace.pool(), 1, 1, trace.stack(BIAS + 1))
        text = self.report(trace.save(self.folder() / "\x1b.trace"), "--stacks")
        self.assertIn(r"\x1b[2J\x0d\x00\xff\xc2\x9b\xe2\x80\xaeé (pid", text)
        self.assertTrue(text.replace("\n", "").isprintable())

    def test_processes_are_in_order_and_told_apart(self):
        text = self.report(everything(rank=10), everything(rank=2))
        self.assertEqual(re.findall("^==== (.*?):", text, re.M), ["rank 2", "rank 10"])
        self.assertEqual(
            [row[0] for row in rows(text, "Summary")], ["rank 2"] * 2 + ["rank 10"] * 2
        )
        self.assertIn("\nrank 10: Write past the end", text)
        twins = [self.saved(everything(start=start)) for start in (1, 2)]
        self.assertEqual(
            re.findall("^==== (.*?):", self.report(*twins), re.M), list(map(str, twins))
        )

    def test_of_many_processes_only_the_notable_have_tables(self):
        ranks = [Trace(rank=rank, start=rank * 10**9) for rank in range(20)]
        for rank, trace in enumerate(ranks):
            trace.allocate(trace.pool(), 1, MIB if rank in (7, 12) else KIB)
        ranks[15].find(traces.OVERRUN, 1, 100, 100, 0)
        text = self.report(*(trace.end() for trace in ranks))
        self.assertIn("started from 1970-01-01 00:00:00 UTC to 1970-01-01 00:00:19 UTC\n", text)
        self.assertEqual(re.findall("^==== rank (.*?):", text, re.M), ["0", "7", "12", "15"])
        self.assertEqual(len(rows(text, "Summary")), 20)
        self.assertIn("the other 16, give one's trace alone", text)

    def test_a_file_counts_once(self):
        for path in (self.saved(everything()), REPORT):
            (link := self.folder() / "link").symlink_to(path)
            run = cupool("report", path, link, path)
            self.assertEqual((run.status, run.out), (0, self.report(path)))
            self.assertEqual(run.err.count("counts once"), 2)

    def test_a_pipe_will_do(self):
        self.assertEqual(
            self.report("/dev/stdin", input=everything().data), self.report(everything())
        )

    def test_progress_is_for_a_terminal_only(self):
        trace = Trace()
        trace.data += trace.flush(1).data[trace.boundaries[0] :] * 300_000
        path = self.saved(trace.end())
        self.report(path)
        ours, theirs = pty.openpty()
        self.assertEqual(cupool("report", path, stderr=theirs).status, 0)
        os.close(theirs)
        self.assertRegex(os.read(ours, 1000), rb"cupool: 87% of .*\r\x1b\[K\Z")
        os.close(ours)


class BrokenInput(traces.TestCase):
    def file(self, data):
        path = self.folder() / "broken"
        path.write_bytes(data)
        return path

    def test_a_cut_trace_opens_up_to_its_last_whole_record(self):
        trace = everything()
        for whole, following in list(zip(trace.boundaries, trace.boundaries[1:], strict=False))[6:]:
            events = trace.boundaries.index(whole) - 6
            for length, zeros in ((whole, 0), (whole, 9), (following - 1, 0), (whole + 3, 10**6)):
                text = self.report(self.file(trace.data[:length] + bytes(zeros)))
                self.assertIn(f"; {events} event", text)
                self.assertIn(f"is cut short at byte {whole}.", text)
                self.assertNotRegex(text, "Leaks|at exit")

    def test_a_trace_that_reached_its_limit_says_so(self):
        trace = Trace()
        text = self.report(trace.allocate(trace.pool(), 1, 1).end(1))
        self.assertIn("stopped at CUPOOL_TRACE_LIMIT", text)
        self.assertEqual(len(rows(text, "Live where the trace stops")), 1)

    def test_other_files_are_refused(self):
        for data, message in (
            (b"", "is empty"),
            (b"\x7fELF and more", "is not a cupool trace: .*cupool run --trace"),
            (gzip.compress(everything().data), "it is compressed; .*zcat"),
            (b"cupool: ./app (pid 1 on node7)\n", "it is a text report"),
            (everything().data.replace(b"\n", b"\r\n"), "line ends were converted"),
            (MAGIC, "at byte 8: it has no version"),
            (MAGIC + b"\2", "version 2, and this cupool reads version 1"),
            (everything().data[:12], "cut at byte 9, before its first record"),
            (HEADER + record(4, 0), "byte 9: the process must be the first"),
        ):
            self.assert_refused([self.file(data)], message)
        self.assert_refused([self.folder()], "Is a directory")
        self.assert_refused([self.folder() / "gone"], "No such file")

    def test_one_bad_file_of_several_is_skipped(self):
        half_good = json.loads(REPORT.read_text())
        half_good["pools"][1]["hits"] = -1
        bad = [self.file(data) for data in (everything().data * 2, json.dumps(half_good).encode())]
        for good in (self.saved(everything()), REPORT):
            run = cupool("report", bad[0], good, bad[1], "/gone")
            self.assertEqual((run.status, run.out), (20, self.report(good)))
            self.assertRegex(run.err, r"\A(cupool: skipped: .*\n){3}cupool: 3 of the 4 files")
        run = cupool("report", *bad)
        self.assertEqual((run.status, run.out), (20, ""))

    def test_damage_is_named_with_its_offset(self):
        for data, message in (
            (b"\2\4\x55", "check byte is wrong"),
            (b"\0", "impossible length"),
            (encode(1 << 60), "impossible length"),
            (framed(b"\4" + b"\xff" * 10), "more than 64 bits"),
            (record(4, 1 << 60), "stack is too deep"),
            (record(4, 3, 1), "ends before its fields"),
            (record(2, 1 << 60), "text is too long"),
            (record(2, 100), "text runs past"),
            (record(3, 2, 2**64 - 1, 0, "", ""), "past the last address"),
            (record(5, 0, 1 << 40, 0, 0, 0), "device is out of range"),
            (record(1, 1, 0, 0, "", ""), "first record, and no other"),
            (record(39, 2**64 - 1, 1), "time is out of range"),
            (record(32, 0, 1, 2, 2, 1, 0, 0), "pool is not defined"),
            (record(32, 0, 1, 1, 2, 1, 1, 0), "stack is not defined"),
            (record(32, 0, 1, 1, 2, 2**64 - 1, 0, 0), "more bytes are live"),
        ):
            trace = Trace()
            offset = len(trace.allocate(trace.pool(), 1, 1).data)
            trace.data += data
            self.assert_refused([trace.end()], f"is damaged at byte {offset}: .*{message}")
        self.assert_refused([self.file(everything().data * 2)], "more follows the end")

    def test_a_thousand_devices_are_refused(self):
        trace = Trace()
        for device in range(1025):
            trace.pool(device=device)
        self.assert_refused([trace], "more devices than any machine has")

    def test_a_module_that_is_no_program_is_left_alone(self):
        os.mkfifo(pipe := self.folder() / "pipe")
        for path in (pipe, REPORT, SOURCE):
            trace = Trace().module(str(path))
            trace.allocate(trace.pool(), 1, 1, trace.stack(BIAS + 1))
            self.assertIn(f"{path}: it is not an ELF file.", self.report(trace, timeout=20))

    def test_mutants_are_opened_or_refused(self):
        for trace in (everything(), traces.python_job()):
            run = harness.run_bare([PROGRAMS / "fuzz_report", self.saved(trace), "3000"])
            self.assertEqual((run.status, run.err), (0, ""))
            opened, refused = map(int, re.findall(r"\d+", run.out))
            self.assertGreater(min(opened, refused), 500)


class Flags(traces.TestCase):
    def test_mistakes(self):
        trace = self.saved(everything())
        for words, message in (
            ([], "a TRACE is needed"),
            ([trace, "--sta"], "there is no option --sta;"),
            ([trace, "--html"], "a value must follow --html"),
            ([trace, "--html", "--stacks"], "a value must follow --html"),
            ([trace, "--html", "-"], "needs a file and not -"),
            ([trace, "--stacks=1"], "no value may follow --stacks"),
            *(([trace, f"--top={top}"], "is not a number") for top in ("0", "-1", "1x", "1 2")),
        ):
            self.assert_refused(words, message, status=1)
        self.assert_refused([trace, "--sysroot", trace], "Not a directory")
        self.assert_refused([trace, "--html", "/dev/full"], "can't write /dev/full: No space")

    def test_a_file_may_be_named_like_a_flag(self):
        path = everything().save(self.folder() / "--top")
        self.assertIn("Summary", self.report("--", path.name, cwd=path.parent))

    def test_no_input_or_other_trace_is_overwritten(self):
        trace, other = self.saved(everything()), self.saved(everything())
        (link := self.folder() / "link").symlink_to(trace)
        for flag in ("--html", "--perfetto"):
            self.assert_refused([trace, flag, link], "would overwrite a trace", status=1)
            self.assert_refused([flag, other, trace], "would overwrite a trace", status=1)
        self.assertEqual([trace.read_bytes(), other.read_bytes()], [everything().data] * 2)
        out = self.folder() / "out"
        self.assert_refused([trace, "--html", out, "--perfetto", out], "both name", status=1)

    def test_an_output_replaces_only_its_own_kind(self):
        trace, folder = self.saved(everything()), self.folder()
        (folder / "html").touch()
        for _ in range(2):
            self.report(trace, "--html=~/html", "--perfetto=~/perfetto", env={"HOME": str(folder)})
        (folder / "json").write_bytes(REPORT.read_bytes())
        (folder / "program").write_bytes(b"\x7fELF")
        for kind in ("html", "perfetto"):
            for path in set(folder.iterdir()) - {folder / kind}:
                before = path.read_bytes()
                self.assert_refused([trace, f"--{kind}", path], "option didn't write", status=1)
                self.assertEqual(path.read_bytes(), before)


class Perfetto(traces.TestCase):
    def events(self, *inputs):
        path = self.folder() / "out.json"
        self.report(*inputs, f"--perfetto={path}")
        return json.loads(path.read_text())["traceEvents"]

    def test_levels_and_events(self):
        events = self.events(everything(command=b'"\xff', start=0))
        self.assertEqual(events[0]["args"], {"name": r'pid 42: "\xff'})
        levels = [(e["ts"], e["args"]["live"]) for e in events if e["name"] == "device 0"]
        self.assertEqual(levels[:4], [(1000, 0), (2000, 3 * MIB), (3000, 4 * MIB), (4000, 3 * MIB)])
        self.assertEqual(
            Counter(e["name"] for e in events if e["ph"] == "i"),
            {"miss": 3, "failure": 1, "flush": 1, "reset": 1, "fork": 1, "finding": 1, "exit": 1},
        )
        (failure,) = (e["args"] for e in events if e["name"] == "failure")
        self.assert_has(failure, bytes=1 << 40, location="app+0x10,0x20", CUresult=2)

    def test_ranks_are_aligned_by_their_start(self):
        events = self.events(everything(pid=8, start=7_000_000), everything(pid=9, start=0))
        exits = {e["pid"]: e["ts"] for e in events if e["name"] == "exit"}
        self.assertEqual(exits, {8: 23_000, 9: 16_000})

    def test_a_long_trace_is_thinned_and_keeps_its_peak(self):
        trace = Trace()
        pool = trace.pool(PINNED)
        start = len(trace.data)
        pairs = trace.allocate(pool, 1, KIB).free(pool, 1, KIB).data[start:] * 50_000
        trace.data += pairs
        trace.allocate(pool, 1, MIB, 0, HIT).free(pool, 1, MIB).data += pairs
        events = self.events(trace.end())
        levels = [e["args"]["live"] for e in events if e["ph"] == "C"]
        self.assertEqual((max(levels), levels[-1]), (MIB, 0))
        self.assertLess(len(levels), 20_000)
        misses = Counter(e["args"]["one in"] for e in events if e["name"] == "miss")
        self.assertEqual(misses, {16: 6251})


class JsonReports(traces.TestCase):
    def changed(self, pool=(), **changes):
        report = json.loads(REPORT.read_text())
        report["pools"][0].update(pool)
        path = self.folder() / "report.json"
        path.write_text(json.dumps(report | changes))
        return path

    def test_minimum_mean_and_maximum(self):
        more = self.changed({"device": 1, "allocations": 15, "peak_bytes": 48 * MIB}, rank=3)
        newer = self.changed({"peak_bytes": 2 * MIB, "allocations": 13, "new": {}}, new=[1])
        table = rows(self.report(REPORT, more, newer), "device: 3 pools")
        self.assertIn(["allocations", "12", "13.3", "15", "rank 3, device 1"], table)
        self.assertIn(["peak live", "2.0 MiB", "22.0 MiB", "48.0 MiB", "rank 3, device 1"], table)
        self.assertIn(["hit rate", "60.0%", "68.0%", "75.0%", "pid 4846, device 0"], table)

    def test_findings_are_shown(self):
        text = self.report(self.changed(findings=0), self.changed(findings=3, rank=1), REPORT)
        self.assertEqual(
            rows(text, "CUPOOL_CHECK: 2 reports"), [["findings", "0", "1.5", "3", "rank 1"]]
        )
        text = self.report(self.changed(findings=0, unchecked_blocks=4))
        self.assertEqual(rows(text, "CUPOOL_CHECK: 1 report")[1][:2], ["blocks not checked", "4"])

    def test_what_an_editor_puts_in_front_is_passed(self):
        for start in (b"\xef\xbb\xbf", b"\r\n ", b"\xef\xbb\xbf\n"):
            text = self.report("/dev/stdin", input=start + REPORT.read_bytes())
            self.assertEqual(text, self.report(REPORT))

    def test_a_report_that_is_not_final_is_pointed_out(self):
        self.assertNotIn("running", self.report(REPORT, self.changed(final=True)))
        self.assertIn(
            "In 1 of them the process was still running", self.report(self.changed(final=False))
        )

    def test_an_unknown_kind_is_skipped(self):
        self.assertNotIn("device:", self.report(self.changed({"kind": "new"})))

    def test_refusals(self):
        self.assert_refused([self.changed(version=2)], "has version 2")
        self.assert_refused([self.changed(pools=None)], "not a cupool report")
        self.assert_refused([self.changed(pools=[1])], "a pool has no kind")
        for value in ("1", -1, 1e300):
            self.assert_refused([self.changed({"hits": value})], "hits is not a possible number")
        (cut := self.changed()).write_text('{"version": 1')
        self.assert_refused([cut], "is damaged at byte 13")
        for inputs in ([REPORT, everything()], [everything(), REPORT]):
            self.assert_refused(
                inputs, "app.trace is a trace and .*json is a JSON report", status=1
            )
        self.assert_refused([REPORT, "--html", self.folder() / "a"], "needs a trace", status=1)


if __name__ == "__main__":
    harness.main()
