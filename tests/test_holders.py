"""cupool report: inner pools, the parts of NVML's figure, and who held memory when it ran out."""

import json

import harness
import traces
from traces import CONTEXT, EXTERNAL, MIB, PINNED, SLOW_CALL, VMM, Trace, rows, section

BASE = 1 << 40


def job_with_a_pool():
    """PyTorch has 30 MiB in tensors and 70 MiB idle, and cuBLAS 8 MiB. 0x1 grew the pool."""
    trace = Trace()
    grew, first, second, blas = (trace.stack(n) for n in range(1, 5))
    device = trace.pool()
    trace.charge(500 * MIB, CONTEXT).reserve(device, 110 * MIB)
    trace.allocate(device, 2 * BASE, 8 * MIB, blas).allocate(device, BASE, 100 * MIB, grew)
    tensors = trace.inner_pool("PyTorch")
    trace.allocate(tensors, BASE, 10 * MIB, first, EXTERNAL)
    return trace.allocate(tensors, BASE + 10 * MIB, 20 * MIB, second, EXTERNAL), tensors


class InnerPools(traces.TestCase):
    def test_tensors_are_told_from_the_memory_that_backs_them(self):
        text = self.report(job_with_a_pool()[0].end())
        self.assertEqual(
            rows(text, "Summary"),
            [
                ["PyTorch 0", "2", "0", "-", "30.0 MiB", "100.0 MiB", "30.0 MiB"],
                ["device 0", "2", "0", "0.0%", "108.0 MiB", "110.0 MiB", "108.0 MiB"],
                [
                    "An inner pool's reserved bytes are also among the live bytes of the driver's memory."
                ],
            ],
        )
        sites = [row[-1] for row in rows(text, "At the peak of device 0")]
        self.assertEqual(sites, ["PyTorch's pool", "0x4"])
        self.assertEqual([row[-1] for row in rows(text, "Leaks")], ["0x3", "0x2", "0x4"])

    def test_a_pool_of_mapped_handles_grows_and_shrinks(self):
        trace = Trace()
        grew, kept = trace.stack(1), trace.stack(2)
        vmm, tensors = trace.pool(VMM, context=0), trace.inner_pool("PyTorch")
        for step in range(10):
            for handle in (2 * step + 1, 2 * step + 2):
                trace.allocate(vmm, handle, 20 * MIB, grew, EXTERNAL)
                trace.event(42, vmm, handle, BASE + handle * 20 * MIB, 20 * MIB)
            trace.allocate(tensors, BASE + (2 * step + 1) * 20 * MIB, 32 * MIB, kept, EXTERNAL)
        trace.charge(MIB).free(tensors, BASE + 20 * MIB, 32 * MIB).free(vmm, 1, 20 * MIB)
        text = self.report(trace.charge(380 * MIB).end())
        self.assertEqual(
            [(row[1], row[-1]) for row in rows(text, "Growth")], [("320.0 MiB", "0x2")]
        )
        self.assertEqual(
            [row[:2] for row in rows(text, "NVML")],
            [
                ["PyTorch 0: live", "288.0 MiB"],
                ["PyTorch 0: idle in PyTorch's pool", "92.0 MiB"],
                ["unexplained", "0 B"],
            ],
        )

    def test_an_interval_that_ends_as_the_pool_grows_has_the_tensor_alone(self):
        trace = Trace()
        device, tensors = trace.pool(), trace.inner_pool("CuPy")
        trace.allocate(device, BASE, MIB).allocate(tensors, BASE, MIB)
        text = self.report(trace.end(), "--from", "0")
        self.assertEqual([row[0] for row in rows(text, "Allocated from")], ["CuPy 0"])

    def test_a_block_that_has_gone_is_not_claimed(self):
        trace = Trace()
        device, tensors = trace.pool(), trace.inner_pool("mine")
        trace.allocate(device, BASE, 8 * MIB).free(device, BASE, 8 * MIB)
        trace.allocate(device, BASE, MIB).allocate(tensors, BASE + 2 * MIB, MIB)
        self.assertNotIn("mine's pool", self.report(trace.end()))


