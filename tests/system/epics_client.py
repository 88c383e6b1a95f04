"""pyepics as a child process, since libca's threads must be in the test's own network.

It evaluates each line of its input, and answers with a line of JSON.
"""

import json
import sys

import epics
import numpy as np

PATIENCE_S = 60
heard = []


def variable(name):
    found = epics.get_pv(f"AO:{name}", form="ctrl", auto_monitor=False)
    assert found.wait_for_connection(PATIENCE_S), name
    return found


def get(name):
    found = variable(name)
    is_text = found.type.endswith(("char", "enum", "string"))
    about = found.get_with_metadata(as_string=is_text, use_monitor=False, timeout=PATIENCE_S)
    return about | {"writable": bool(found.write_access)}


def put(name, value, wait=True):
    try:
        return variable(name).put(value, wait=wait, timeout=PATIENCE_S)
    except epics.ca.CASeverityException as refusal:
        return str(refusal)


def watch(name):
    epics.camonitor(f"AO:{name}", callback=lambda value, **_: heard.append(value))


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(eval(line), default=np.ndarray.tolist), flush=True)
