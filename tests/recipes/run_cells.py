"""Does with the kernel "cupool" what a notebook server does, and prints each cell's output as JSON.

An argument is a cell, or "restart". The kernel is shut down after the last one.
"""

import json
import sys

from jupyter_client import KernelManager
from jupyter_core.application import JupyterApp

TIMEOUT = 120


def run_cell(client, code):
    texts = []
    reply = client.execute_interactive(
        code,
        timeout=TIMEOUT,
        output_hook=lambda message: texts.append(message["content"].get("text", "")),
    )
    assert reply["content"]["status"] == "ok", reply["content"]
    return "".join(texts)


def connect(manager):
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=TIMEOUT)
    return client


# It reads the user's jupyter_config.py.
application = JupyterApp()
application.initialize([])
manager = KernelManager(kernel_name="cupool", parent=application)
manager.start_kernel()
client = connect(manager)
outputs = []
for step in sys.argv[1:]:
    if step == "restart":
        client.stop_channels()
        manager.restart_kernel()
        client = connect(manager)
    else:
        outputs.append(run_cell(client, step))
client.stop_channels()
manager.shutdown_kernel()
print(json.dumps(outputs))