class Charges(traces.TestCase):
    def test_the_parts_add_up_to_nvmls_highest_figure(self):
        trace, _ = job_with_a_pool()
        trace.charge(660 * MIB, SLOW_CALL).charge(665 * MIB).charge(600 * MIB)
        text = self.report(trace.end())
        self.assertEqual(
            [row[:2] for row in rows(text, "NVML's highest figure for device 0: 665.0 MiB")],
            [
                ["contexts", "500.0 MiB"],
                ["PyTorch 0: idle in PyTorch's pool", "70.0 MiB"],
                ["code, and the driver's memory for it", "50.0 MiB"],
                ["PyTorch 0: live", "30.0 MiB"],
                ["device 0: live", "8.0 MiB"],
                ["device 0: idle in cupool's pool", "2.0 MiB"],
                ["unexplained", "5.0 MiB"],
            ],
        )
        self.assertNotIn("is unexplained", text)

    def test_a_sample_may_come_just_before_a_pool_hands_memory_out_or_after_it_is_freed(self):
        def parts(trace):
            return [row[:2] for row in rows(self.report(trace.end()), "NVML")][:2]

        early = Trace()
        device, tensors = early.pool(), early.inner_pool("PyTorch")
        early.allocate(device, BASE, 8 * MIB).charge(8 * MIB).allocate(tensors, BASE, 6 * MIB)
        late = Trace()
        late.allocate(late.pool(), BASE, 8 * MIB).allocate(
            late.inner_pool("PyTorch"), BASE, 6 * MIB
        )
        late.free(tensors, BASE, 6 * MIB).charge(8 * MIB)
        expected = [
            ["PyTorch 0: live", "6.0 MiB"],
            ["PyTorch 0: idle in PyTorch's pool", "2.0 MiB"],
        ]
        self.assertEqual([parts(early), parts(late)], [expected] * 2)

    def test_a_context_that_has_gone_counts_no_more(self):
        trace = Trace().charge(500 * MIB, CONTEXT).charge(505 * MIB, SLOW_CALL).charge(0, CONTEXT)
        text = self.report(trace.charge(510 * MIB, CONTEXT).charge(514 * MIB).end())
        parts = [row[:2] for row in rows(text, "NVML")]
        self.assertEqual(parts, [["contexts", "510.0 MiB"], ["unexplained", "4.0 MiB"]])

    def test_only_a_trace_that_nvml_bears_out_gets_an_all_clear(self):
        def seen():
            return Trace().charge(500 * MIB, CONTEXT)

        self.assertEqual(section(self.report(seen().end()), "Leaks"), [["None."]])
        for trace, caution in (
            (Trace(), ""),
            (seen().charge(700 * MIB), "200.0 MiB of the 700.0 MiB that NVML charged on device 0"),
            (Trace().blind(traces.NO_NVML), "NVML could not be loaded"),
            (Trace().blind(traces.NOT_LISTED), "NVML did not list this process"),
            (seen().blind(traces.CLOSED_POOL, "JAX"), "set XLA_PYTHON_CLIENT_ALLOCATOR="),
            (seen().blind(99), "lacks something"),
        ):
            text = self.report(trace.end())
            self.assertIn(caution, text.split("\n\n")[0])
            self.assertEqual(
                section(text, "Leaks"), [["None among the blocks that the trace has."]]
            )

    def test_perfetto_has_the_figure_and_the_marks(self):
        path = self.folder() / "out.json"
        self.report(traces.python_job(), "--perfetto", path)
        events = json.loads(path.read_text())["traceEvents"]
        last = [event["args"] for event in events if event["name"] == "NVML 0"][-1]
        self.assertEqual(last, {"explained": 530 * MIB, "charged": 531 * MIB})
        numbers = [event["args"]["number"] for event in events if event["name"] == "step"]
        self.assertEqual(numbers, list(range(1, 8)))


class Shortages(traces.TestCase):
    def test_the_report_opens_with_what_was_live_at_the_last_failure(self):
        trace, tensors = job_with_a_pool()
        trace.allocate(trace.pool(PINNED), 5, MIB).allocate(trace.pool(device=1), 6, MIB)
        trace.fail(1, 1 << 50, 0).free(tensors, BASE, 10 * MIB).fail(tensors, 90 * MIB, 3)
        text = self.report(trace.free(tensors, BASE + 10 * MIB, 20 * MIB).end())
        title = "Out of memory after 11.0 ms, for 90.0 MiB of PyTorch 0, at 0x3. Live then:"
        self.assertTrue(text.split("\n\n")[1].startswith(title), text)
        self.assertEqual(
            rows(text, title),
            [
                ["PyTorch 0", "20.0 MiB", "1", "0x3"],
                ["device 0", "8.0 MiB", "1", "0x4"],
                ["PyTorch 0 also held 80.0 MiB that was idle."],
            ],
        )

    def test_any_call_may_be_the_one_that_failed(self):
        trace, tensors = job_with_a_pool()
        trace.event(46, 0, trace.name("cuModuleLoad"), 4).allocate(tensors, BASE + 50 * MIB, MIB)
        lines = rows(
            self.report(trace.end()), "Out of memory after 7.0 ms, in cuModuleLoad, at 0x4"
        )
        self.assertEqual([line[-1] for line in lines[:-1]], ["0x3", "0x2", "0x4"])
        self.assertIn("The program went on, and made 1 more allocation.", lines[-1][0])

    def test_another_error_is_no_shortage(self):
        trace, _ = job_with_a_pool()
        self.assertNotIn("Out of memory", self.report(trace.fail(1, MIB, 0, result=700).end()))


class Condensed(traces.TestCase):
    def test_churn_and_the_highest_level_count_and_the_report_says_what_is_lost(self):
        text = self.report(traces.python_job())
        self.assertEqual(rows(text, "Summary")[0][:5], ["PyTorch 0", "9", "3", "-", "9.0 MiB"])
        self.assertIn("From 21.0 ms on, the trace is condensed", text)


if __name__ == "__main__":
    harness.main()
